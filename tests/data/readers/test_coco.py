import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as rle

from opal_keras import Layout, OpalError, Part, load_dataset
from opal_keras.data import read_objects
from opal_keras.data.readers import coco_masks
from opal_keras.rendering import to_coco
from tests import drawn
from tests.drawn import rectangle


def runs(mask):
    encoded = rle.encode(np.asfortranarray(mask, "uint8"))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def square(x0, y0, x1, y1):
    return [x0, y0, x1, y0, x1, y1, x0, y1]


def write(tmp_path, names, annotations, stem="car"):
    """`names` are names or (name, supercategory), and `annotations` default to image 0. All ids start at 0."""
    annotations = [{"id": i, "image_id": 0} | entry for i, entry in enumerate(annotations)]
    pairs = [name if isinstance(name, tuple) else (name, "") for name in names]
    document = {
        "images": [
            {"id": i, "file_name": f"photos/{i}.jpg", "height": 60, "width": 80}
            for i in sorted({entry["image_id"] for entry in annotations} - {99})
        ],
        "categories": [{"id": i, "name": name, "supercategory": group} for i, (name, group) in enumerate(pairs)],
        "annotations": annotations,
    }
    file = tmp_path / f"{stem}.json"
    file.write_text("\ufeff" + json.dumps(document), "utf-8")
    return file


def part(category, segmentation, **fields):
    return {"category_id": category, "segmentation": segmentation, **fields}


HOOD, WHEEL = square(10, 10, 70, 40), square(12, 40, 22, 50)


def test_plain_files_have_one_object_an_image_named_after_the_file(tmp_path):
    wheels = [WHEEL, square(55, 40, 65, 50)]
    annotations = [part(1, [HOOD], iscrowd=False), part(2, wheels, bbox=[-3, -3, 1, 1]), part(1, HOOD, image_id=1)]
    data = load_dataset(write(tmp_path, ["_background_", "hood", "wheel", "unused"], annotations))
    assert data.taxonomy["car"].parts == ("hood", "wheel")
    assert [car.names for car in data] == [("hood", "wheel", "wheel"), ("hood",)]
    np.testing.assert_allclose(data[0].boxes[:2] * 30 + (40, 30, 40, 30), [(10, 10, 70, 40), (12, 40, 22, 50)], 1e-6)
    assert not data.skipped


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([("Fish Head", "Fish"), ("Boat Sail", "Boat")], {"Boat": ("Sail",), "Fish": ("Head",)}),
        ([("head", "fish"), ("head", "bird")], {"bird": ("head",), "fish": ("head",)}),
        ([("hood", "my-project"), ("wheel", "my-project")], {"car": ("hood", "wheel")}),
    ],
)
def test_supercategories_name_the_objects_unless_they_name_the_project(tmp_path, names, expected):
    data = load_dataset(write(tmp_path, names, [part(0, [HOOD]), part(1, [WHEEL], image_id=1)]))
    assert {category.name: category.parts for category in data.taxonomy} == expected


def test_paco_groups_by_object_and_makes_a_body_of_what_is_uncovered(tmp_path):
    annotations = [
        part(0, runs(rectangle(0, 0, 40, 40)), obj_ann_id=0),
        part(1, runs(rectangle(0, 0, 40, 10)), obj_ann_id=0),
        part(1, runs(rectangle(40, 0, 80, 39)), obj_ann_id=3),
        part(0, runs(rectangle(40, 0, 80, 40)), obj_ann_id=3),
        part(0, runs(rectangle(0, 50, 9, 59)), obj_ann_id=4),
        part(1, runs(rectangle(0, 50, 9, 59)), obj_ann_id=77),
    ]
    file = write(tmp_path, ["bed", "bed:headboard"], annotations)
    boxes = [{part.name: part.box for part in bed.parts} for bed in read_objects(file)]
    assert boxes == [{"headboard": (0, 0, 40, 10), "body": (0, 10, 40, 40)}, {"headboard": (40, 0, 80, 39)}]
    data = load_dataset(file)
    assert data.sources[0] == data.sources[1]
    assert [entry.place for entry in data.skipped] == ["image photos/0.jpg, annotation 4", "annotation 5"]


