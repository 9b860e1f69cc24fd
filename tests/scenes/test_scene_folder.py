from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO

from opal_keras import Layout, OpalError, Part, load_dataset
from opal_keras.scenes import Scene, SceneFolder, Scenes

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_files_hold_the_scenes(album, tmp_path):
    scenes = Scenes(album, count=3, size=(96, 64))
    assert SceneFolder(tmp_path, color=True).write(scenes) == 3 and len(contents(tmp_path)) == 3 * 5 + 2
    assert (tmp_path / "labels.txt").read_text().splitlines() == scenes.names
    scene = Scene.load(tmp_path / "scenes/0002.json")
    assert scene == scenes[2] and np.array_equal(Image.open(tmp_path / "color/0002.png"), scene.image())
    assert all(np.array_equal(Image.open(tmp_path / name / "0002.png"), own) for name, own in scene.maps().items())


def test_coco_has_visible_and_whole_masks(album, tmp_path):
    scenes = list(Scenes(album, count=6, objects=4, size=(160, 96), occlusion=0.7))
    SceneFolder(tmp_path).write(scenes)
    coco, flags = COCO(tmp_path / "coco.json"), set()
    for image, scene in zip(coco.dataset["images"], scenes, strict=True):
        annotations, painted = coco.imgToAnns[image["id"]], np.zeros((96, 160), int)
        for entry in annotations:
            owner = coco.anns[entry["obj_ann_id"]]
            lone = replace(scene, objects=[scene.objects[owner["instance"] - 1]])
            visible, whole = coco.annToMask(entry) > 0, rle.decode(entry["amodal_segmentation"]) > 0
            assert (entry["area"], entry["amodal_area"]) == (visible.sum(), whole.sum()) and visible.any()
            assert np.array_equal(visible, whole & (scene.instance_map() == owner["instance"]))
            if entry is owner:
                assert coco.cats[entry["category_id"]]["name"] == lone.objects[0].layout.category
                assert np.array_equal(whole, lone.instance_map() > 0)
                assert entry["attributes"]["occluded"] == (whole.sum() > visible.sum())
                flags.add(tuple(entry["attributes"].values()))
            else:
                assert set(lone.part_map()[whole]) == {entry["category_id"]}
                painted[visible] = entry["category_id"]
        assert np.array_equal(painted, Image.open(tmp_path / image["file_name"]))
    data = load_dataset(tmp_path)
    assert len(flags) == 4 and len(data) == 24 and not data.skipped and data.taxonomy.names == ("horse", "person")


def test_a_run_replaces_an_earlier_one_and_nothing_else(album, tmp_path):
    used, fresh = tmp_path / "used", tmp_path / "fresh"
    SceneFolder(used, color=True).write(Scenes(album, count=3, size=64))
    with pytest.raises(OpalError, match="Pass --overwrite"):
        SceneFolder(used)
    for out in (used, fresh):
        (out / "objects").mkdir(parents=True, exist_ok=True)
        (out / "objects/0007.png").write_text("mine")
        SceneFolder(out, overwrite=True).write(Scenes(album, "horse", count=2, size=64))
    assert contents(used) == contents(fresh) and b"mine" in contents(used).values()
    with pytest.raises(OpalError, match=r"0007\.png already exists"):
        SceneFolder(used, overwrite=True).write(Scenes(album, count=9, size=64))
    assert contents(used) == contents(fresh)


def test_objects_that_cannot_fit_leave_nothing(album, tmp_path):
    block = Layout("horse", [Part("body", (-1, -1, 1, 1))], album.taxonomy["horse"].parts)
    album.layouts["horse"] = [block]
    scenes = [*Scenes(album, "horse", count=2, size=64, objects=1)]
    with pytest.raises(OpalError, match="16 objects do not fit in 16x256 pixels"):
        crowded = Scenes(album, "horse", size=(16, 256), objects=16, occlusion=0, count=50)
        SceneFolder(tmp_path / "new/out").write(scene for group in (scenes, crowded) for scene in group)
    assert not any(tmp_path.iterdir())
