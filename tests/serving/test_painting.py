import keras
import numpy as np
import pytest

from opal_keras import Layout, Part
from tests import drawn

pytestmark = [
    pytest.mark.keras,
    pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="a TensorFlow graph"),
]


def painted(layouts, size):
    from opal_keras.serving.painting import label_maps

    places = np.array([(i, j) for i, layout in enumerate(layouts) for j in range(len(layout.parts))], "int32")
    boxes, values = np.zeros((len(layouts), 8, 4), "float32"), np.zeros((len(layouts), 8), "int32")
    boxes[tuple(places.T)] = [part.box for layout in layouts for part in layout.parts]
    values[tuple(places.T)] = [value for layout in layouts for value in layout.values]
    masks = np.array([part.mask for layout in layouts for part in layout.parts])
    return label_maps(*map(keras.ops.convert_to_tensor, (masks, places, boxes, values)), size).numpy()


@pytest.mark.parametrize("size", [16, 100, 256])
def test_the_graph_paints_as_the_host_does(size):
    layouts = list(drawn.dataset()[::4])
    layouts += [layout.scale(len(layout.parts) - 1, 6) for layout in layouts]
    differing = painted(layouts, size) != [layout.label_map(size) for layout in layouts]
    assert differing.mean() < 0.01 / size  # a tie on an outline may round either way


def test_no_part_vanishes_whether_hidden_or_smaller_than_a_pixel():
    full = np.full((64, 64), 255, "uint8")
    boxes = [(0.11, 0.11, 0.111, 0.111), (0.11, 0.12, 0.111, 0.121), (-0.5, -0.5, 0, 0), (-1, -1, 1, 1)]
    layout = Layout("thing", [Part(name, box, full) for name, box in zip("abcd", boxes, strict=True)], "dcba")
    (label_map,) = painted([layout], 32)
    assert np.array_equal(label_map, layout.label_map(32)) and np.bincount(label_map.ravel())[2:].tolist() == [64, 1, 1]
