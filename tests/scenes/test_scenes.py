import gc
import json
import weakref
from dataclasses import replace

import numpy as np
import pytest

from opal_keras import OpalError
from opal_keras.scenes import Placement, Scene, Scenes

SMALL = {"size": (96, 64)}


def alone(scene, index):
    return replace(scene, objects=scene.objects[index : index + 1])


def test_a_scene_depends_only_on_the_request_the_seed_and_its_number(album):
    first = list(Scenes(album, "horse,person", count=80, seed=-3, **SMALL))
    endless = Scenes(album, ["person", "horse"], seed=-3, **SMALL)
    assert [endless[i] for i in (79, 2, 73)] == [first[79], first[2], first[73]]
    assert list(Scenes(album, count=3, seed=-3, **SMALL)) == first[:3]
    others = Scenes(album, count=5, seed=3, **SMALL)
    assert len({scene.part_map().tobytes() for scene in (*first, *others)}) == 85
    assert {len(scene.objects) for scene in first} == {2, 3, 4, 5}


def test_objects_are_drawn_in_bulk_and_let_go(album):
    held = []
    for scene in Scenes(album, "horse", objects=1, count=5 * 128, size=16):
        held.append(weakref.ref(scene.objects[0].layout))
        if len(held) == 5 * 128:
            gc.collect()
            assert sum(ref() is not None for ref in held) <= 2 * 128
    assert album.calls == [128] * 5


@pytest.mark.parametrize("occlusion", [0, 0.3, 1])
def test_objects_hide_one_another_up_to_the_limit_and_may_be_cut(album, occlusion):
    hidden, cut = [], []
    for scene in Scenes(album, count=25, objects="3-6", occlusion=occlusion, **SMALL):
        for i, placement in enumerate(scene.objects):
            inside = np.count_nonzero(alone(scene, i).instance_map())
            hidden.append(1 - np.count_nonzero(scene.instance_map() == i + 1) / inside)
            cut.append(1 - inside / np.count_nonzero(placement.layout.label_map(placement.side)))
    assert 0.7 * occlusion <= max(hidden) <= occlusion + 1e-9 and max(hidden) < 1
    assert 0.2 < max(cut) <= 0.5 and np.mean(np.equal(cut, 0)) > 0.4


@pytest.mark.parametrize(("sizes", "ratio"), [(None, 2), ({"Person": 4}, 0.5)])
def test_categories_keep_their_relative_sizes(album, sizes, ratio):
    pairs = (
        {p.layout.category: p.side for p in scene.objects}
        for scene in Scenes(album, count=150, objects=2, size=160, sizes=sizes)
    )
    ratios = [sides["horse"] / sides["person"] for sides in pairs if len(sides) == 2]
    assert np.median(ratios) == pytest.approx(ratio, rel=0.15) and np.std(np.log(ratios)) > 0.1


def test_the_three_maps_agree(album):
    scenes = Scenes(album, count=6, objects=(0, 4), **SMALL)
    assert scenes.names[:2] == ["background", "horse:body"] and len(scenes.names) == 1 + sum(
        len(c.parts) for c in album.taxonomy
    )
    for scene in scenes:
        parts, objects, instances = scene.maps().values()
        assert parts.shape == (64, 96) and np.array_equal(parts > 0, instances > 0)
        for i, placement in enumerate(scene.objects):
            layout, shown = placement.layout, instances == i + 1
            rows, columns = np.nonzero(shown)
            own = layout.label_map(placement.side)[rows - placement.y, columns - placement.x]
            assert [scenes.names[x] for x in parts[shown]] == [f"{layout.category}:{layout.labels[x - 1]}" for x in own]
            assert set(objects[shown]) == {album.taxonomy.index(layout.category) + 1}


def test_maps_are_16_bit_past_255_labels(album):
    (horse,) = album.generate("horse", 1, 0)
    scene = Scene((64, 64), (Placement(horse, 0, 0, 64),), {"many": tuple(map(str, range(300))), "horse": horse.labels})
    assert scene.part_map().dtype == "uint16" and scene.image().mode == "RGB"
    assert np.array_equal(scene.part_map(), np.where(horse.label_map(64), horse.label_map(64).astype(int) + 300, 0))


@pytest.mark.parametrize("labels", [None, {"background": 7, "head": {"id": 300, "color": "red"}, "leg": 7, "*": 0}])
def test_its_json_reproduces_a_scene(album, tmp_path, labels):
    scene = Scenes(album, labels=labels, **SMALL)[0]
    scene.save(tmp_path / "scene.json")
    loaded = Scene.load(tmp_path / "scene.json")
    assert loaded == scene and loaded.image() == scene.image()
    assert all(np.array_equal(loaded.maps()[name], values) for name, values in scene.maps().items())
    for change in ({"version": 2}, {"size": [0, 0]}, {"objects": [{}]}, {"categories": []}, {"categories": 1}):
        (tmp_path / "scene.json").write_text(json.dumps(scene.to_dict() | change))
        with pytest.raises(OpalError, match=r"Cannot read the scene .*scene\.json"):
            Scene.load(tmp_path / "scene.json")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"categories": "hrose"}, "Did you mean 'horse'"),
        ({"objects": "5-2"}, "a range such as 2-5"),
        ({"objects": 0}, "a range such as 2-5"),
        ({"objects": 256}, "up to 255"),
        ({"objects": 50, "size": 64}, "50 objects cannot fit in 64x64"),
        ({"occlusion": float("nan")}, "from 0 to 1"),
        ({"sizes": {"horse": 0}}, "The size of 'horse'"),
        ({"labels": {"horse": 1}}, "no id to these person parts"),
        ({"seed": 2**63}, "64 bits"),
        ({"count": -1}, "count must be"),
    ],
)
def test_a_bad_request_is_refused_before_any_object_is_drawn(album, options, words):
    with pytest.raises(OpalError, match=words):
        Scenes(album, **options)
    assert not album.calls


def test_a_crowd_shrinks_to_fit(album):
    (scene,) = Scenes(album, count=1, objects=30, occlusion=0, size=(200, 120))
    assert scene.instance_map().max() == 30
