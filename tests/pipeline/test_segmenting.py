import numpy as np
import pytest
from PIL import Image

import opal_keras as opal
from tests import drawn, trained
from tests.models.test_training import SMALL_PAPER

pytestmark = pytest.mark.keras


def test_the_outline_stays_exactly_wherever_it_lies_and_the_parts_are_learned():
    truth = np.pad(drawn.label_map("person", seed=1).repeat(3, 0).repeat(3, 1), ((5, 90), (200, 0)))
    layout = trained.model().segment(truth > 0, "person")
    labels = layout.label_map()
    assert np.array_equal(labels > 0, truth > 0) and layout.labels == drawn.LABELS["person"]
    commonest = np.bincount(truth[truth > 0]).max() / np.count_nonzero(truth)
    assert (labels == truth)[truth > 0].mean() > commonest + 0.15


def test_a_mask_may_come_in_any_usual_form(tmp_path):
    mask = drawn.label_map("horse") > 0
    Image.fromarray(np.dstack([np.zeros((*mask.shape, 3), "uint8"), mask * np.uint8(255)])).save(tmp_path / "cut.png")
    forms = mask * 255, mask[..., None] * 0.9, Image.fromarray(mask), mask.tolist(), tmp_path / "cut.png"
    assert {trained.model().segment(form, "horse") for form in forms} == {trained.model().segment(mask, "horse")}


def test_alternatives_follow_the_likeliest_and_depend_on_seed_and_number_alone():
    mask = drawn.label_map("horse") > 0
    many, few, other = (trained.model().segment(mask, "horse", n, seed) for n, seed in ((11, 0), (3, 0), (3, 1)))
    assert few == many[:3] and len(set(many)) == 11
    assert other[0] == few[0] == trained.model().segment(mask, "horse") and other[1] != few[1]
    assert all(np.array_equal(each.label_map() > 0, mask) for each in many)


@pytest.mark.parametrize("mask", [np.eye(1, 900, 400), np.eye(40), np.pad(np.ones((1, 300)), 1)])
def test_a_speck_or_a_line_is_labelled_too(mask):
    assert np.array_equal(trained.model().segment(mask, "horse").label_map() > 0, mask > 0)


@pytest.mark.parametrize(
    ("mask", "category", "message"),
    [
        (np.zeros((9, 9)), "horse", "is empty"),
        (drawn.label_map("horse"), "horse", "one value for its object"),
        (drawn.label_map("horse") == 0, "horse", "invert it"),
        (np.ones((9, 9, 3)), "horse", r"shape \(9, 9, 3\)"),
        (np.eye(9), "hors", "Did you mean 'horse'"),
    ],
)
def test_a_bad_mask_is_explained(mask, category, message):
    with pytest.raises(opal.OpalError, match=message):
        trained.model().segment(mask, category)


def test_a_model_without_the_denoiser_says_so():
    with pytest.raises(opal.OpalError, match="cannot segment a horse"):
        opal.OpalNet(drawn.dataset().taxonomy, SMALL_PAPER).segment(np.eye(9), "horse")
