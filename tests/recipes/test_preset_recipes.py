"""The recipes that make and measure the preset, on drawn objects."""

import runpy
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

import opal_keras as opal
from tests import drawn, trained

pytestmark = pytest.mark.keras


def run(name, *arguments):
    main = runpy.run_path(str(Path(__file__).parents[2] / "recipes" / f"{name}.py"))["main"]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    drawn.write_label_maps(folder, count=90)
    return folder


def table(output):
    rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in output.splitlines() if line[:2] == "| ")
    return {name: cells for name, *cells in rows}


def test_train_preset_keeps_the_weights_and_changes_the_pace(folder, tmp_path):
    start = opal.OpalNet(drawn.dataset().taxonomy, {"base": "tiny", "refiner_channels": 0, "box_prior_depth": 0})
    start.save(tmp_path / "start.keras")
    run("train_preset", tmp_path / "start.keras", folder, "--minutes", 0.01, "--out", tmp_path / "more.keras")
    model = opal.load_model(tmp_path / "more.keras")
    assert (model.settings.masks_every, model.settings.box_width) == (2, start.settings.box_width)
    assert len(model.trained_on) == len(opal.load_dataset(folder).split()[0])


def test_added_parts_mostly_touch_the_object(folder):
    with mock.patch("opal_keras.models.load_model", return_value=trained.model()):
        rows = table(run("measure_add_parts", folder, "--split", "validation"))
    assert rows["real"][1:] == ["1.00", "100%"]
    assert int(rows["add_parts"][2][:-1]) > 50


def test_ablate_leaves_a_stage_out(folder):
    with mock.patch("opal_keras.models.load_model", return_value=trained.model()):
        rows = table(run("ablate", folder, "--only", "the whole model", "--only", "without all three"))
    assert rows["the whole model"] != rows["without all three"]
