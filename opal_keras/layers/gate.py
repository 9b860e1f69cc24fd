"""Conditioning by gating."""

from typing import Any

import keras

from opal_keras.layers.basic import built, dense, serializable
from opal_keras.ops import Tensor
from opal_keras.saving.migrations import layer_config


@serializable
class Gate(keras.Layer):
    """Modulate features by a condition, as FiLM does: `features * (1 + scale(condition)) + shift(condition)`.

    It is called on `features` `[..., width]` and a `condition` `[..., any width]`.

    Args:
        units: Width of the result, by default that of the features. Features of another width are projected first.
        activation: Applied to the result.

    Example:
        `Gate()(z, one_hot_category)`
    """

    def __init__(self, units: int | None = None, activation: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.activation = units, keras.activations.get(activation)

    def build(self, features_shape: tuple[int, ...], condition_shape: tuple[int, ...]) -> None:
        units, policy = self.units or features_shape[-1], self.dtype_policy
        self.project = None if units == features_shape[-1] else dense(features_shape[-1], units, dtype=policy)
        self.scale, self.shift = (dense(condition_shape[-1], units, 0.3, policy) for _ in range(2))

    def call(self, features: Tensor, condition: Tensor) -> Tensor:
        features = self.project(features) if self.project else features
        return self.activation(features * (1 + self.scale(condition)) + self.shift(condition))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "activation": keras.activations.serialize(self.activation)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Gate":
        return cls(**layer_config(config))


def gate(conditions: int, units: int) -> Gate:
    """A `Gate` in `float32`, built."""
    return built(Gate(dtype="float32"), (None, units), (None, conditions))
