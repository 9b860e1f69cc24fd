"""The model that ships, and the package that carries it."""

import configparser
from pathlib import Path

import numpy as np
import pytest

import opal_keras as opal
from opal_keras.evaluation.frames import frames, in_one_piece
from opal_keras.saving.model_file import model_path

ROOT = Path(__file__).parents[1]


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {file.parent for pattern in ("*.py", "*.js") for file in (ROOT / "opal_keras").rglob(pattern)}
    found = {".".join(folder.relative_to(ROOT).parts) for folder in folders}
    assert set(setup["options"]["packages"].split()) == found | {"opal_keras.saved_models"}
    assert model_path().stat().st_size < 12e6


@pytest.mark.keras
@pytest.mark.optimised
def test_the_preset_draws_whole_objects_with_visible_parts():
    model = opal.OpalNet.from_preset()
    for category in model.taxonomy:
        for layout in model.generate(category.name, count=8):
            assert np.bincount(layout.instance_map(128).ravel(), minlength=len(layout.parts) + 1).min() > 0
    people = model.generate("person", count=100)
    assert in_one_piece(frames(people, people[0].labels)).mean() > 0.75
    for horse in model.generate("horse", "head,body,leg=4", count=16, temperature=0.8):
        assert horse.boxes[horse.select("leg"), 3].mean() > horse.boxes[horse.select("head"), 3]
