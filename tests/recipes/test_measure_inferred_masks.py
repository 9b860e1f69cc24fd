import runpy
from pathlib import Path

from click.testing import CliRunner

from tests import drawn

RECIPE = Path(__file__).parents[2] / "recipes" / "measure_inferred_masks.py"


def test_masks_inferred_for_drawn_objects_are_near_the_true_ones(tmp_path):
    result = CliRunner().invoke(
        runpy.run_path(str(RECIPE))["main"], [str(drawn.write_label_maps(tmp_path, 6)), "--split", "all"]
    )
    _, name, objects, _, iou, _ = (cell.strip() for cell in result.output.splitlines()[-1].split("|"))
    assert (name, objects) == ("all", "12") and 0.85 < float(iou) < 1