def test_boxes_alone_load_beside_masks(tmp_path):
    annotations = [
        part(0, [], bbox=[-10, 0, 40, 20]),
        part(1, None, bbox=[0, 20, 10, 10]),
        part(1, [], bbox=[25, 25, 5, 5]),
    ]
    file = write(tmp_path, ["hood", "wheel"], annotations)
    data = load_dataset(file)
    assert not data.has_masks and not data.taxonomy["car"].has_masks and data.table.masks.shape == (3, 0)
    np.testing.assert_allclose(data[0].boxes[0], (-1, -0.75, 1, 0.25))
    assert data.table.touches.tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    mixed = load_dataset(
        file, drawn.write_label_maps(tmp_path / "maps", 1), write(tmp_path, ["hood"], annotations[:1], "van")
    )
    assert [layout.has_masks for layout in mixed] == [False, True, True, False]
    assert mixed[1].parts == load_dataset(tmp_path / "maps")[0].parts


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (part(1, [[1, 2]]), "three or more"),
        (part(1, [[1, 2, 30, 40]]), "three or more"),
        (part(1, [[1, 2, 30, 40, 5, 6, 7]]), "three or more"),
        (part(1, [[1, 2, 30, float("nan"), 5, 6]]), "finite"),
        (part(1, "polygon"), "finite"),
        (part(1, [square(0, 0, 9e6, 9e6)]), "pixels long"),
        (part(1, [square(200, 200, 300, 300)]), "outside the image"),
        (part(1, [], bbox=[1, 1, 5, 5]), "segmentation is empty"),
        (part(1, {"size": [60, 80], "counts": [5, 5]}), "do not add up"),
        (part(1, {"size": [60, 80], "counts": runs(rectangle(1, 1, 9, 9))["counts"][:-3]}), "its RLE"),
        (part(1, {"size": [90_000, 90_000], "counts": [1]}), "67,108,864 pixels"),
        (part(1, runs(np.ones((8, 8)))), "its image is 80 x 60"),
        (part(1, runs(rectangle(0, 0, 0, 0))), "no pixel"),
        (part(7, [WHEEL]), "category_id 7"),
        (part(1, [WHEEL], image_id=99), "image_id 99"),
    ],
)
def test_a_broken_annotation_is_skipped_and_named(tmp_path, broken, reason):
    file = write(tmp_path, ["hood", "wheel"], [part(0, [HOOD]), broken])
    data = load_dataset(file)
    (entry,) = data.skipped
    assert data[0].names == ("hood",)
    assert entry.file == str(file) and "annotation 1" in entry.place and reason in entry.reason


def test_a_skip_prints_as_one_plain_line(tmp_path):
    data = load_dataset(write(tmp_path, ["hood"], [part(0, [HOOD]), part(7, [], id="\x1b[2J\n\ud800")]))
    assert str(data.skipped[0]).isprintable()


def test_quoted_numbers_are_numbers(tmp_path):
    annotations = [
        part("0", [list(map(str, HOOD))], image_id="0"),
        part(0.0, [], image_id="1", bbox=["1", "1", "4", "2"]),
    ]
    data = load_dataset(write(tmp_path, ["hood"], annotations))
    np.testing.assert_allclose(data.table.boxes, [(-1, -0.5, 1, 0.5)] * 2)


