"""Conditioning by gating."""

from typing import Any

from opal_keras.layers.basic import Block, Linear, Tensor, serializable


@serializable
class Gate(Block):
    """Modulate features by a condition, as FiLM does: `features * (1 + scale(condition)) + shift(condition)`.

    Args:
        conditions: Width of the condition `[..., conditions]`.
        units: Width of the features `[..., units]`.

    Example:
        `Gate(10, 128)(z, one_hot_category)`
    """

    def __init__(self, conditions: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale, self.shift = Linear(conditions, units, 0.3), Linear(conditions, units, 0.3)

    def call(self, features: Tensor, condition: Tensor) -> Tensor:
        return features * (1 + self.scale(condition)) + self.shift(condition)
