from dataclasses import replace

import pytest

from opal_keras import OpalError, load_dataset
from opal_keras.data.preparation.attributes import learn_attributes
from opal_keras.data.summary import describe, summarise_dataset
from opal_keras.taxonomy import Attribute
from tests import drawn
from tests.data.readers.test_coco import HOOD, WHEEL, part, write

STATED = [
    {"pose": "left", "dented": True, "track_id": 0, "maker": "acme", "wear": 0.25},
    {"Pose": "right", "dented": "False", "track_id": 1, "maker": "acme", "wear": 0.5},
    {"pose": "left", "dented": None, "track_id": 1, "notes": ["a list"]},
    "none",
]


@pytest.fixture
def file(tmp_path):
    annotations = []
    for stated in STATED:
        whole = len(annotations)
        annotations += [part(0, None, obj_ann_id=whole, attributes=stated), part(1, [HOOD], obj_ann_id=whole)]
    return write(tmp_path, ["car", "car:hood"], annotations)


def test_choices_are_learned_and_kept_by_the_cache(file):
    for data in (load_dataset(file), load_dataset(file)):
        assert data.taxonomy.attributes == (
            Attribute("Pose", ("left", "right")),
            Attribute("dented", ("false", "true")),
        )
        assert data.table.attributes.tolist() == [[0, 1], [1, 0], [0, -1], [-1, -1]]
    assert "Pose: left 2, right 1" in describe(summarise_dataset(data))


def test_where_keeps_those_that_match_or_do_not_say(file):
    data = load_dataset(file)
    assert data.where({"dented": False}).origins == data.origins[1:]
    left = data.where("pose=left,dented=false").taxonomy["car"]
    assert left.profiles == (((1,), (-1, -1), True, 1), ((1,), (0, -1), True, 1)) and left.part_lists == (((1,), 2),)
    with pytest.raises(OpalError, match="states none"):
        drawn.dataset().where("pose=left")


def test_attributes_follow_their_objects_by_name(file, tmp_path):
    data = load_dataset(drawn.write_label_maps(tmp_path / "maps", 1), file)
    assert data.table.attributes[:3].tolist() == [[-1, -1], [-1, -1], [0, 1]]
    cars = data.select("car")
    assert cars.table.attributes.tolist() == load_dataset(file).table.attributes.tolist()
    other = replace(cars.taxonomy, attributes=(Attribute("new", ("a", "b")), Attribute("pose", ("front", "left"))))
    for conformed in (cars.conform(other), load_dataset(file, taxonomy=other)):
        assert conformed.table.attributes.tolist() == [[-1, 1], [-1, -1], [-1, 1], [-1, -1]]


def test_a_plain_object_has_what_its_annotations_agree_on(tmp_path):
    annotations = [
        part(0, [HOOD], attributes={"occluded": True}),
        part(1, [WHEEL], attributes={"occluded": True}),
        part(0, [HOOD], attributes={"occluded": False}, image_id=1),
        part(0, [HOOD], attributes={"occluded": False}, image_id=2),
        part(1, [WHEEL], attributes={"occluded": True}, image_id=2),
    ]
    assert load_dataset(write(tmp_path, ["hood", "wheel"], annotations)).table.attributes.tolist() == [[1], [0], [-1]]


@pytest.mark.parametrize(("values", "objects", "kept"), [(8, 8, False), (8, 16, True), (33, 500, False), (2, 2, True)])
def test_free_text_is_no_condition(values, objects, kept):
    assert bool(learn_attributes([{"note": f"text {i % values}"} for i in range(objects)])) == kept
