"""Give objects their sizes and places. They stand on a ground, so the nearer are larger, lower and in front."""

import math
from collections.abc import Sequence

import numpy as np

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.painting import MAX_SIZE, MIN_SIZE
from opal_keras.scenes.scene import Placement, overlap

MOST_CUT = 0.5  # the share of an object that may lie outside the frame
_ZOOM = (0.45, 0.9)  # the length of a near, lone object of the scene's largest category, as a share of the frame's
_FARTHEST = 0.5  # the scale of an object at the back, beside one at the front
_BUILD = 0.1  # the spread of log length within a category
_BACK, _FRONT = (0.45, 0.7), 1.08  # where the ground ends, as a share of the frame's height
_TRIES, _SHRINK = 24, 0.85


def place(
    layouts: Sequence[Layout],
    sizes: Sequence[float],
    frame: tuple[int, int],
    occlusion: float,
    random: np.random.Generator,
) -> tuple[Placement, ...]:
    """The objects from the back to the front. Where they do not fit, all shrink alike.

    Args:
        layouts: The objects.
        sizes: Their lengths beside one another at one distance.
        frame: The width and the height.
        occlusion: The most that others may hide of an object's pixels in the frame.
        random: Decides everything.
    """
    if not layouts:
        return ()
    count, (width, height) = len(layouts), frame
    nearness = np.sort(random.uniform(0, 1, count))[::-1]
    lengths = (
        np.divide(sizes, max(sizes)) * (_FARTHEST + (1 - _FARTHEST) * nearness) * random.lognormal(0, _BUILD, count)
    )
    lengths *= random.uniform(*_ZOOM) * min(math.sqrt(width * height), 1.5 * min(frame)) / count**0.1
    back = random.uniform(*_BACK)
    feet = height * (back + (_FRONT - back) * nearness)
    stray = 0.0  # how far an object may leave its line on the ground, as a share of the height
    while True:
        sides = lengths.round().clip(MIN_SIZE, MAX_SIZE).astype(int).tolist()
        if placed := _front_to_back(layouts, sides, feet, stray, frame, occlusion, random):
            return placed[::-1]
        if max(sides) == MIN_SIZE and stray >= 1:
            raise OpalError(
                f"{count} objects do not fit in {width}x{height} pixels with an occlusion of at most {occlusion}. "
                "Ask for fewer objects, a larger size or more occlusion."
            )
        lengths, stray = lengths * _SHRINK, min(stray + 0.125, 1)


def _front_to_back(
    layouts: Sequence[Layout],
    sides: list[int],
    feet: np.ndarray,
    stray: float,
    frame: tuple[int, int],
    occlusion: float,
    random: np.random.Generator,
) -> tuple[Placement, ...] | None:
    """Each object goes behind those before it, so it changes no occlusion but its own."""
    taken, placed = np.zeros(frame[::-1], bool), []
    for layout, side, foot in zip(layouts, sides, feet, strict=True):
        mask = layout.instance_map(side) > 0
        area, sole = np.count_nonzero(mask), np.flatnonzero(mask.any(1))[-1]
        for attempt in range(_TRIES):
            x = round(random.uniform(0, frame[0]) - side / 2)
            y = round(foot + random.uniform(-1, 1) * stray * frame[1] * attempt / _TRIES - sole)
            window, own = overlap(x, y, side, frame)
            inside = np.count_nonzero(mask[own])
            hidden = np.count_nonzero(mask[own] & taken[window])
            if inside >= (1 - MOST_CUT) * area and hidden <= occlusion * inside and hidden < inside:
                break
        else:
            return None
        taken[window] |= mask[own]
        placed.append(Placement(layout, x, y, side))
    return tuple(placed)
