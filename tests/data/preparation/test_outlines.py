import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opal_keras import load_dataset
from opal_keras.data import AnnotatedPart
from opal_keras.data.preparation.outlines import infer_masks
from opal_keras.data.summary import describe, summarise_dataset
from tests import drawn
from tests.data.readers.test_coco import part, runs, write
from tests.drawn import rectangle


def inferred(silhouette, boxes, category="thing"):
    """Each part's name and its mask over the whole image."""
    found = []
    for piece in infer_masks(AnnotatedPart.crop(category, silhouette), [AnnotatedPart(*box) for box in boxes]):
        x0, y0, x1, y1 = piece.box
        found.append((piece.name, np.zeros(silhouette.shape, bool)))
        found[-1][1][y0:y1, x0:x1] = piece.mask
    return found


CORNER, SIDE = st.floats(-30, 140), st.floats(0.2, 90)


@given(st.lists(st.tuples(st.sampled_from(["body", "leg", "eye"]), CORNER, CORNER, SIDE, SIDE), min_size=1, max_size=6))
def test_any_boxes_each_get_a_mask_and_together_fill_the_outline(boxes):
    silhouette = drawn.label_map("horse") > 0
    found = inferred(silhouette, [(name, (x, y, x + width, y + height)) for name, x, y, width, height in boxes])
    assert [name for name, _ in found[: len(boxes)]] == [box[0] for box in boxes]
    assert [name for name, _ in found[len(boxes) :]] in ([], ["body"])
    np.testing.assert_array_equal(np.any([mask for _, mask in found], 0), silhouette)


def test_a_head_stays_whole_under_its_eye():
    boxes = [("body", (30, 10, 80, 50)), ("head", (0, 10, 30, 50)), ("eye", (10, 20, 16, 26))]
    masks = dict(inferred(rectangle(0, 10, 80, 50), boxes))
    assert masks["eye"][21:25, 11:15].all() and masks["head"][10:50, :28].all()


@pytest.mark.parametrize(("category", "end", "body"), [("cart", 60, True), ("cart", 75, False), ("bicycle", 75, True)])
def test_what_the_boxes_leave_is_a_body(category, end, body):
    masks = dict(inferred(rectangle(0, 0, 80, 20), [("wheel", (0, 0, end, 20))], category))
    assert masks["body" if body else "wheel"][:20, 78:].all() and ("body" in masks) == body


def test_a_file_gives_masks_to_the_objects_with_an_outline(tmp_path):
    annotations = [
        part(0, runs(rectangle(0, 0, 40, 20) | rectangle(10, 20, 14, 40)), obj_ann_id=0),
        part(1, None, bbox=[0, 0, 40, 20], obj_ann_id=0),
        part(2, None, bbox=[5, 20, 15, 25], obj_ann_id=0),
        part(0, None, bbox=[50, 0, 20, 20], obj_ann_id=3),
        part(1, None, bbox=[50, 0, 20, 20], obj_ann_id=3),
    ]
    file = write(tmp_path, ["stool", "stool:body", "stool:leg"], annotations)
    for data in (load_dataset(file), load_dataset(file)):  # the second comes from the cache
        assert [stool.has_masks for stool in data] == [True, False]
        np.testing.assert_allclose(data[0].boxes * 20 + 20, [(0, 0, 40, 20), (10, 20, 14, 40)], atol=1.01)
        assert "stool: 2 objects, 1 with masks inferred" in describe(summarise_dataset(data))


def test_a_border_follows_the_narrows_rather_than_the_boxes():
    y, x = np.mgrid[:70, :110]
    large, small = np.hypot(x - 34, y - 35) < 32, np.hypot(x - 80, y - 35) < 18
    masks = dict(inferred(large | small, [("body", (3, 4, 67, 67)), ("head", (50, 18, 98, 53))]))
    assert masks["head"][small & ~large].mean() > 0.98
    assert masks["head"][large & ~small].sum() < 0.75 * (large & ~small)[18:53, 50:].sum()
