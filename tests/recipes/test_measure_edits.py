import runpy
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

import opal_keras
from tests import drawn

RECIPE = Path(__file__).parents[2] / "recipes" / "measure_edits.py"
HORSES = [horse for horse in drawn.dataset(6, categories=("horse",)) if "tail" in horse.names]


class Editor:
    """Stands in for a model: it gives back what it was given, through `spoil`."""

    def __init__(self, spoil):
        self.spoil = spoil

    def generate(self, category, count, seed):
        return [*HORSES, HORSES[0].move("head", -1, 0)]

    def redraw(self, layout, seed, keep=None):
        return self.spoil(layout)

    complete = redraw

    def remove_parts(self, layout, index):
        self.whole = layout
        return replace(layout, parts=layout.parts[:index] + layout.parts[index + 1 :])

    def add_parts(self, layout, parts, seed):
        return self.spoil(self.whole)


def cut_head(layout):
    (head,) = layout.select("head")
    mask = layout.parts[head].mask.copy()
    mask[16:24] = 0
    return replace(layout, parts=[replace(p, mask=mask) if i == head else p for i, p in enumerate(layout.parts)])


@pytest.mark.parametrize(
    ("spoil", "passed"),
    [
        (lambda layout: layout, [1, 1, 1, 1, 1, 1]),
        (lambda layout: layout.move("tail", 0.6, 0), [0, 0, 0, 0, 0, 1]),
        (lambda layout: layout.scale("tail", 0.3), [1, 1, 1, 1, 0, 1]),
        (cut_head, [0, 0, 0, 0, 0, 0]),
    ],
)
def test_each_fault_shows_in_its_columns(spoil, passed):
    with mock.patch.dict(vars(opal_keras), load_model=lambda _: Editor(spoil)):
        result = CliRunner().invoke(runpy.run_path(str(RECIPE))["main"], "--categories horse", catch_exceptions=False)
    cells = ["horse", str(len(HORSES)), *(f"{share:.0%}" for share in passed)]
    assert f"| {' | '.join(cells)} |" in result.stdout
