"""Learn each category's norms from a sample of its whole training objects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from opal_keras.data.preparation.parents import learn_parents
from opal_keras.data.splitting import assign_splits
from opal_keras.flaws import measure
from opal_keras.layout import Layout
from opal_keras.norms import Norms, PartNorms
from opal_keras.taxonomy import Category, Taxonomy

if TYPE_CHECKING:
    from opal_keras.data.dataset import Dataset

SAMPLE = 64  # objects of a category that are painted and measured
ALL_SAMPLES = 768  # shared among the categories, where there are many
FEWEST = 8  # from fewer objects or instances than this, nothing is learned
RARE = 0.02  # the share of real instances that may lie past a limit, before its margin
MARGIN = 0.2
MOST_SOLID = 66  # a corner that another part cuts off is never a flaw
CRUMBS = 2  # the percentage of an object that annotators' loose specks make up


def learn_norms(data: "Dataset") -> Taxonomy:
    """The dataset's taxonomy with each category's `norms` and `parents`."""
    size = max(min(SAMPLE, ALL_SAMPLES // len(data.taxonomy)), FEWEST)
    is_whole = np.ones(len(data), bool)
    for stated, attribute in zip(data.table.attributes.T, data.taxonomy.attributes, strict=True):
        if "true" in attribute.values:
            is_whole &= stated != attribute.values.index("true")
    categories = []
    for index, category in enumerate(data.taxonomy):
        objects = np.flatnonzero((data.table.category == index) & (data.table.has_masks == category.has_masks))
        objects = _spread(_prefer(objects, is_whole[objects]), 2 * size)
        objects = _spread(_prefer(objects, assign_splits([data.aliases[i][0] for i in objects], seed=0) == 0), size)
        norms = _learn(category, layouts := [data[i] for i in objects.tolist()])
        parents = learn_parents(category, layouts) if category.has_masks and norms.solid == 100 else ()
        categories.append(replace(category, norms=norms, parents=parents))
    return replace(data.taxonomy, categories=tuple(categories))


def _prefer(objects: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return objects[wanted] if wanted.sum() >= FEWEST else objects


def _spread(objects: np.ndarray, most: int) -> np.ndarray:
    return objects if len(objects) <= most else objects[np.arange(most) * len(objects) // most]


def _learn(category: Category, layouts: Sequence[Layout]) -> Norms:
    holders = {part: category.parts[i] for part, i in zip(category.parts, category.holders, strict=True) if i >= 0}
    found = [measure(layout, [holders.get(name) for name in layout.names]) for layout in layouts]
    _, solid, *by_part = zip(*found, strict=True)
    one_piece = np.mean(np.equal(solid, 100)) > 1 / 2 or np.mean(np.greater_equal(solid, 100 - CRUMBS)) > 2 / 3
    names, columns = np.array([name for each in layouts for name in each.names]), list(map(np.concatenate, by_part))
    parts = []
    for name in category.parts:
        part_solid, attached, gap, reach = (column[names == name] for column in columns)
        limits = PartNorms(attached=bool(one_piece), holder=holders.get(name))
        if len(gap) >= FEWEST:
            limits = limits._replace(
                solid=min(_lower_limit(part_solid), MOST_SOLID),
                attached=bool(one_piece or attached.all()),
                gap=_upper_limit(gap.clip(0)),
                reach=max(_upper_limit(reach), limits.reach),
            )
        parts.append((name, limits))
    return Norms(100 if one_piece else _lower_limit(solid), tuple(parts))


def _lower_limit(percentages: Sequence[int] | np.ndarray) -> int:
    return int(np.quantile(percentages, RARE) * (1 - MARGIN))


def _upper_limit(distances: np.ndarray) -> float:
    return round(float(np.quantile(distances, 1 - RARE)) + MARGIN, 2)
