import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from opal_keras import Dataset, Layout, OpalError, Part, Taxonomy, flaws, load_dataset
from tests import drawn

FULL = np.full((64, 64), 255, "uint8")
HALVED = np.where(np.abs(np.arange(64) - 31.5) < 4, 0, FULL)


def thing(category, *parts):
    return Layout(category, [Part(name, box, FULL) for name, box in parts], sorted({name for name, _ in parts}))


COW = thing(
    "cow",
    ("body", (-0.5, -0.4, 1, 0.3)),
    ("head", (-1, -0.8, -0.4, -0.2)),
    ("leg", (-0.4, 0.2, -0.2, 0.8)),
    ("leg", (0.7, 0.2, 0.9, 0.8)),
    ("eye", (-0.8, -0.6, -0.7, -0.5)),
)
CAR = thing("car", ("door", (-1, -0.4, 0, 0.3)), ("hood", (0.1, -0.4, 1, 0.1)), ("wheel", (0.4, 0.2, 0.7, 0.4)))


@cache
def data():
    return Dataset.from_layouts(x.scale(1, 1 + i / 200) for x in (COW, CAR) for i in range(16))


def with_norms(layout):
    return replace(layout, norms=data().taxonomy[layout.category].norms)


def halved(layout, index):
    return replace(layout, parts=[replace(p, mask=HALVED) if i == index else p for i, p in enumerate(layout.parts)])


@pytest.mark.parametrize(
    ("layout", "sentences"),
    [
        (COW, []),
        (COW.move("leg#2", 0, 0.12), ["The cow is in 2 pieces.", "The leg#2 is adrift."]),
        (COW.move("eye", 1, 0.4), ["The eye lies outside the head."]),
        (halved(COW, 2), ["The leg#1 is in fragments."]),
        (replace(COW, parts=COW.parts[:1]), []),
        (CAR, []),
        (CAR.move("wheel", 0, 0.05), []),
        (CAR.move("wheel", 0, 0.5), ["The wheel is adrift."]),
        (halved(CAR, 1), ["The hood is in fragments."]),
    ],
)
def test_flaws_are_judged_by_what_the_data_does(layout, sentences):
    assert with_norms(layout).flaws() == sentences
    assert flaws.count(with_norms(layout)) == len(sentences)


def test_a_speck_is_a_flaw_where_objects_are_one_piece():
    mask = np.zeros_like(FULL)
    mask[:50], mask[62:, :8] = 255, 255
    specked = replace(COW, parts=(*COW.parts[:3], replace(COW.parts[3], mask=mask)))
    assert with_norms(specked).flaws() == ["The cow is in 2 pieces."]


def test_without_norms_only_what_has_a_body_must_be_one_piece():
    assert COW.flaws() == CAR.flaws() == []
    assert COW.move("head", 0, -0.3).flaws()[0] == "The cow is in 2 pieces."
    assert CAR.move("wheel", 0, 1).flaws() == ["The wheel is adrift."]


def test_occluded_objects_do_not_set_the_norms(tmp_path):
    annotations = []
    for i in range(60):
        whole, occluded = {"image_id": i, "obj_ann_id": 3 * i + 1}, i % 3 > 0
        annotations += [
            whole | {"id": 3 * i + 1, "category_id": 1, "bbox": [0, 0, 90, 40], "attributes": {"occluded": occluded}},
            whole | {"id": 3 * i + 2, "category_id": 2, "bbox": [0, 0, 50, 40]},
            whole | {"id": 3 * i + 3, "category_id": 3, "bbox": [60 if occluded else 45, 0, 30, 30]},
        ]
    coco = {
        "images": [{"id": i, "file_name": f"{i}.jpg", "width": 100, "height": 50} for i in range(60)],
        "categories": [{"id": i, "name": name} for i, name in enumerate(["cow", "cow:body", "cow:head"], 1)],
        "annotations": annotations,
    }
    (tmp_path / "cows.json").write_text(json.dumps(coco))
    cows = load_dataset(tmp_path / "cows.json")
    assert not any(cow.flaws() for cow in cows.where({"occluded": False}))
    assert all(cow.flaws() for cow in cows.where({"occluded": True}))


def test_objects_that_were_not_learned_from_are_rarely_flawed():
    unseen = drawn.dataset(seed=1).conform(drawn.dataset().taxonomy)
    assert np.mean([bool(layout.flaws()) for layout in unseen]) < 0.1


def test_norms_last_through_edits_and_json():
    cow = data().split()[0][0]
    again = Layout.from_json(json.dumps(cow.mirror().scale("head", 2).lock("eye").to_dict()))
    assert again.norms == data().taxonomy["cow"].norms and again.norms.of("eye").holder == "head"
    assert Layout.from_dict(json.loads(json.dumps(cow.to_dict()), parse_int=float)).norms == cow.norms
    assert cow == replace(cow, norms=None)
    assert Taxonomy.from_dict(json.loads(json.dumps(data().taxonomy.to_dict()))) == data().taxonomy


@pytest.mark.parametrize(
    "norms",
    [
        [],
        {"solid": "1", "parts": []},
        {"solid": 1, "parts": [["eye", 1]]},
        {"solid": 1, "parts": [["eye", 1, True, 1e999, None, 1]]},
    ],
)
def test_damaged_norms_are_refused(norms):
    with pytest.raises(OpalError, match="norms"):
        Layout.from_dict(COW.to_dict() | {"norms": norms})
