import numpy as np
import pytest

from opal_keras import Layout, Part
from opal_keras.evaluation import boxes
from opal_keras.evaluation.boxes import Boxes
from tests import drawn

LEFT, RIGHT, WHOLE = (-1, -1, 0, 1), (0, -1, 1, 1), (-1, -1, 1, 1)


def made(*parts):
    return Boxes.of(Layout("thing", [Part(*part) for part in parts], ["a", "b"]))


def test_layout_distance_by_hand():
    halves = made(("a", LEFT), ("b", RIGHT))
    others = [halves, made(("b", LEFT), ("a", RIGHT)), made(("a", WHOLE))]
    # Swapped: boxes that only touch have a GIoU of 0. Whole: each half has a GIoU of 1/2, and one has another name.
    assert boxes.layout_distances(halves, others) == pytest.approx([0, 1 / 4, 1 / 8 + 1 / 4])


def test_generalised_iou_falls_below_zero_for_distant_boxes():
    assert boxes.overlap(np.array([0, 0, 1, 1.0]), np.array([3, 0, 4, 1.0])) == pytest.approx((0, -0.5))


def test_both_transport_solvers_agree(monkeypatch):
    costs = [np.random.default_rng(0).random(shape) for shape in ((1, 4), (3, 5), (6, 4), (7, 7))]
    by_assignment = list(map(boxes.transport, costs))
    monkeypatch.setattr(boxes, "_MAX_ASSIGNMENT", 0)
    assert list(map(boxes.transport, costs)) == pytest.approx(by_assignment)


def test_maximum_iou_matches_boxes_and_objects_one_to_one():
    pair, single = made(("a", LEFT), ("a", RIGHT)), made(("b", WHOLE))
    assert boxes.maximum_iou([pair, single], [single, made(("a", RIGHT), ("a", LEFT))]).tolist() == [1, 1]
    assert boxes.maximum_iou([pair, single], [pair, pair]).tolist() == [1, 0]
    assert boxes.maximum_iou([pair], [made(("a", LEFT), ("b", RIGHT))]).tolist() == [0.5]


def test_boxes_are_fitted_to_the_frame_first():
    assert made(("a", (2, 2, 3, 2.5))).corners.tolist() == [[-1, -0.5, 1, 0.5]]


def test_mmd_is_unbiased_even_at_four_objects():
    horses = list(map(Boxes.of, drawn.dataset(count=100).select("horse")))
    random = np.random.default_rng(0)
    draws = [[[horses[i] for i in side] for side in random.choice(100, (2, 4), replace=False)] for _ in range(200)]
    values = [boxes.discrepancy(*draw).mean() for draw in draws]
    assert abs(np.mean(values)) < 3 * np.std(values) / np.sqrt(len(values)) < 0.04
