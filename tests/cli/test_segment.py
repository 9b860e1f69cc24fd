import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from opal_keras import load_dataset
from tests import drawn
from tests.untrained import model, opal

pytestmark = pytest.mark.keras


@pytest.fixture(autouse=True)
def masks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("masks").mkdir()
    masks = {name: drawn.label_map("person", i)[:, 10:] > 0 for i, name in enumerate(("b", "a 1", "c.v2"))}
    for name, mask in masks.items():
        Image.fromarray(mask).save(f"masks/{name}.png")
    return masks


def written(folder):
    return {path.stem: np.array(Image.open(path)) for path in Path(folder).glob("*.png")}


def test_maps_are_named_after_their_masks_and_load_as_a_dataset(masks):
    assert opal("segment", "masks", "--category", "person", "--out", "out").exit_code == 0
    maps = written("out/person")
    assert maps.keys() == masks.keys() and len(load_dataset("out")) == 3
    assert all(np.array_equal(maps[name], model().segment(mask, "person").label_map()) for name, mask in masks.items())
    assert opal("segment", "masks/b.png", "--category", "person", "--count", 2, "--out", "more").exit_code == 0
    assert written("more/person").keys() == {"b@0000", "b@0001"}


def test_coco_instances_go_by_their_own_categories():
    square = [[4, 4, 20, 4, 20, 20, 4, 20]]
    document = {
        "images": [{"id": 1, "file_name": "../up/farm.jpg", "width": 40, "height": 30}],
        "categories": [{"id": i, "name": name} for i, name in enumerate(("Horse", "person", "kite"))],
        "annotations": [
            {"id": i, "image_id": 1, "category_id": kind, "segmentation": square, "iscrowd": int(i == 4)}
            for i, kind in enumerate((0, 1, 0, 2, 1))
        ],
    }
    Path("instances.json").write_text(json.dumps(document))
    result = opal("segment", "instances.json", "--out", "out")
    assert "does not know: kite" in result.stderr and "1 annotation: it is a crowd" in result.stderr
    assert written("out/horse").keys() == {"farm@0000", "farm@0001"}
    assert np.array_equal(written("out/person")["farm"] > 0, drawn.rectangle(4, 4, 20, 20, (30, 40)))


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ("z.png", "--category person --out out", "z.png: The mask is empty"),
        ("z.jpg", "--category person --out out", "this is a JPEG"),
        (None, "--category persn --out out", "Did you mean 'person'"),
        (None, "--out out", "Say with --category"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(extra, options, message):
    if extra:
        Image.new("L", (9, 9)).save(Path("masks", extra))
    result = opal("segment", "masks", *options.split())
    assert result.exit_code != 0 and message in result.stderr and not result.loaded and not Path("out").exists()


def test_the_masks_are_never_replaced(masks):
    Path("masks").rename("person")
    assert opal("segment", "person", "--out", ".", "--overwrite").exit_code != 0
    assert all(np.array_equal(values, masks[name]) for name, values in written("person").items())
