"""Attributes, from a COCO file to what is drawn."""

import json
from dataclasses import replace

import keras
import numpy as np
import pytest

import opal_keras as opal
from opal_keras import evaluation, rendering
from tests import drawn

pytestmark = pytest.mark.keras


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """As boxes: horses that face either way and say so, and people who say nothing."""
    layouts = [each.mirror() if i % 2 else each for i, each in enumerate(drawn.dataset(count=40))]
    document = json.loads(
        rendering.to_coco(replace(each, parts=[opal.Part(p.name, p.box) for p in each.parts]) for each in layouts)
    )
    wholes = [entry for entry in document["annotations"] if entry["id"] == entry["obj_ann_id"]]
    for i, (entry, layout) in enumerate(zip(wholes[:40], layouts, strict=False)):
        entry["attributes"] = {"pose": ("left", "right")[i % 2], "docked": "tail" not in layout.names}
    (path := tmp_path_factory.mktemp("poses") / "poses.json").write_text(json.dumps(document))
    return opal.load_dataset(path)


@pytest.fixture(scope="module")
def model(data):
    keras.utils.set_random_seed(0)
    model = opal.OpalNet(data.taxonomy, "tiny")
    model.compile()
    model.fit(data.split()[0].batches(32, augment=True, repeats=20), epochs=10, verbose=0)
    return model


def facing_left(horses):
    return np.mean([horse.boxes[horse.select("head"), ::2].sum() < 0 for horse in horses])


def test_objects_have_the_attributes_that_are_asked_for(model):
    left, right, either = (
        model.generate("horse", count=60, where=where, intact=False) for where in ("pose=left", {"POSE": "right"}, None)
    )
    assert facing_left(right) < 0.1 < facing_left(either) < 0.9 < facing_left(left)
    assert not any("tail" in horse.names for horse in model.generate("horse", count=30, where={"docked": True}))


def test_the_default_request_is_saved_and_yields_to_the_users(model, tmp_path):
    model.set_default_request({"pose": "left"}, "tail")
    try:
        model.save(tmp_path / "model.keras")
        horses = model.generate("horse", count=30)
        assert facing_left(horses) > 0.9 and all("tail" in horse.names for horse in horses)
        assert facing_left(model.generate("horse", count=30, where="pose=right")) < 0.1 and model.generate("person")
    finally:
        model.set_default_request()
    copy = opal.load_model(tmp_path / "model.keras")
    assert (copy.default_where, copy.default_parts) == ({"pose": "left"}, ("tail",))


def test_an_evaluation_asks_for_what_it_compares_with(model, data, monkeypatch):
    monkeypatch.setattr(model, "autoencoders", dict)
    samples = evaluation.evaluate(model, data, where="pose=right").samples
    assert facing_left(samples["horse"]) < 0.1 and samples["person"]


@pytest.mark.parametrize(
    ("category", "where", "message"),
    [
        ("horse", "pos=left", "Did you mean 'pose'"),
        ("horse", {"pose": "up"}, "Choose from: left, right"),
        ("person", "pose=left", "do not state 'pose'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_the_choices(model, category, where, message):
    with pytest.raises(opal.OpalError, match=message):
        model.stream(category, where=where)


def test_networks_that_learn_no_attributes_refuse_them(data):
    with pytest.raises(opal.OpalError, match="learn no attributes"):
        opal.OpalNet(data.taxonomy, {"base": "tiny", "box_prior_depth": 0}).stream("horse", where="pose=left")
