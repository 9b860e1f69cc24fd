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


@pytest.mark.slow
def test_the_preset_takes_each_stage_from_its_own_run_and_no_stale_one(folder, tmp_path):
    runs = []

    def train(model, objects, validation, out, **options):
        model.set_weights([np.full_like(weight, 2 if model.draws_masks else 1) for weight in model.get_weights()])
        model.trained_on = frozenset(map(opal.data.source_id, objects.sources))
        model.save(out)
        runs.append(model.draws_masks)

    with mock.patch("opal_keras.training.train", train):
        for minutes in (1, 1, 2):
            run("train_preset", folder, "--config", "tiny", "--masks-minutes", minutes, "--out", tmp_path / "a.keras")
            preset = opal.load_model(tmp_path / "a.keras")
            (tmp_path / "a.keras").unlink()
    assert runs == [False, True, True]
    assert [{float(w.mean()) for w in stage.get_weights()} for stage in preset.stages()] == [{1}, {2}, {2}]
    assert preset.trained_on == set(map(opal.data.source_id, opal.load_dataset(folder).split()[0].sources))
    assert preset.default_parts == ("body", "torso", "head", "leg")


def test_added_parts_mostly_touch_the_object(folder):
    with mock.patch("opal_keras.models.load_model", return_value=trained.model()):
        rows = table(run("measure_add_parts", folder, "--split", "validation"))
    assert rows["real"][1:] == ["1.00", "100%"]
    assert int(rows["add_parts"][2][:-1]) > 50


def test_segment_is_scored_beside_the_nearest_silhouette(folder):
    with mock.patch("opal_keras.models.load_model", return_value=trained.model()):
        _, ours, nearest = table(run("measure_segment", folder, "--categories", "person"))["person"]
    assert 50 < float(ours[:-1]) < 100 and 80 < float(nearest[:-1]) < 100
