import json
import shutil

import numpy as np
import pytest
from PIL import Image

from opal_keras import load_dataset
from opal_keras.data import source_id
from opal_keras.data.splitting import assign_splits
from opal_keras.evaluation import held_out
from tests import drawn
from tests.data.readers.test_coco import runs

COUNT = 16


def write_maps(root, name="{:04}.png", seed=0):
    """Horses in `root/horse`, under names that anyone might use."""
    for i in range(COUNT):
        file = root / "horse" / name.format(i)
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(drawn.label_map("horse", i, seed)).save(file)
    (root / "horse" / "labels.txt").write_text("\n".join(["background", *drawn.LABELS["horse"]]))
    return root / "horse"


def write_coco(root, name="{:04}.jpg"):
    """The same horses as one COCO file."""
    masks = [(i, value, drawn.label_map("horse", i) == value) for i in range(COUNT) for value in range(1, 5)]
    document = {
        "images": [{"id": i, "file_name": name.format(i), "height": 128, "width": 128} for i in range(COUNT)],
        "categories": [{"id": value, "name": part} for value, part in enumerate(drawn.LABELS["horse"], 1)],
        "annotations": [{"image_id": i, "category_id": v, "segmentation": runs(m)} for i, v, m in masks if m.any()],
    }
    (root / "horse.json").write_text(json.dumps(document))
    return root / "horse.json"


def sides(data):
    return dict(zip(data.origins, data.sides().tolist(), strict=True))


@pytest.mark.parametrize("name", ["{:04} (1).png", "9f3a01bc-{:04}.png", "upload_{:x}.png"])
def test_a_copy_joins_its_original_which_stays(tmp_path, name):
    before = sides(load_dataset(write_maps(tmp_path)))
    after = sides(load_dataset(folder := write_maps(tmp_path, name)))
    assert before.items() <= after.items() and len(set(before.values())) > 1
    assert [after[str(folder / name.format(i))] for i in range(COUNT)] == list(before.values())


def test_a_copy_in_another_format_joins_its_original(tmp_path):
    found = load_dataset(write_maps(tmp_path), write_coco(tmp_path, "photo-{}.jpg")).sides()
    assert np.array_equal(found[:COUNT], found[COUNT:])


def test_a_copy_with_another_margin_joins_its_original(tmp_path):
    folder = write_maps(tmp_path)
    for i in range(COUNT):
        Image.fromarray(np.pad(drawn.label_map("horse", i), ((3, 0), (9, 2)))).save(folder / f"wider-{i}.png")
    found = sides(load_dataset(folder))
    assert all(found[str(folder / f"{i:04}.png")] == found[str(folder / f"wider-{i}.png")] for i in range(COUNT))


def test_a_copy_moves_no_other_object_of_the_image(tmp_path):
    folder = write_maps(tmp_path, "farm@{}.png")
    before = sides(load_dataset(folder))
    for i in range(COUNT):
        shutil.copy(folder / f"farm@{i}.png", folder / f"{i}.png")
    assert set(sides(load_dataset(folder)).values()) == set(before.values())


def test_maps_in_a_folder_each_are_split_by_the_folder(tmp_path):
    data = load_dataset(write_maps(tmp_path, "{:04}_json/label.png"))
    assert np.array_equal(data.sides(), assign_splits([f"{i:04}" for i in range(COUNT)], 0))


def test_nameless_maps_are_split_by_their_content(tmp_path):
    for i in range(COUNT):
        (folder := tmp_path / str(i) / "horse").mkdir(parents=True)
        Image.fromarray(drawn.label_map("horse", i)).save(folder / "label.png")
        (folder / "labels.txt").write_text("\n".join(["background", *drawn.LABELS["horse"]]))
    assert len(set(load_dataset(tmp_path).sides())) > 1


def test_a_training_image_is_seen_in_any_format_and_a_strangers_is_not(tmp_path):
    forms = write_maps(tmp_path), write_coco(tmp_path), write_maps(tmp_path / "numbered", "{:04}@1.png")
    datasets = list(map(load_dataset, forms))
    for trained in datasets:
        record = set(map(source_id, trained.sources[:5]))
        for data in datasets:
            assert held_out(data, record)[0].origins == data.origins[5:]
    strangers = load_dataset(write_maps(tmp_path / "other", seed=1))
    assert not strangers.seen(set(map(source_id, datasets[0].sources))).any()


def test_a_copy_of_a_training_object_is_seen(tmp_path):
    record = set(map(source_id, load_dataset(write_maps(tmp_path / "old", "copy{}.png")).sources))
    assert load_dataset(write_maps(tmp_path), tmp_path / "old").seen(record).all()
