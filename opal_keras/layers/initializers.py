"""First weights from NumPy, which spares JAX a compilation for each shape and gives both backends the same start."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
import numpy as np
from keras import ops

from opal_keras.ops import Tensor

serializable = keras.saving.register_keras_serializable(package="opal_keras")
_source: ContextVar[random.Random | None] = ContextVar("source", default=None)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The first weights of the models built in here follow from `seed`, and no global generator is touched."""
    token = _source.set(random.Random(seed % 2**64))
    try:
        yield
    finally:
        _source.reset(token)


def next_seed() -> int:
    """From `seeded`, or else, as for Keras' own layers, from the generator that `set_random_seed` sets."""
    return (_source.get() or random).getrandbits(31)


@serializable
class HostNormal(keras.Initializer):
    """Normal noise of a standard deviation, which may be 0."""

    def __init__(self, deviation: float) -> None:
        self.deviation = deviation

    def __call__(self, shape: tuple[int, ...], dtype: str | None = None) -> Tensor:
        values = np.random.default_rng(next_seed()).standard_normal(shape, "float32") * np.float32(self.deviation)
        return ops.convert_to_tensor(values, "float32")  # given no dtype, JAX would compile a copy for each shape

    def get_config(self) -> dict[str, Any]:
        return {"deviation": self.deviation}
