from dataclasses import replace

import cv2
import keras
import numpy as np
import pytest

from opal_keras import Part, flaws
from tests.test_flaws import data

pytestmark = [
    pytest.mark.keras,
    pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="a TensorFlow graph"),
]


def damaged(layout, random):
    """Some parts are dropped, some moved, and some get a mask of blots and winding channels."""
    parts = []
    for part in layout.parts:
        noise = cv2.resize(random.random((int(random.integers(3, 40)),) * 2), (64, 64))
        mask = np.uint8(noise > random.uniform(0.3, 0.6)) * 255 if random.random() < 0.2 else part.mask
        shift = np.tile(random.normal(0, 0.3, 2), 2) * (random.random() < 0.2)
        parts += [Part(part.name, np.float32(part.box + shift), mask)] * (random.random() < 0.9)
    return replace(layout, parts=parts or layout.parts)


def counted(taxonomy, layouts):
    import tensorflow as tf

    from opal_keras.serving.flaws import count_flaws

    present, boxes = (np.zeros((len(layouts), taxonomy.slot_count, *shape), "float32") for shape in ((), (4,)))
    instances = np.zeros((len(layouts), 256, 256), "uint8")
    for i, layout in enumerate(layouts):
        category = taxonomy[layout.category]
        slots = [category.slots.index(v - 1) + layout.values[:j].count(v) for j, v in enumerate(layout.values)]
        present[i, slots], boxes[i, slots] = 1, layout.boxes
        instances[i] = np.array([-1, *slots])[layout.instance_map()] + 1
    inputs = np.int32([taxonomy.index(layout.category) for layout in layouts]), present, boxes, instances
    signature = [tf.TensorSpec((None, *each.shape[1:]), each.dtype) for each in inputs]
    return tf.function(lambda *x: count_flaws(taxonomy, *x), signature, autograph=False)(*inputs).numpy().tolist()


@pytest.mark.parametrize("learned", [True, False])
def test_the_graph_counts_as_the_host_does(learned):
    taxonomy, random = data().taxonomy, np.random.default_rng(0)
    if not learned:
        taxonomy = replace(taxonomy, categories=tuple(replace(category, norms=None) for category in taxonomy))
    layouts = [damaged(layout, random) for layout in replace(data(), taxonomy=taxonomy) for _ in range(6)]
    expected = list(map(flaws.count, layouts))
    assert counted(taxonomy, layouts) == expected and {0, 1, 2, 3} <= set(expected)
