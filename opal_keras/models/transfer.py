"""Carry a trained model's weights over to another taxonomy, or to other settings."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from opal_keras.layers.basic import children
from opal_keras.layers.conditions import attribute_values
from opal_keras.models.generator import Generator
from opal_keras.ops.parts import part_names

_ROWS: dict[str, Any] = {
    "category_embedding": lambda taxonomy: taxonomy.names,
    "part_embedding": part_names,
    "attribute_embedding": lambda taxonomy: attribute_values(taxonomy) or [("", None)],
}


def _pairs(old: keras.Layer, new: keras.Layer) -> Iterator[tuple[keras.Layer, keras.Layer]]:
    """The innermost layers that stand at the same place in both."""
    before, after = children(old), children(new)
    if not after:
        yield old, new
    for name in before.keys() & after.keys():
        if type(before[name]) is type(after[name]):
            yield from _pairs(before[name], after[name])


def copy_learned(source: Generator, target: Generator) -> None:
    """Copy all that two models have in common: weights, the record of images, and the default request.

    Categories, part names and attribute values keep their vectors; a new one starts near the mean of the old. Other
    weights share a corner: those that grow with the slots list them slot by slot.
    """
    for old, new in _pairs(source, target):
        for before, after in zip(old.weights, new.weights, strict=True):
            learned, values = before.numpy(), after.numpy().copy()
            if new.name in _ROWS:
                rows = dict(zip(_ROWS[new.name](source.taxonomy), learned, strict=True))
                width = min(learned.shape[1], values.shape[1])
                fresh = learned.mean(0)[:width] + values[:, :width] / 2
                names = _ROWS[new.name](target.taxonomy)
                learned = np.array([rows.get(name, start)[:width] for name, start in zip(names, fresh, strict=True)])
            corner = tuple(map(slice, np.minimum(learned.shape, values.shape)))
            values[corner] = learned[corner]
            after.assign(values)
    target.trained_on |= source.trained_on
    where = set(source.default_where.items()) & set(attribute_values(target.taxonomy))
    # In another category, a part of the same name may be rare, or something else.
    is_known = set(target.taxonomy.names) <= set(source.taxonomy.names)
    parts = [name for name in source.default_parts if is_known and name in part_names(target.taxonomy)]
    target.set_default_request(dict(where), parts)
