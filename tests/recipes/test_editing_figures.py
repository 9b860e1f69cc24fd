import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from opal_keras.rendering import preview
from tests import drawn
from tests.untrained import model

pytestmark = pytest.mark.keras

RECIPE = Path(__file__).parents[2] / "recipes" / "editing_figures.py"


@pytest.mark.slow
def test_the_figures_show_each_object_before_and_after(tmp_path, monkeypatch):
    loaded = model()
    monkeypatch.setattr("opal_keras.models.load_model", lambda _: loaded)
    data = drawn.write_label_maps(tmp_path / "data")
    monkeypatch.setattr("sys.argv", [RECIPE.name, "--out", str(tmp_path), "--data", str(data)])
    runpy.run_path(str(RECIPE), run_name="__main__")

    def first_column(name, rows):
        return [np.array(Image.open(tmp_path / name))[52 + 176 * row :][:160, 110:270] for row in range(rows)]

    generated, _, redrawn = first_column("caricatures.png", 3)
    assert np.array_equal(generated, preview(model().generate("horse")[0], 160))
    assert not np.array_equal(generated, redrawn)
    assert not np.array_equal(*first_column("added_parts.png", 2))
    with pytest.raises(SystemExit):
        runpy.run_path(str(RECIPE), run_name="__main__")
