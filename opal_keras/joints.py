"""Which part hangs on which, and where: a tree found from what touches or holds what in an object's picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

HELD = 0.8  # a part with this share of its box in a larger box lies in it
GAP = 3  # pixels between parts that still count as a joint: drawings leave hairline gaps
ENCLOSED = 0.35  # contacts whose directions cancel to below this lie all around a part
TRUNK = 0.2  # the trunk has at least this share of the largest part's area

_STEPS = ((1, 0), (0, 1), (1, 1), (-1, 1))  # (x, y): with their opposites, a pixel's eight neighbours


@dataclass(frozen=True, eq=False)
class Joint:
    """How a part is attached. Points are in the layout's units.

    Args:
        part: The part's position.
        parent: The position of the part that it hangs on or lies in, or `None` for a root.
        held: Whether it lies in its parent, as an eye does, and so is stretched with it.
        pivot: The point about which it grows: the middle of its seam, or its centre if it is enclosed or a root.
        seam: `[n, 2]` points at which it meets its parent.
        inward: `[n, 2]` steps of one pixel across the seam, into the parent.
    """

    part: int
    parent: int | None
    held: bool
    pivot: np.ndarray
    seam: np.ndarray
    inward: np.ndarray


def find_joints(instances: np.ndarray, frame: Sequence[float], boxes: np.ndarray, names: Sequence[str]) -> list[Joint]:
    """A joint for every part, parents first, from an instance map that shows `frame`."""
    count, pixel = len(boxes), (frame[2] - frame[0]) / len(instances)
    areas = np.bincount(instances[instances > 0], minlength=count + 1)[1:]
    widened = np.where(instances > 0, instances, cv2.dilate(instances, np.ones((2 * GAP + 1,) * 2, "uint8")))
    touching, near = _contacts(instances), _contacts(widened)
    length, nearness = (
        np.bincount(c[0] * count + c[1], minlength=count**2).reshape(count, -1) for c in (touching, near)
    )
    strength = length + 1e-9 * nearness
    holders = _holders(boxes, strength, names)
    joints = []
    for part, parent in _grow_tree(_preference(strength, holders, areas, names), areas, names):
        child, other, points, steps = touching if parent is None or length[part, parent] else near
        chosen = (child == part) & (other == parent)
        seam, inward = points[chosen] * pixel + frame[:2], steps[chosen] * pixel
        if len(seam) and np.hypot(*steps[chosen].mean(0)) > ENCLOSED:
            pivot = seam[np.square(seam - seam.mean(0)).sum(1).argmin()]
        else:
            pivot = (boxes[part, :2] + boxes[part, 2:]) / 2
        joints.append(Joint(part, parent, bool(holders[part] == parent), pivot, seam, inward))
    return joints


def _contacts(instances: np.ndarray) -> tuple[np.ndarray, ...]:
    """For neighbouring pixels of two parts, both ways round: the parts, the point between, and the step across."""
    padded, width = np.pad(instances, 1).ravel(), instances.shape[1] + 2
    found = []
    for x, y in _STEPS:
        here, there = padded[: -(y * width + x)], padded[y * width + x :]
        at = np.flatnonzero(here != there)
        at = at[(here[at] > 0) & (there[at] > 0)]
        a, b = here[at].astype(int) - 1, there[at].astype(int) - 1
        points = np.stack([at % width + (x - 1) / 2, at // width + (y - 1) / 2], 1)
        steps = np.broadcast_to((x, y), points.shape)
        found += [(a, b, points, steps), (b, a, points, -steps)]
    return tuple(np.concatenate(column) for column in zip(*found, strict=True))


def _holders(boxes: np.ndarray, strength: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """For each part, the smallest box that holds it, or -1. One that it touches goes first."""
    sizes = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2])
    holds = (sides.clip(0).prod(2) >= HELD * sizes[:, None]) & (sizes > sizes[:, None])
    holds &= np.not_equal.outer(np.array(names), np.array(names))
    touches = strength >= 1
    holds &= touches | ~touches.any(1, keepdims=True)
    return np.where(holds.any(1), np.where(holds, sizes, np.inf).argmin(1), -1)


def _preference(strength: np.ndarray, holders: np.ndarray, areas: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """`[child, parent]`: a long seam with a large part counts most, and a leg hangs on a leg only if it must."""
    preference = strength * np.sqrt(areas / areas.max())
    preference[np.equal.outer(np.array(names), np.array(names))] *= 1e-3
    held = np.flatnonzero(holders >= 0)
    preference[held] *= 1e-2
    preference[held, holders[held]] = 1e4 * strength[held, holders[held]] + 1e-20
    return preference


def _grow_tree(preference: np.ndarray, areas: np.ndarray, names: Sequence[str]) -> list[tuple[int, int | None]]:
    """`(part, parent)` by Prim's algorithm. What nothing reaches starts a tree of its own."""
    waiting, best, parents = np.ones(len(areas), bool), np.zeros(len(areas)), np.zeros(len(areas), int)
    single = np.array([names.count(name) == 1 for name in names])
    tree: list[tuple[int, int | None]] = []
    while waiting.any():
        part = int((best * waiting).argmax())
        if waiting[part] and best[part]:
            tree.append((part, int(parents[part])))
        else:
            # A category's trunk is painted first, and stays the trunk where a head that is near us is larger.
            trunks = waiting & single & (areas >= TRUNK * areas[waiting].max())
            part = int(trunks.argmax() if trunks.any() else (areas * waiting).argmax())
            tree.append((part, None))
        waiting[part] = False
        parents[preference[:, part] > best] = part
        best = np.maximum(best, preference[:, part])
    return tree
