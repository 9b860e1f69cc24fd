"""Carry a trained model's weights over to another taxonomy, or to other settings."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from opal_keras.layers import Embedding
from opal_keras.layers.parts import part_names
from opal_keras.models.stages import Stages


def copy_weights(source: Stages, target: Stages) -> None:
    """Copy all that two models of the same settings have in common.

    Categories and part names keep their vectors; a new one starts near the mean of the old. Weights that grow with the
    slots list them slot by slot, so the slots that both models have are a common corner.
    """
    names = {
        "category": (source.taxonomy.names, target.taxonomy.names),
        "name": (part_names(source.taxonomy), part_names(target.taxonomy)),
    }
    for stage in ("box_vae", "label_map_vae", "canvas"):
        old, new = getattr(source, stage), getattr(target, stage)
        if not (old and new):
            continue
        tables = {id(layer.table): layer.of for layer in _layers(new) if isinstance(layer, Embedding)}
        for before, after in zip(old.weights, new.weights, strict=True):
            learned, values = before.numpy(), after.numpy().copy()
            if id(after) in tables:
                old_names, new_names = names[tables[id(after)]]
                rows = dict(zip(old_names, learned, strict=True))
                fresh = learned.mean(0) + values / 2
                values = np.array([rows.get(name, start) for name, start in zip(new_names, fresh, strict=True)])
            else:
                corner = tuple(map(slice, np.minimum(learned.shape, values.shape)))
                values[corner] = learned[corner]
            after.assign(values)


def networks(model: Stages) -> dict[str, keras.Layer]:
    """Those of a model's networks that take part in generating, by their attributes' names, as in `box_vae.prior`."""
    return {
        f"{stage}.{name}": network
        for stage in ("box_vae", "label_map_vae", "canvas")
        for name in ("encoder", "coder", "decoder", "prior", "refiner")
        if (network := getattr(getattr(model, stage), name, None))
    }


def with_settings(model: Stages, fresh: Collection[str] = (), **changes: Any) -> Stages:
    """A copy with changes that resize no network. Those named in `fresh`, and any that it gains, start untrained."""
    copy, old = type(model)(model.taxonomy, replace(model.settings, **changes)), networks(model)
    for name, network in networks(copy).items():
        if name in old and name not in fresh:
            network.set_weights(old[name].get_weights())
    copy.trained_on = model.trained_on
    return copy


def _layers(layer: keras.Layer) -> Iterator[keras.Layer]:
    yield layer
    for child in keras.tree.flatten([value for name, value in vars(layer).items() if not name.startswith("_")]):
        if isinstance(child, keras.Layer):
            yield from _layers(child)
