"""Let Keras find the weights of a format-1 file.

Keras keys a layer's weights by the attribute that holds it, and in a list or a model by its class. So while such a file
is read, the layers are held under the names that they had then.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import keras

# By today's class: its attributes that had another name.
_ATTRIBUTES = {"Refining": {"discriminators": "judges"}, "BSLSTM": {"shape_lstms": "both_ways"}}
_CLASSES = {"Dense": "Linear", "Conv2D": "Conv", "JointFlow": "BoxPrior"}
_LAST = "~restore"  # Keras reads attributes in the order of their names


@cache
def _renamed(kind: type) -> type:
    return type(_CLASSES[kind.__name__], (kind,), {}) if kind.__name__ in _CLASSES else kind


class _Restore(keras.Layer):
    def __init__(self, layers: Sequence[keras.Layer]) -> None:
        super().__init__()
        before = [(layer, type(layer), dict(vars(layer))) for layer in layers]

        def restore(store: Any) -> None:
            for layer, kind, attributes in before:
                object.__setattr__(layer, "__class__", kind)
                vars(layer).clear()
                vars(layer).update(attributes)

        self.load_own_variables = restore


def use_format_1(layers: Sequence[keras.Layer]) -> None:
    """Rename, until Keras has read the last weight. `layers` are the model and then all those inside it."""
    restore = _Restore(layers)
    for layer in layers:
        for new, old in _ATTRIBUTES.get(type(layer).__name__, {}).items():
            if new in vars(layer):
                vars(layer)[old] = vars(layer).pop(new)
        object.__setattr__(layer, "__class__", _renamed(layer.__class__))
    vars(layers[0])[_LAST] = restore
