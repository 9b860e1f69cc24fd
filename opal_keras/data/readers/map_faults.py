"""Signs that a label map's values do not mean what its list of names says."""

import cv2
import numpy as np

BLURRED = 0.12  # the share of ramps among the changes of value: 0.01 is usual, and 0.3 after bilinear resizing
_FEWEST_RAMPS = 20
_CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]


def is_blurred(values: np.ndarray) -> bool:
    """Whether borders pass through thin bands of the values between those on their two sides."""
    ramps = changes = 0
    thin = max(2, max(values.shape) // 128)
    for line in (values.ravel(), values.T.ravel()):
        starts = np.flatnonzero(line[1:] != line[:-1]) + 1
        rises = line[starts] > line[starts - 1]
        ramps += int(np.count_nonzero((rises[1:] == rises[:-1]) & (np.diff(starts) <= thin)))
        changes += len(starts)
    return ramps >= max(BLURRED * changes, _FEWEST_RAMPS)


def frames(mask: np.ndarray) -> bool:
    """Whether a mask has all four corners of the picture, as a background does."""
    return bool(mask[_CORNERS].all())


def looks_void(mask: np.ndarray, foreground: np.ndarray) -> bool:
    """Whether a mask lies along most of the outline of `foreground`, as VOC's void does, or fills a corner."""
    rim = cv2.dilate(foreground.view("uint8"), np.ones((3, 3), "uint8")).view(bool) & ~foreground
    return bool(2 * np.count_nonzero(mask & rim) > np.count_nonzero(rim) or mask[_CORNERS].any())
