"""Draw flawed objects again. `serving.intact` is the same rule in a SavedModel."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from opal_keras import flaws

ATTEMPTS = 8
MENDING_ATTEMPTS = 2  # the object as it is, and one draw: a gap that stays is mostly one that the user made

Drawn = TypeVar("Drawn")
Draw = Callable[[np.ndarray, np.ndarray], Iterable[Drawn]]  # (which objects, each one's attempt) -> their draws


def fewest_flaws(
    draw: Draw[Drawn], count: int, at_once: int = 1, most: int = ATTEMPTS, judge: Callable[..., int] = flaws.count
) -> list[Drawn]:
    """For each of `count` objects, its first draw that has no flaw, or else the first of those that have fewest.

    Args:
        at_once: How many draws cost as much as one. Room that is left goes to later attempts.
        most: The attempts for one object.
        judge: Counts the flaws of a draw.
    """
    best, least, pending, done = {}, np.full(count, math.inf), np.arange(count), 0
    while pending.size and done < most:
        attempts = np.arange(done, min(done + max(at_once // pending.size, 1), most), dtype="int32")
        objects = np.tile(pending, attempts.size)
        for i, drawn in zip(objects.tolist(), draw(objects, attempts.repeat(pending.size)), strict=True):
            if least[i] and (found := judge(drawn)) < least[i]:
                best[i], least[i] = drawn, found
        pending, done = np.flatnonzero(least), done + attempts.size
    return [best[i] for i in range(count)]
