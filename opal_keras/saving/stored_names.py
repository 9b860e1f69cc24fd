"""Let Keras find the weights of a format-1 file.

Keras keys a layer's weights by the attribute that holds it, and within a list by its class. So while such a file is
read, the layers are held under the names that they had then.
"""

from collections.abc import Sequence
from typing import Any

import keras

# By today's class: its attributes that had another name.
_ATTRIBUTES = {"Refining": {"discriminators": "judges"}, "BSLSTM": {"shape_lstms": "both_ways"}}
_CLASSES = {keras.layers.Dense: "linear", keras.layers.Conv2D: "conv"}
_LAST = "~restore"  # Keras reads attributes in the order of their names


class _Restore(keras.Layer):
    def __init__(self, layers: Sequence[keras.Layer]) -> None:
        super().__init__()
        before = [(vars(layer), dict(vars(layer))) for layer in layers]

        def restore(store: Any) -> None:
            for attributes, original in before:
                attributes.clear()
                attributes.update(original)

        self.load_own_variables = restore


def use_format_1(layers: Sequence[keras.Layer]) -> None:
    """Rename, until Keras has read the last weight. `layers` are the model and then all those inside it."""
    restore = _Restore(layers)
    for layer in layers:
        attributes = vars(layer)
        for new, old in _ATTRIBUTES.get(type(layer).__name__, {}).items():
            if new in attributes:
                attributes[old] = attributes.pop(new)
        for name, value in attributes.items():
            if not name.startswith("_") and isinstance(value, list) and value and type(value[0]) in _CLASSES:
                attributes[name] = holder = keras.Layer()
                for number, item in enumerate(value):
                    vars(holder)[_CLASSES[type(item)] + f"_{number}" * (number > 0)] = item
    vars(layers[0])[_LAST] = restore
