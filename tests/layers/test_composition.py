import numpy as np
import pytest
from keras import ops

from opal_keras.layers import composition
from opal_keras.ops import geometry
from opal_keras.ops.packing import ROW_BUDGET, Packing, Rows, every_nth_group
from tests import drawn
from tests.gradients import gradient
from tests.slotted import by_slot

pytestmark = pytest.mark.keras
PRESENT = np.array([[1, 0, 1], [0, 1, 0], [1, 1, 1], [0, 0, 0]], "float32")


def test_packing_lists_the_present_slots_of_each_group_in_order():
    packing, values = Packing(PRESENT, Rows(2, group=2)), np.arange(1, 13, dtype="float32").reshape(4, 3)
    np.testing.assert_array_equal(packing.pack(values) * packing.valid, [1, 3, 5, 0, 7, 8, 9, 0])
    np.testing.assert_array_equal(packing.unpack(packing.pack(values)), values * PRESENT)
    np.testing.assert_array_equal(packing.together[0], [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]])


@pytest.mark.parametrize(("n", "groups"), [(1, [0, 1, 2, 3, 4]), (2, [0, 2, 4]), (3, [0, 3]), (4096, [0])])
def test_a_smaller_batch_is_whole_groups_from_the_first_on(n, groups):
    x = np.arange(80, dtype="uint8").reshape(40, 2)
    taken = every_nth_group({ROW_BUDGET: ops.convert_to_tensor(x)}, n)[ROW_BUDGET]
    np.testing.assert_array_equal(taken, np.concatenate([x[8 * group : 8 * group + 8] for group in groups]))


def test_rows_meet_only_their_own_objects_canvas():
    packing, ones = Packing(PRESENT, Rows(2, group=2)), ops.ones((8, 1))
    canvases = packing.collect(ones, packing.pack(np.arange(1, 13, dtype="float32").reshape(4, 3, 1)))
    np.testing.assert_array_equal(np.ravel(canvases), [4, 5, 24, 0])
    np.testing.assert_array_equal(np.ravel(packing.look_up(ones, canvases)), [4, 4, 5, 0, 24, 24, 24, 0])


def slotted(layout):
    arrays = by_slot(layout)
    return arrays["present"][0].nonzero()[0], (
        arrays["masks"].astype("float32") / 255,
        arrays["boxes"],
        arrays["present"],
    )


def test_hard_labels_are_the_painted_map():
    horse = drawn.dataset()[0]
    _, (masks, boxes, present) = slotted(horse)
    packing = Packing(present, Rows(present.shape[1]))
    coverage = ops.reshape(composition.place(packing.pack(masks), packing.pack(boxes), 64), (-1, 4096))
    labels = np.asarray(composition.hard_labels(composition.visible(coverage, packing), packing))
    assert (np.arange(1, len(labels) + 1) @ labels != horse.instance_map(64).ravel()).mean() < 0.002


def test_touching_finds_the_joints():
    horse = drawn.dataset()[0]
    slots, tensors = slotted(horse)
    touches = np.asarray(composition.touching(*tensors))[0][np.ix_(slots, slots)]
    is_body = np.array(horse.names) == "body"
    np.testing.assert_array_equal(touches, is_body[:, None] ^ is_body)


def test_crop_reads_the_canvas_under_the_box():
    ramp = np.tile((np.arange(64, dtype="float32") + 0.5) / 32 - 1, (1, 64, 1))
    cropped = composition.crop(ramp, np.array([[-0.5, 0.0, 0.3, 0.5]], "float32"), 4)
    np.testing.assert_allclose(cropped[0], np.tile([-0.4, -0.2, 0.0, 0.2], (4, 1)), atol=1e-5)


def test_placing_passes_gradients_to_the_box():
    slope = gradient(
        lambda box: ops.sum(composition.place(ops.ones((1, 8, 8)), box, 64)),
        np.array([[-0.5, -0.5, 0.5, 0.5]], "float32"),
    )
    np.testing.assert_allclose(slope[0], [-1024, -1024, 1024, 1024], rtol=0.05)


def test_boxes_never_cross_and_never_vanish():
    boxes = np.asarray(geometry.widen(geometry.from_outputs(np.array([[0.999, 0, -50, 0.1]], "float32"))))
    assert boxes[0, 2] - boxes[0, 0] == pytest.approx(geometry.MIN_SIDE, abs=1e-6)
    assert np.abs(boxes).max() <= 1
