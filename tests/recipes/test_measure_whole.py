import runpy
from dataclasses import replace
from pathlib import Path

from click.testing import CliRunner

import opal_keras
from opal_keras.data import source_id
from tests import drawn

RECIPE = Path(__file__).parents[2] / "recipes" / "measure_whole.py"


class Scatterer:
    """Draws unseen objects. In first draws, the head is adrift."""

    trained_on = frozenset(map(source_id, drawn.dataset(count=10).sources))

    def generate(self, category, parts=None, count=1, seed=0, intact=True):
        layouts = list(drawn.dataset(count=20, seed=1).select(category)[:count])
        return layouts if intact else list(map(adrift, layouts))


def adrift(layout):
    parts = [replace(part, box=(-1.4, -1.4, -1, -1)) if part.name == "head" else part for part in layout.parts]
    return replace(layout, parts=tuple(parts))


def test_broken_first_draws_show_in_both_tables(tmp_path, monkeypatch):
    monkeypatch.setitem(vars(opal_keras), "load_model", lambda _: Scatterer())
    options = "--categories horse,person --request horse:head,body --outlines horse,person --split unseen --count 8"
    data = str(drawn.write_label_maps(tmp_path, 30))
    result = CliRunner().invoke(runpy.run_path(str(RECIPE))["main"], [data, *options.split()], catch_exceptions=False)
    lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in result.output.splitlines() if line)
    rows = {name: cells for name, *cells in lines}
    assert rows["mean"] == rows["horse:head,body"] == ["100.0%", "100.0%", "0.0%", "0.0%"]
    assert rows["intact"][0] == "40"
    assert float(rows["intact"][1].split()[0]) < 0.7 < 0.95 < float(rows["first draws"][1].split()[0])
