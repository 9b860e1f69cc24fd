import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opal_keras.painting import paint
from opal_keras.palette import PALETTE

_Y, _X = np.indices((64, 64)) + 0.5
FULL = np.full((64, 64), 255, "uint8")
DISC = (np.clip(32.5 - np.hypot(_X - 32, _Y - 32), 0, 1) * 255).astype("uint8")


@pytest.mark.parametrize("mask", [FULL, None], ids=["full", "no mask"])
def test_a_full_mask_fills_exactly_its_box(mask):
    expected = np.zeros((100, 100))
    expected[20:90, 10:40] = 1
    assert np.array_equal(paint([mask], [(10, 20, 40, 90)], 100), expected)


def test_a_mask_at_its_own_size_is_unchanged():
    mask = np.random.default_rng(0).choice(np.array([0, 255], "uint8"), (64, 64))
    assert np.array_equal(paint([mask], [(0, 0, 64, 64)], 64), mask // 255)


def test_an_enlarged_outline_is_smooth():
    radius = np.hypot(*(np.indices((1024, 1024)) + 0.5 - 512))
    wrong = paint([DISC], [(0, 0, 1024, 1024)], 1024) != (radius < 512)
    assert np.abs(radius[wrong] - 512).max() < 4  # the blocks of a nearest-neighbour enlargement are 16 wide


def test_later_parts_lie_on_top():
    left, right = (0, 0, 40, 64), (24, 0, 64, 64)
    assert paint([FULL, FULL], [left, right], 64)[32].tolist() == [1] * 24 + [2] * 40
    assert paint([FULL, FULL], [right, left], 64)[32].tolist() == [2] * 40 + [1] * 24


@given(st.floats(20, 100))
def test_parts_that_share_an_edge_leave_no_seam(edge):
    assert paint([FULL, FULL], [(0, 0, edge, 128), (edge, 0, 128, 128)], 128)[2:-2, 2:-2].all()


def test_a_hidden_part_comes_to_the_top():
    assert (paint([FULL, FULL], [(10, 10, 20, 20), (0, 0, 64, 64)], 64) == 1).sum() == 100


@given(st.lists(st.tuples(*[st.floats(0, 24)] * 2, *[st.floats(0.01, 8)] * 2, st.integers(0, 2)), min_size=1))
def test_no_part_vanishes(parts):
    boxes = [(x, y, x + width, y + height) for x, y, width, height, _ in parts]
    masks = [(FULL, DISC, FULL * 0)[kind] for *_, kind in parts]
    assert set(np.unique(paint(masks, boxes, 32))) == set(range(len(parts) + 1))


def test_parts_in_one_place_all_show():
    assert set(np.unique(paint([FULL] * 5, [(0, 0, 16, 16)] * 5, 16))) == {1, 2, 3, 4, 5}


def test_every_value_has_its_own_colour():
    assert len(np.unique(PALETTE, axis=0)) == 256
