"""The manual's examples run, and its links lead somewhere."""

import re
from functools import cache
from pathlib import Path

import keras
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from opal_keras import Layout, OpalNet
from opal_keras.cli import main
from opal_keras.models import loading
from tests import drawn

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("saved_models/*.md")]
TUTORIAL = ROOT / "docs/tutorial.md"

load_once = cache(loading.load_model)  # so that the preset's graphs compile once


def examples(page):
    return re.findall(
        r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.keras
@pytest.mark.parametrize("page", sorted(set(filter(examples, PAGES)) - {TUTORIAL}), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    drawn.write_label_maps(tmp_path / "label-maps")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("opal_keras.models.loading.load_model", load_once)
    exec(compile("\n".join(examples(page)), str(page), "exec"), {})


@pytest.mark.keras
@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="it ends in a SavedModel")
def test_the_tutorial_runs(tmp_path, monkeypatch):
    """With a small model in the place of the preset, and for a moment in the place of ten minutes."""
    drawn.write_label_maps(tmp_path / "label-maps", count=8)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("opal_keras.training.plan._MIN_VALIDATED", 1)
    OpalNet(drawn.dataset().taxonomy, {"base": "tiny", "box_prior_depth": 0, "denoiser_channels": 0}).save(
        "start.keras"
    )
    text = TUTORIAL.read_text("utf-8").replace("--from preset --minutes 10", "--from start.keras --minutes 0.001")
    for command in re.findall(r"^opal (.*)", text, re.MULTILINE):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    exec("\n".join(examples(TUTORIAL)), {})
    served, first = (np.array(Image.open(path)) for path in ("horse.png", "horses/horse/0000.png"))
    assert (served == first).mean() > 0.99 and len(list(Path("scenes/parts").iterdir())) == 20
    assert "tail" in Layout.load("edited/horse/0000.json").names


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_named_files_exist(page):
    text = page.read_text("utf-8")
    links = [page.parent / link for link in re.findall(r"\]\((?!https?:)([^)#\s]+)", text)]
    named = [ROOT / path for path in re.findall(r"\b((?:recipes|benchmarks)/\w+\.py)", text)]
    assert [str(path) for path in links + named if not path.exists()] == []