def test_a_broken_polygon_leaves_the_others_of_its_annotation(tmp_path):
    data = load_dataset(write(tmp_path, ["hood"], [part(0, [[1, 2, 30, 40], HOOD])]))
    np.testing.assert_allclose(data[0].boxes, [(-1, -0.5, 1, 0.5)])
    assert len(data.skipped) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"images": [', "Cannot be read as JSON"),
        ("[" * 100_000, "Cannot be read as JSON"),
        ("[1]", "no COCO file"),
        ('{"annotations": [], "images": [{"id": 1}, {"id": 1, "width": 2}]}', "have the id 1"),
        ('{"annotations": [], "images": [], "categories": []}', "No object with parts"),
        ('{"annotations": [], "images": [], "categories": [{"id": 4}]}', "category 4: A name is"),
        ('{"format": "opal-layout"}', "one layout"),
    ],
    ids=range(7),
)
def test_a_wrong_file_is_named(tmp_path, content, message):
    (tmp_path / "x.json").write_text(content)
    with pytest.raises(OpalError, match=rf"x\.json: .*{message}"):
        load_dataset(tmp_path / "x.json")


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=70)).filter(np.any))
def test_both_kinds_of_runs_decode_to_the_mask(mask):
    flat = np.concatenate([[False], mask.ravel("F")])
    lengths = np.diff(np.flatnonzero(np.diff(flat)), prepend=0, append=mask.size).tolist()
    for segmentation in (runs(mask), {"size": list(mask.shape), "counts": lengths}):
        decoded = coco_masks.decode("x", {"segmentation": segmentation}, mask.shape, merged=False)
        x0, y0, x1, y1 = decoded.box
        assert np.array_equal(decoded.mask, mask[y0:y1, x0:x1]) and decoded.area == mask.sum()


def test_our_export_reads_back_unchanged(tmp_path):
    halves = np.repeat(np.uint8([255, 0, 0, 255]), 16) * np.ones((64, 1), "uint8")
    cut = Layout("cut: up", [Part("torso", (-1, -1, 1, 1), halves)], ["torso"])
    layouts = [*drawn.dataset()[20:28], cut]
    (tmp_path / "x.json").write_text(to_coco(layouts, 128))
    for layout, read in zip(layouts, read_objects(tmp_path / "x.json"), strict=True):
        x0, y0, x1, y1 = read.box
        assert np.array_equal(read.label_map(layout.labels), layout.label_map(128)[y0:y1, x0:x1])
    back = load_dataset(tmp_path / "x.json")
    assert [(x.category, sorted(x.names)) for x in back] == [(x.category, sorted(x.names)) for x in layouts]


def test_polygons_are_rasterised_as_pycocotools_does():
    for corners in np.random.default_rng(0).uniform(-5, 330, (100, 10)).round(1).tolist():
        found = coco_masks.decode("hood", {"segmentation": [corners]}, (300, 320), merged=False)
        x0, y0, x1, y1 = found.box
        mask = np.zeros((300, 320), "uint8")
        mask[y0:y1, x0:x1] = found.mask
        assert runs(mask)["counts"] == rle.merge(rle.frPyObjects([corners], 300, 320))["counts"].decode()


@pytest.mark.parametrize(
    ("segmentation", "box", "message"),
    [
        ([square(10, 10, 50, 78)], (10, 10, 50, 78), "EXIF"),
        (runs(rectangle(10, 10, 50, 78, (80, 60))), (10, 10, 50, 78), "EXIF"),
        ([square(10, 10, 150, 50)], (10, 10, 80, 50), "to (150, 50), outside its 80 x 60 image; what lies outside"),
        ([square(-1, 10, 81, 50)], (0, 10, 80, 50), None),
    ],
)
def test_masks_far_outside_the_image_are_named(tmp_path, segmentation, box, message):
    file = write(tmp_path, ["hood"], [part(0, segmentation)])
    assert next(read_objects(file)).box == box
    assert [message in str(warning) for warning in load_dataset(file).warnings] == [True] * bool(message)


@pytest.mark.parametrize(
    ("stems", "category"),
    [
        (("instances_train", "instances_val"), "instances"),
        (("car-Train2017", "car-test"), "car"),
        (("train", "val"), "van"),
    ],
)
def test_the_files_of_one_dataset_are_one_category(tmp_path, stems, category):
    (folder := tmp_path / "van").mkdir()
    files = [write(folder, ["hood"], [part(0, [HOOD], image_id=i)], stem) for i, stem in enumerate(stems)]
    assert load_dataset(folder).taxonomy.names == load_dataset(files[1]).taxonomy.names == (category,)
    assert load_dataset(files[0], rename={stems[0]: "bus"}).taxonomy.names == ("bus",)
