"""The recipes that make and measure the preset, on drawn objects."""

import runpy
from pathlib import Path
from unittest import mock

import numpy as np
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


def test_train_preset_averages_an_adversarial_run_with_its_start(folder, tmp_path):
    start = opal.OpalNet(drawn.dataset().taxonomy, {"base": "tiny", "mask_prior_depth": 0, "box_prior_depth": 0})
    start.save(tmp_path / "start.keras")
    options = "--only", "drawn-boxes", "--minutes", 0.01, "--batch-size", 8, "--out", tmp_path / "mean.keras"
    run("train_preset", tmp_path / "start.keras", folder, *options)
    (kept,) = tmp_path.glob("mean.drawn-boxes-*.keras")
    model, sharpened = opal.load_model(tmp_path / "mean.keras"), opal.load_model(kept)
    assert model.settings == start.settings and sharpened.canvas.judges and not model.canvas.judges
    before, after, mean = (each.canvas.refiner.out.get_weights()[0] for each in (start, sharpened, model))
    assert not np.allclose(before, after, atol=1e-4)
    np.testing.assert_allclose(mean, (before + after) / 2, rtol=1e-3, atol=1e-6)
    assert len(model.trained_on) == len(opal.load_dataset(folder).split()[0])

    with mock.patch("opal_keras.training.train", side_effect=InterruptedError):
        run("train_preset", tmp_path / "start.keras", folder, *options)
        with pytest.raises(InterruptedError):  # a run from another start is not taken for this one's
            run("train_preset", tmp_path / "mean.keras", folder, *options)


def test_added_parts_mostly_touch_the_object(folder):
    with mock.patch("opal_keras.models.load_model", return_value=trained.model()):
        rows = table(run("measure_add_parts", folder, "--split", "validation"))
    assert rows["real"][1:] == ["1.00", "100%"]
    assert int(rows["add_parts"][2][:-1]) > 50


def test_ablate_leaves_a_stage_out(folder):
    with mock.patch("opal_keras.models.load_model", return_value=trained.model()):
        rows = table(run("ablate", folder, "--only", "the whole model", "--only", "without all three"))
    assert rows["the whole model"] != rows["without all three"]
