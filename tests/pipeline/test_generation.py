from collections import Counter

import numpy as np
import pytest

import opal_keras as opal
from opal_keras.ops import noise
from opal_keras.pipeline.generation import MAP_ARRAYS
from opal_keras.pipeline.intact import ATTEMPTS, fewest_flaws
from tests import drawn, trained, untrained
from tests.slotted import by_slot

pytestmark = pytest.mark.keras


def test_an_object_depends_on_seed_and_number_alone():
    many = trained.model().generate("horse", count=70, seed=3)
    assert trained.model().generate("horse", count=1, seed=3) == many[:1]
    assert trained.model().generate("horse", count=37, seed=3) == many[:37]
    assert len({*many, *trained.model().generate("horse", count=70, seed=4)}) == 140


@pytest.mark.optimised
def test_no_object_is_lost_or_repeated_between_calls():
    """Four legs overflow the groups' rows, so calls take uneven numbers of objects."""
    model, count = trained.model().box_vae, 900
    asked = {"category": [0], "request": [[*model.taxonomy["horse"].request("body,head,tail,leg"), 0]]}
    asked = {name: np.int32(rows) for name, rows in asked.items()} | {"attributes": np.zeros((1, 0), "int32")}
    chosen = model.part_lists.choose(
        asked | {"keys": noise.make_keys(3, np.arange(count)), "temperature": np.ones(1, "float32")}
    )
    horses = model.generate("horse", "body,head,tail,leg", count, seed=3)
    assert [len(horse.parts) for horse in horses] == np.sum(chosen["present"], 1).tolist() and len(set(horses)) == count
    assert not any(part.mask is not None for horse in horses for part in horse.parts)


def test_only_flawed_objects_are_drawn_again_and_with_the_same_parts():
    first, kept = (trained.model().generate("horse", count=40, intact=intact) for intact in (False, True))
    assert [horse.names for horse in first] == [horse.names for horse in kept]
    before, after = (np.array([len(horse.flaws()) for horse in horses]) for horses in (first, kept))
    assert (after <= before).all() and after.sum() < before.sum()
    assert [a == b for a, b in zip(first, kept, strict=True)] == (after == before).tolist()


@pytest.mark.parametrize("at_once", [1, 8])
def test_the_first_draw_with_the_fewest_flaws_is_kept(at_once):
    found = [[0] * ATTEMPTS, [2, 1, 0, 0, *[3] * ATTEMPTS], [3, 2, 1, 2, 1, *[2] * (ATTEMPTS - 5), 0]]
    assert fewest_flaws(zip, 3, at_once, judge=lambda job: found[job[0]][job[1]]) == [(0, 0), (1, 2), (2, 2)]


def test_arrays_hold_the_objects_that_generate_gives():
    model = trained.model()
    for intact in (True, False):
        horses = model.generate("horse", count=30, seed=2, intact=intact)
        blocks = list(model.stream_arrays("horse", count=30, seed=2, intact=intact, size=48))
        arrays = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        assert arrays.keys() == {"label_maps", "instance_maps", "values", "boxes"} and len(blocks) > 1
        assert arrays["label_maps"].dtype == arrays["instance_maps"].dtype == np.uint8
        assert np.mean(arrays["label_maps"] != [horse.label_map(48) for horse in horses]) < 0.002
        for horse, labels, instances, values, boxes in zip(horses, *map(arrays.get, MAP_ARRAYS), strict=True):
            assert tuple(values[values > 0]) == horse.values and (np.append(0, values)[instances] == labels).all()
            np.testing.assert_allclose(boxes[values > 0], horse.boxes, atol=1e-4)
    with pytest.raises(opal.OpalError, match=r"size.*256.*512"):
        model.stream_arrays("horse", size=512)


def test_nothing_is_traced_again_for_a_new_request(monkeypatch):
    model = trained.model()
    model.generate("horse")
    monkeypatch.setattr(model.box_vae, "draw", lambda *_: pytest.fail("traced again"))
    assert len(model.generate("person", "torso,leg=2", count=41, temperature=0.5)) == 41


def test_the_model_picks_part_lists_as_the_data_does():
    real = Counter(layout.names for layout in drawn.dataset().select(["horse"]))
    chosen = Counter(layout.names for layout in trained.model().box_vae.generate("horse", count=480))
    assert chosen.keys() == real.keys()
    assert max(abs(chosen[names] / 480 - real[names] / 24) for names in real) < 0.06


@pytest.mark.parametrize("source", [trained, untrained])
def test_the_requested_parts_show_and_no_others(source):
    for horse in source.model().generate("horse", ["head", "tail", "leg=3"], count=20):
        assert Counter(horse.names) == {"head": 1, "tail": 1, "leg": 3}
        assert set(horse.instance_map(128).ravel()) - {0} == {1, 2, 3, 4, 5}
        assert np.abs(horse.boxes).max() == pytest.approx(1, abs=1e-5)


def test_a_bare_name_comes_as_often_as_in_the_data():
    assert {horse.names.count("leg") for horse in trained.model().box_vae.generate("horse", "body,leg", 60)} == {
        2,
        3,
        4,
    }


def test_samples_have_learned_where_parts_go():
    for person in trained.model().generate("person", "head,torso,leg=2", count=20, temperature=0.7):
        height = {part.name: part.box[1] + part.box[3] for part in person.parts}
        assert height["head"] < height["torso"] < height["leg"]


def test_temperature_trades_variety():
    cold, warm, hot = (
        np.std(
            [
                horse.boxes
                for horse in trained.model().generate("horse", "body,leg=2", 30, temperature=heat, intact=False)
            ],
            0,
        ).mean()
        for heat in (0, 0.5, 1.5)
    )
    assert cold < 1e-5 < warm < hot
    usual = Counter(layout.names for layout in drawn.dataset().select(["person"])).most_common(1)[0][0]
    assert {person.names for person in trained.model().generate("person", count=30, temperature=0.2)} == {usual}


@pytest.mark.parametrize("config", [{}, {"latent_per_part": False, "mask_prior_depth": 0}])
def test_decoders_answer_to_code_category_and_boxes(config):
    model = opal.OpalNet(drawn.dataset().taxonomy, {"base": "tiny", **config})
    horse = by_slot(drawn.dataset()[0])

    def decode(code=0.0, **changes):
        codes = np.full((1, *model.label_map_vae.coder.code_shape(model.taxonomy.slot_count)), code, "float32")
        boxes = model.box_vae.decode(np.full((1, 8), code, "float32"), horse | changes)[1]
        return np.asarray(boxes), np.asarray(model.label_map_vae.decode(codes, horse | changes))

    boxes, masks = decode()
    for other_boxes, other_masks in (decode(code=1.0), decode(category=np.ones(1, "int32"))):
        assert np.abs(other_boxes - boxes).max() > 1e-3 and np.abs(other_masks - masks).max() > 1e-3
    assert np.abs(decode(boxes=horse["boxes"] / 2)[1] - masks).max() > 1e-3


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"category": "hors"}, "Did you mean 'horse'.*horse, person"),
        ({"parts": ["haed"]}, "Did you mean 'head'.*body, head, leg, tail"),
        ({"parts": "leg=9"}, "from 0 to 4"),
        ({"count": -1}, "count must be"),
        ({"count": 2.5}, "count must be"),
        ({"seed": 2**64}, "64 bits"),
        ({"temperature": float("nan")}, "temperature must be"),
    ],
)
def test_a_bad_request_is_refused_at_once(request_, message):
    with pytest.raises(opal.OpalError, match=message):
        untrained.model().stream(**{"category": "horse", **request_})
