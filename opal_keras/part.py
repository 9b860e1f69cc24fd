"""One instance of a part: a name, a box and a mask."""

from dataclasses import dataclass

import numpy as np

from opal_keras.errors import OpalError
from opal_keras.painting import MASK_SIZE

MAX_COORDINATE = 1000.0
MIN_SIDE = 1e-5

Box = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Part:
    """One instance of a part.

    Args:
        name: The part's name.
        box: `(x0, y0, x1, y1)` with y pointing down. An unedited object is centred, and spans [-1, 1] on its
            longer side.
        mask: `[64, 64]` `uint8` coverage (255 is inside), stretched over the box, or `None` for a box alone.
        locked: Whether edits leave it as it is.
    """

    name: str
    box: Box
    mask: np.ndarray | None = None
    locked: bool = False

    def __post_init__(self) -> None:
        box = tuple(map(float, self.box))
        in_range = len(box) == 4 and all(abs(value) <= MAX_COORDINATE for value in box)
        if not (in_range and box[2] - box[0] >= MIN_SIDE and box[3] - box[1] >= MIN_SIDE):
            raise OpalError(
                f"The box of {self.name!r} must be (x0, y0, x1, y1) with x0 < x1 and y0 < y1, all within "
                f"±{MAX_COORDINATE:g}. Received: {box}."
            )
        object.__setattr__(self, "box", box)
        if self.mask is not None:
            mask = np.array(self.mask, order="C")
            if mask.shape != (MASK_SIZE, MASK_SIZE) or mask.dtype != np.uint8:
                raise OpalError(
                    f"The mask of {self.name!r} must be {MASK_SIZE}x{MASK_SIZE} uint8. "
                    f"Received: shape {mask.shape}, {mask.dtype}."
                )
            mask.flags.writeable = False
            object.__setattr__(self, "mask", mask)

    def _identity(self) -> tuple[str, Box, bytes | None, bool]:
        return self.name, self.box, None if self.mask is None else self.mask.tobytes(), self.locked

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"Part({self.name!r}, box=({', '.join(f'{value:.3f}' for value in self.box)}))"
