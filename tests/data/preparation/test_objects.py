import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from opal_keras import Dataset
from opal_keras.data import AnnotatedPart
from opal_keras.data.preparation.instances import separate
from tests import drawn
from tests.drawn import rectangle


def mean_part_iou(values, layout, names):
    """Against the map itself, centred in a square of its longer side."""
    x, y, width, height = cv2.boundingRect(values)
    side = max(width, height)
    doubled = values[y : y + height, x : x + width].repeat(2, 0).repeat(2, 1)
    expected = np.pad(doubled, [(side - height,), (side - width,)])
    found = np.array([0, *(names.index(label) + 1 for label in layout.labels)])[layout.label_map(2 * side)]
    pairs = [(expected == value, found == value) for value in np.unique(expected)[1:]]
    return np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])


@given(st.sampled_from(list(drawn.LABELS)), st.integers(0, 10**6), st.integers(64, 400), st.integers(64, 400))
def test_object_to_slots_to_label_map_gives_back_the_object(category, index, width, height):
    values = cv2.resize(drawn.label_map(category, index), (width, height), interpolation=cv2.INTER_NEAREST)
    (layout,) = Dataset.from_masks(category, [values], drawn.LABELS[category])
    assert mean_part_iou(values, layout, drawn.LABELS[category]) >= 0.9
    corners = layout.boxes.reshape(-1, 2)
    np.testing.assert_allclose(corners.min(0), -corners.max(0), atol=1e-6)
    assert abs(corners.max() - 1) < 1e-6


@given(arrays(bool, (24, 24)).filter(np.any))
def test_separating_instances_keeps_every_pixel_once(mask):
    count = np.zeros(mask.shape, int)
    for piece in separate(AnnotatedPart.crop("leg", mask, merged=True), [], reach=1):
        x0, y0, x1, y1 = piece.box
        count[y0:y1, x0:x1] += piece.mask
    assert np.array_equal(count, mask)


def test_specks_and_broken_off_ends_join_the_nearest_leg():
    left, right = rectangle(10, 30, 16, 50), rectangle(60, 30, 66, 50)
    speck, foot = rectangle(20, 40, 21, 41), rectangle(60, 51, 72, 60)
    masks = np.kron([rectangle(0, 0, 80, 30), left + right + speck + foot], np.ones((2, 2), "uint8"))
    masks[1, 100, 120:132] = 1  # leaves a gap of one pixel
    (layout,) = Dataset.from_masks("bird", [masks], ["body", "leg"])
    np.testing.assert_allclose(layout.boxes[1:] * 40 + (40, 30, 40, 30), [(10, 30, 21, 50), (60, 30, 72, 60)], 1e-6)


def test_two_tiny_eyes_in_a_head_are_two_instances():
    values = rectangle(0, 0, 80, 60)
    values[20, [30, 50]] = 2
    assert Dataset.from_masks("face", [values], ["head", "eye"])[0].names == ("head", "eye", "eye")


def test_parts_touch_across_a_hairline_but_not_across_a_gap_or_by_their_boxes():
    size = (200, 200)
    frame = rectangle(0, 0, 200, 200, size) - rectangle(20, 20, 200, 200, size)
    near, far = rectangle(22, 100, 60, 140, size), rectangle(100, 30, 120, 50, size)
    data = Dataset.from_masks("thing", [[frame, near, far]], ["frame", "near", "far"])
    assert data[0].names == ("frame", "near", "far")
    assert data.table.touches.tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_a_wire_does_not_fade_away():
    (layout,) = Dataset.from_masks("lamp", [np.eye(900, dtype="uint8")], ["cord"])
    assert (layout.label_map(128).diagonal() == 1).mean() > 0.9
