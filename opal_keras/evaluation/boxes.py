"""Measures on boxes alone: maximum IoU, and the MMD on optimal-transport layout distance (LTSim)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from opal_keras.data.preparation.objects import normalise
from opal_keras.layout import Layout
from opal_keras.taxonomy import name_key

MIN_OBJECTS, MAX_OBJECTS = 3, 300  # of each category: maximum IoU compares all pairs
PARTNERS = 10  # the MMD pairs each object with this many on either side of it
MMD_DEPENDENCE = 4.0  # a pair's term counts at both its ends, so a U-statistic varies four times as much as a mean

_MAX_ASSIGNMENT = 200  # past this side, linear programming is the quicker solver


class Boxes(NamedTuple):
    """One object's part names `[m]` and boxes `[m, 4]`, centred and spanning [-1, 1] on its longer side."""

    names: np.ndarray
    corners: np.ndarray

    @classmethod
    def of(cls, layout: Layout) -> "Boxes":
        """Fit a layout's boxes to the frame that real objects have."""
        return cls(np.array([name_key(name) for name in layout.names]), normalise(layout.boxes)[0].astype(float))


def overlap(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The IoU and the generalised IoU of `[..., 4]` boxes, broadcast against each other."""
    inner, outer = np.minimum(first, second), np.maximum(first, second)
    common = np.maximum(inner[..., 2:] - outer[..., :2], 0).prod(axis=-1)
    union = sum((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (first, second)) - common
    hull = (outer[..., 2:] - inner[..., :2]).prod(axis=-1)
    return common / union, common / union + union / hull - 1


def maximum_iou(real: Sequence[Boxes], generated: Sequence[Boxes]) -> np.ndarray:
    """`[n]`: the similarity of each pair, once samples are matched one to one with real objects to maximise it.

    Two objects' similarity is the IoU of their same-named boxes under the best matching, summed, over the larger
    number of boxes: a box without a partner counts as zero.
    """
    names, corners, spans = _stacked(generated)
    similarity = np.empty((len(real), len(generated)))
    for i, one in enumerate(real):
        ious = overlap(one.corners[:, None], corners)[0] * (one.names[:, None] == names)
        for j, span in enumerate(spans):
            block = ious[:, span]
            similarity[i, j] = block[optimize.linear_sum_assignment(block, maximize=True)].sum() / max(block.shape)
    return similarity[optimize.linear_sum_assignment(similarity, maximize=True)]


def layout_distances(one: Boxes, others: Sequence[Boxes]) -> list[float]:
    """The cost of the cheapest transport between two objects' boxes, each object's mass spread evenly over them.

    Moving a box costs (1 - (1 + GIoU) / 2) / 2 + [names differ] / 2.
    """
    names, corners, spans = _stacked(others)
    costs = (1 - overlap(one.corners[:, None], corners)[1]) / 4 + (one.names[:, None] != names) / 2
    return [transport(costs[:, span]) for span in spans]


def transport(costs: np.ndarray) -> float:
    """The exact earth mover's distance between uniform masses on the rows and on the columns of `costs`."""
    rows, columns = costs.shape
    side = math.lcm(rows, columns)
    if side <= _MAX_ASSIGNMENT:
        # Cut into equal grains, the masses move whole, and transport is an assignment.
        grains = costs.repeat(side // rows, axis=0).repeat(side // columns, axis=1)
        return float(grains[optimize.linear_sum_assignment(grains)].sum() / side)
    cells = np.arange(costs.size)
    ends = np.r_[cells // columns, rows + cells % columns], np.tile(cells, 2)
    masses = np.r_[np.full(rows, 1 / rows), np.full(columns, 1 / columns)]
    sums = sparse.coo_matrix((np.ones(2 * costs.size), ends))
    return float(optimize.linprog(costs.ravel(), A_eq=sums, b_eq=masses).fun)


def discrepancy(real: Sequence[Boxes], generated: Sequence[Boxes]) -> np.ndarray:
    """`[n]` terms, one for each real object and its sample, whose mean is an unbiased estimate of the squared MMD.

    The kernel is exp(-distance / s), where s is the median distance between real objects. The estimate is the
    U-statistic over each object's neighbours in the list, so its cost is linear in n; both lists must be shuffled.
    """
    count = len(real)
    partners = (np.arange(count)[:, None] + np.arange(1, min(PARTNERS, count // 2) + 1)) % count
    within_real, within_generated, across, back = (
        np.array([layout_distances(first[i], [second[j] for j in partners[i]]) for i in range(count)])
        for first, second in ((real, real), (generated, generated), (real, generated), (generated, real))
    )
    scale = max(float(np.median(within_real)), 1e-3)
    terms = sum(np.exp(-d / scale) for d in (within_real, within_generated))
    terms = terms - sum(np.exp(-d / scale) for d in (across, back))
    # Each term belongs to both ends of its pair.
    return (np.sum(terms, axis=1) + np.bincount(partners.ravel(), np.ravel(terms))) / (2 * partners.shape[1])


def _stacked(objects: Sequence[Boxes]) -> tuple[np.ndarray, np.ndarray, list[slice]]:
    ends = np.cumsum([0, *(len(one.names) for one in objects)]).tolist()
    names, corners = (np.concatenate(column) for column in zip(*objects, strict=True))
    return names, corners, list(map(slice, ends, ends[1:]))
