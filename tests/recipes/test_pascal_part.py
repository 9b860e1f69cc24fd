import json
import runpy
import sys
from pathlib import Path

import pytest

from opal_keras.saving.model_file import read_taxonomy
from tests import drawn

pytestmark = pytest.mark.keras

RECIPE = str(Path(__file__).parents[2] / "recipes" / "pascal_part.py")


@pytest.mark.slow
def test_the_recipe_trains_samples_and_reports(tmp_path, monkeypatch):
    data, out = drawn.write_pascal_part(tmp_path / "Annotations_Part", count=20), tmp_path / "out"
    monkeypatch.setattr(sys, "argv", [RECIPE, str(data), "--out", str(out), "--epochs", "1"])
    found = runpy.run_path(RECIPE, run_name="__main__")
    assert found["model"].settings.box_latent == 128 and len(found["model"].trained_on) == len(found["train"])
    assert read_taxonomy(out / "model.keras")["person"].mirror_pairs == (("luarm", "ruarm"), ("luleg", "ruleg"))
    assert (out / "samples.png").exists() and json.loads(next(out.glob("*.json")).read_text())
    with pytest.raises(SystemExit):
        runpy.run_path(RECIPE, run_name="__main__")
