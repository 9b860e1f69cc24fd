import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opal_keras import Dataset, Layout, OpalError, Part
from opal_keras.data.part_table import unpack_masks
from opal_keras.evaluation.frames import in_one_piece
from tests import drawn

pytestmark = pytest.mark.keras


def layouts(batches):
    """Read a whole epoch back, by the layout that `Batches` documents."""
    for index in range(len(batches)):
        batch = batches[index]
        for place, present in enumerate(batch["present"]):
            kind = batches.dataset.taxonomy[batch["category"][place]]
            parts = [
                Part(kind.parts[kind.slots[s]], batch["boxes"][place, s], batch["masks"][place, s])
                for s in present.nonzero()[0]
            ]
            if parts:
                yield Layout(kind.name, parts, kind.parts), {name: value[place] for name, value in batch.items()}


@given(st.integers(1, 70), st.integers(1, 48))
def test_an_epoch_holds_every_object_once_in_one_shape(batch_size, count):
    data = drawn.dataset().subset(np.random.default_rng(count).permutation(48)[:count])
    batches = data.batches(batch_size)
    assert sorted(hash(layout) for layout, _ in layouts(batches)) == sorted(map(hash, data))
    assert len({batches[index]["masks"].shape for index in range(len(batches))}) == 1


@given(st.integers(0, 2**32))
def test_mirroring_twice_is_the_identity(seed):
    data = drawn.dataset()
    table, batches = data.table, data.batches()
    chosen, category = (
        np.random.default_rng(seed).random(len(table.part)) < 0.5,
        np.repeat(table.category, np.diff(table.start)),
    )
    once = batches.mirror(chosen, category, table.part, table.boxes, unpack_masks(table.masks))
    assert (once[0] != table.part).any()
    twice = batches.mirror(chosen, category, *once)
    for after, before in zip(twice, (table.part, table.boxes, unpack_masks(table.masks)), strict=True):
        np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("augment", [True, "parts"])
def test_mirrored_objects_keep_their_left_on_the_same_side(augment):
    heads = []
    for layout, _ in layouts(drawn.dataset().batches(augment=augment, repeats=2)):
        x = {part.name: part.box[0] + part.box[2] for part in layout.parts}
        if layout.category == "person":
            assert x["left_arm"] > x["right_arm"]
        else:
            heads.append(x["head"] > x["body"])
    assert 0.25 < np.mean(heads) < 0.75


def test_warps_keep_joints_together_and_boxes_tight():
    warped = list(layouts(drawn.dataset().batches(augment=True, repeats=3)))
    assert in_one_piece(np.array([layout.label_map(128) for layout, _ in warped])).all()
    for layout, batch in warped:
        assert np.abs(layout.boxes).max() == pytest.approx(1, abs=1e-5)
        for part in layout.parts:
            assert min(np.rot90(part.mask, turns)[:4].max() for turns in range(4)) > 0
        names = np.array(layout.names)
        is_trunk = (names == "body") | (names == "torso")
        touches = batch["adjacency"][np.ix_(*batch["present"].nonzero() * 2)]
        assert touches[is_trunk][0, ~is_trunk].all()
        legs = layout.boxes[names == "leg"]
        assert batch["known"].any() or (np.diff(legs[:, 0] + legs[:, 2]) >= 0).all()
        assert batch["known"].sum() < len(names)


def test_seed_and_epoch_decide_a_batch():
    def first_boxes(seed, epoch):
        batches = drawn.dataset().batches(16, augment=True, seed=seed)
        batches.epoch = epoch
        batches.on_epoch_begin()
        return batches[0]["boxes"].tobytes()

    assert first_boxes(1, 3) == first_boxes(1, 3)
    assert len({first_boxes(1, 3), first_boxes(1, 4), first_boxes(2, 3)}) == 3


def test_boxes_alone_are_warped_without_masks():
    bare = [Layout(o.category, [Part(p.name, p.box) for p in o.parts], o.labels) for o in drawn.dataset()]
    batch = Dataset.from_layouts(bare).batches(16, augment=True)[0]
    assert batch["masks"].shape[2:] == (1, 1)
    assert not batch["has_masks"].any()
    np.testing.assert_allclose(np.abs(batch["boxes"]).max((1, 2)), 1, atol=1e-5)


@pytest.mark.parametrize("options", [{"batch_size": 0}, {"augment": "yes"}, {"repeats": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(OpalError, match=next(iter(options))):
        drawn.dataset().batches(**options)
