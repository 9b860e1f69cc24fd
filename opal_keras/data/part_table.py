"""Prepared objects, stored column by column so that a batch is a few array lookups."""

from dataclasses import dataclass

import numpy as np

from opal_keras.painting import MASK_SIZE

# Four coverage levels place an outline to a sixth of a mask pixel, and a million masks fit in a gigabyte.
_SHIFTS = np.array([0, 2, 4, 6], "uint8")
_UNPACKED = ((np.arange(256, dtype="uint8")[:, None] >> _SHIFTS & 3) * np.uint8(85)).view("uint32").ravel()
PACKED_BYTES = MASK_SIZE**2 // 4


def pack_masks(masks: np.ndarray) -> np.ndarray:
    """`[n, 64, 64]` `uint8` coverage -> `[n, 1024]` `uint8`."""
    levels = ((masks.astype("uint16") + 42) // 85).astype("uint8").reshape(len(masks), PACKED_BYTES, 4)
    return levels[..., 0] | levels[..., 1] << 2 | levels[..., 2] << 4 | levels[..., 3] << 6


def unpack_masks(packed: np.ndarray) -> np.ndarray:
    """`[n, 1024]` `uint8` -> `[n, 64, 64]` `uint8` coverage."""
    return _UNPACKED.take(packed).view("uint8").reshape(len(packed), MASK_SIZE, MASK_SIZE)


@dataclass(frozen=True)
class PartTable:
    """N objects with M part instances between them. Object `i` owns the rows `start[i]:start[i + 1]`, in slot order.

    Args:
        category: `[N]` positions in the taxonomy.
        start: `[N + 1]` first rows.
        has_masks: `[N]` booleans. Where false, the object's `masks` mean nothing.
        inferred: `[N]` booleans: whether the masks were inferred from an outline and boxes.
        attributes: `[N, A]` `int16` indices into each attribute's values, -1 where the object does not say.
        part: `[M]` indices into the category's `parts`.
        boxes: `[M, 4]` `float32` `(x0, y0, x1, y1)`. Each object is centred and spans [-1, 1] on its longer side.
        masks: `[M, 1024]` packed masks, each stretched over its tight box; `[M, 0]` if no object has any.
        touches: `[M, width]` booleans: whether the row touches the j-th row of the same object. Never itself.
    """

    category: np.ndarray
    start: np.ndarray
    has_masks: np.ndarray
    inferred: np.ndarray
    attributes: np.ndarray
    part: np.ndarray
    boxes: np.ndarray
    masks: np.ndarray
    touches: np.ndarray

    @property
    def owner(self) -> np.ndarray:
        """`[M]`: the object of each row."""
        return np.repeat(np.arange(len(self.category)), np.diff(self.start))
