"""Counter-based noise: a pure function of a key, so it is the same on both backends, in any batch and when served.

A key is three `int32`: the low and high halves of a seed, and an object's number. A stream is a small integer that
keeps one key's different uses apart.
"""

import math

import numpy as np
from keras import ops

from opal_keras.errors import OpalError
from opal_keras.ops import Tensor


def make_keys(seed: int, numbers: np.ndarray) -> np.ndarray:
    """`[len(numbers), 3]` keys for those objects of a seed."""
    if not isinstance(seed, int | np.integer) or not -(2**63) <= seed < 2**63:
        raise OpalError(f"A seed must be a whole number that fits in 64 bits. Received: {seed!r}.")
    halves = np.array([seed], "<i8").view("<i4")
    return np.column_stack([np.tile(halves, (len(numbers), 1)), numbers]).astype("int32")


def _fold(x: Tensor, bits: int) -> Tensor:
    return ops.bitwise_xor(x, ops.bitwise_and(ops.right_shift(x, bits), (1 << (32 - bits)) - 1))


def scramble(x: Tensor) -> Tensor:
    """A bijection of `int32` in which every output bit depends on every input bit (Wellons' lowbias32)."""
    return _fold(_fold(_fold(x, 16) * 0x7FEB352D, 15) * (0x846CA68B - 2**32), 16)


def for_attempt(keys: Tensor, attempt: Tensor) -> Tensor:
    """The keys of each object's `[n]` attempt. Those of attempt 0 are its own."""
    return keys + scramble(attempt)[:, None] * np.array([1, 1, 0], "int32")


def uniform(keys: Tensor, stream: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`[n, *shape]` draws from (0, 1), for `[n, 3]` keys and a stream (one, or `[n]`)."""
    low, high, number = keys[:, 0], keys[:, 1], keys[:, 2]
    # Two lanes, so that different seeds do not meet in 32 bits.
    first = scramble(scramble(scramble(low + 0x3C6EF372) + number) + stream)
    second = scramble(scramble(high + 0x1B873593) + number * 0x2545F491 + low)
    counter = ops.arange(math.prod(shape), dtype="int32")
    bits = scramble(scramble(ops.bitwise_xor(first[:, None], counter[None])) + second[:, None])
    return ops.reshape((ops.cast(ops.bitwise_and(bits, 2**23 - 1), "float32") + 0.5) / 2**23, (-1, *shape))


def normal(keys: Tensor, stream: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`[n, *shape]` standard normal draws."""
    return math.sqrt(2) * ops.erfinv(2 * uniform(keys, stream, shape) - 1)
