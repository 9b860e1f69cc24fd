import json
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests import drawn

pytestmark = pytest.mark.keras


@pytest.mark.slow
def test_the_comparison_resumes_and_keeps_its_terms_equal(tmp_path):
    main = runpy.run_path(str(Path(__file__).parents[2] / "recipes/compare.py"))["main"]
    maps, out = drawn.write_label_maps(tmp_path / "maps", count=100, categories=("horse",)), tmp_path / "out"

    def run(seconds):
        arguments = [str(maps), "--out", str(out), "--seconds", seconds, "--only", "bm-vae", "--split", "unseen"]
        return CliRunner().invoke(main, arguments, catch_exceptions=False).output

    assert "Training bm-vae" in run("0.2")
    result = json.loads((out / "comparison.json").read_text())["bm-vae"]
    assert result["autoencoders"]["BM-VAE"]["reconstruction_iou"].keys() == {"boxes", "masks"}
    rows = [line.split("|")[1].strip() for line in (out / "comparison.md").read_text().splitlines()[6:]]
    assert rows == ["real against real", "mean boxes and masks", "bm-vae"]
    assert (out / "bm-vae.png").exists()
    assert "Training" not in run("0.2")
    assert "other terms" in run("5")
