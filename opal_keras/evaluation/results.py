"""What a comparison finds: values for each object, summed up into rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from opal_keras.evaluation import detection
from opal_keras.evaluation.boxes import MMD_DEPENDENCE
from opal_keras.evaluation.detection import Tell
from opal_keras.evaluation.estimates import Estimate, mean, ratio_of_medians, share
from opal_keras.evaluation.neighbours import COVERAGE_DEPENDENCE, DENSITY_DEPENDENCE

MIN_OBJECTS = 20
TOO_FEW = "too few"
POOLED = "small categories"
OVERALL = "all categories"

# For each measure: its heading, the per-object values that it needs, and how it sums them up.
_MEASURES: dict[str, tuple[str, tuple[str, ...], Callable[..., Estimate | None]]] = {
    "detection": ("detection", ("wins", "residuals", "group_residuals"), detection.summarize),
    "density": ("density", ("density_by_real", "density_by_sample"), partial(mean, dependence=DENSITY_DEPENDENCE)),
    "coverage": ("coverage", ("covered",), partial(share, dependence=COVERAGE_DEPENDENCE)),
    "one_piece": ("one piece", ("whole",), share),
    "real_one_piece": ("real: one piece", ("real_whole",), share),
    "novelty": ("novelty", ("to_training", "real_to_training"), ratio_of_medians),
    "part_fidelity": ("part fidelity", ("faithful",), share),
    "recognized": ("recognized", ("recognized",), share),
    "real_recognized": ("real: recognized", ("real_recognized",), share),
    "maximum_iou": ("maximum IoU", ("matched_iou",), mean),
    "layout_mmd": ("layout MMD", ("mmd_terms",), partial(mean, dependence=MMD_DEPENDENCE)),
}
HEADINGS = {name: heading for name, (heading, _, _) in _MEASURES.items()}


@dataclass(frozen=True)
class Row:
    """The measures of one category, or of several pooled. `row["detection"]` is an `Estimate`.

    Args:
        categories: The categories in it.
        count: The number of real objects, and of samples.
        measures: By name. Empty below 20 objects; a measure that the data does not allow is left out.
        tells: The features that the detector used, most used first.
    """

    categories: tuple[str, ...]
    count: int
    measures: dict[str, Estimate]
    tells: Sequence[Tell] = ()

    @classmethod
    def of(cls, values: Mapping[str, Mapping[str, np.ndarray]], count: int, tells: Sequence[Tell] = ()) -> "Row":
        """Sum up each category's per-object values."""
        measures = {}
        for name, (_, needs, summarize) in _MEASURES.items():
            having = [own for own in values.values() if all(need in own for need in needs)]
            if count >= MIN_OBJECTS and sum(len(own[needs[0]]) for own in having) >= MIN_OBJECTS:
                measures[name] = summarize(*(np.concatenate([own[need] for own in having]) for need in needs))
        found = {name: estimate for name, estimate in measures.items() if estimate is not None}
        return cls(tuple(values), count, found, tells if found else ())

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Row":
        """A row of `Comparison.to_dict`."""
        measures = {name: Estimate(**estimate) for name, estimate in data["measures"].items()}
        return cls(tuple(data["categories"]), data["count"], measures, [Tell(**tell) for tell in data["tells"]])

    def __getitem__(self, measure: str) -> Estimate:
        return self.measures[measure]

    def cell(self, measure: str) -> str:
        """A measure as tables show it."""
        if measure in self.measures:
            return format(self[measure], ".3f" if measure in ("maximum_iou", "layout_mmd") else ".2f")
        return TOO_FEW if self.count < MIN_OBJECTS else "-"


@dataclass(frozen=True)
class Comparison:
    """Samples against real objects. Index it by a category, `"small categories"` or `"all categories"`; print it.

    Args:
        rows: By name.
        part_areas: For each category and part, under `"real"` and `"generated"`: the share of objects that show it,
            and the 5th, 50th and 95th percentiles of its share of their pixels.
    """

    rows: dict[str, Row]
    part_areas: dict[str, dict[str, dict[str, dict[str, float]]]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Row:
        return self.rows[name]

    @property
    def too_few(self) -> str:
        """A sentence that names the rows without measures, or nothing."""
        few = ", ".join(f"{name} ({row.count})" for name, row in self.rows.items() if not row.measures)
        return few and f"With under {MIN_OBJECTS} objects on a side, {TOO_FEW} to score alone: {few}."

    def __str__(self) -> str:
        scored = [([name], row) for name, row in self.rows.items() if row.measures]
        return f"{markdown_table(['category'], scored) if scored else ''}\n{self.too_few}".strip()

    def explain(self, count: int = 8) -> str:
        """The features that give the samples away, for each detector."""
        return "\n".join(
            f"{name}: {tell.feature} (importance {tell.importance:.3f}, higher in samples {tell.higher:.0%})"
            for name, row in self.rows.items()
            for tell in row.tells[:count]
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        rows = {name: {**asdict(row), "too_few": row.count < MIN_OBJECTS} for name, row in self.rows.items()}
        return {"rows": rows, "part_areas": self.part_areas}


def measures_in(rows: Iterable[Row]) -> list[str]:
    """The measures that any of the rows has, in the order of tables."""
    found = {name for row in rows for name in row.measures}
    return [name for name in HEADINGS if name in found]


def markdown_table(
    headings: Sequence[str], rows: Sequence[tuple[Sequence[str], Row]], measures: Sequence[str] | None = None
) -> str:
    """A table of measures. Each row starts with its own cells, which `headings` name."""
    measures = measures or measures_in(row for _, row in rows)
    lines = [[*headings, "n", *(HEADINGS[name] for name in measures)]]
    return markdown(lines + [[*start, str(row.count), *map(row.cell, measures)] for start, row in rows])


def markdown(lines: Sequence[Sequence[str]]) -> str:
    """Headings, then rows of cells, as a table that also reads well as plain text."""
    lines = [[cell.replace("|", r"\|") for cell in line] for line in lines]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
