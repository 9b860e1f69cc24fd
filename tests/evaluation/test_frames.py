from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opal_keras import Layout, Part
from opal_keras.evaluation.features import SHAPE_FEATURES, Features
from opal_keras.evaluation.frames import distances, frames, in_one_piece
from tests import drawn

FULL = np.full((64, 64), 255, "uint8")


@given(st.integers(1, 129), st.integers(1, 9), st.sampled_from([1, 5, 300]))
def test_distance_is_one_minus_same_part_over_any_part(parts, rows, columns):
    random = np.random.default_rng(parts)
    a, b = (random.integers(parts + 1, size=(n, 64, 64), dtype="uint8") for n in (rows, columns))
    a[:, :20], b[:, 10:30] = 0, 0
    same = ((a[:, None] == b) & (b > 0)).sum(axis=(2, 3))
    np.testing.assert_allclose(distances(a, b), 1 - same / ((a[:, None] > 0) | (b > 0)).sum(axis=(2, 3)), atol=1e-6)


def test_a_frame_is_cropped_to_pixels_and_keeps_the_aspect_ratio():
    mask = np.zeros((64, 64), "uint8")
    mask[8:24, 16:48] = 255
    expected = np.zeros((64, 64), "uint8")
    expected[16:48] = 1
    layout = Layout("thing", [Part("a", (-1, -1, 1, 1), mask)], ["a"])
    assert np.count_nonzero(frames([layout], ["a"])[0] != expected) <= 4  # scaling rounds the corners


def test_position_and_size_make_no_difference():
    horses = list(drawn.dataset().select("horse"))
    moved = [replace(h, parts=[replace(p, box=np.array(p.box) * 0.8 + 0.13) for p in h.parts]) for h in horses]
    assert np.diag(distances(*(frames(side, horses[0].labels) for side in (horses, moved)))).mean() < 0.06


def test_parts_are_matched_by_name_not_by_value():
    parts = [Part("Left Arm", (-1, -1, 0, 1), FULL), Part("wing", (0, -1, 1, 1), FULL)]
    (frame,) = frames([Layout("thing", parts, ["wing", "Left Arm"])], ["left_arm", "head"])
    assert (frame[32, 10], frame[32, 50]) == (1, 3)


def test_one_piece_allows_diagonal_contact_and_one_percent_of_specks():
    maps = np.zeros((3, 64, 64), "uint8")
    maps[:, :10, :10] = 1
    maps[0, 10:20, 10:20] = 2
    maps[1, 30, 30] = 1
    maps[2, 30, 30:32] = 1
    assert in_one_piece(maps).tolist() == [True, True, False]


def test_features_of_known_shapes():
    maps = np.zeros((2, 64, 64), "uint8")
    maps[:, :10, :30], maps[:, 10:20, :30] = 1, 2
    maps[1, 4:6, 4:6], maps[1, 50:52, 50:52] = 0, 1
    maps[1, 20, :30:2] = 2
    features = Features.of(maps, 3)
    plain, holed, comb = (
        dict(zip(SHAPE_FEATURES, features.shapes[index], strict=True)) for index in ((0, 1), (1, 1), (1, 2))
    )
    assert [plain[name] for name in ("area", "width", "height", "pieces", "holes")] == [300, 30, 10, 1, 0]
    assert [plain[name] for name in ("fill of its box", "fill of its hull", "flatness")] == pytest.approx([1, 1, 0.8])
    assert (holed["pieces"], holed["holes"]) == (2, 1)
    assert comb["corners per outline"] > 5 * plain["corners per outline"]
    assert comb["fine roughness"] > 2 * plain["fine roughness"]
    assert features.contacts[0, 0].tolist() == pytest.approx([50 / 80, 0, 30 / 80, 0])
    assert np.isnan(features.shapes[:, 3]).all()
