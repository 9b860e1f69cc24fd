import keras
import numpy as np
import pytest

from opal_keras import painting
from opal_keras.layers.maps import instance_maps

pytestmark = pytest.mark.keras
SIZE = 16


def test_a_batch_is_painted_as_the_host_paints_each_object():
    """Boxes on pixel edges leave no room for rounding. Many parts are hidden, and two are smaller than a pixel."""
    random = np.random.default_rng(0)
    corners = np.sort([random.choice(SIZE + 1, 2, replace=False) for _ in range(30 * 7 * 2)]).reshape(30, 7, 2, 2)
    boxes = corners.transpose(0, 1, 3, 2).reshape(30, 7, 4).astype("float32")
    boxes[:, 5:] = random.integers(SIZE, size=(30, 1, 1)) + np.float32([0.1, 0.2, 0.2, 0.35])
    masks = random.choice(np.uint8([100, 160, 255]), (30, 7, 1, 1)) * np.ones((64, 64), "uint8")
    boxes[::2, 4], masks[::2, 4] = (0, 0, SIZE, SIZE), 255
    present = random.random((30, 7)) < 0.8
    tensors = map(keras.ops.convert_to_tensor, (masks, 2 * boxes / SIZE - 1, present.astype("float32")))
    maps = np.array(instance_maps(*tensors, SIZE))
    for found, own_masks, own_boxes, own in zip(maps, masks, boxes, present, strict=True):
        expected = painting.paint(list(own_masks[own]), own_boxes[own].tolist(), SIZE)
        np.testing.assert_array_equal(found, np.append(0, np.flatnonzero(own) + 1)[expected])
