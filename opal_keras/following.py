"""Box edits that carry along what hangs on a part or lies in it."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from opal_keras.joints import Joint

# What is tried in turn until the object holds together: where on each seam parts meet (`None` is at the pivot), and
# how many pixels deep they overlap there.
_ATTEMPTS = (
    (None, 0),
    (None, 1.5),
    (0.5, 3),
    (0.25, 2),
    (0.75, 2),
    (0.1, 4),
    (0.9, 4),
    (0.5, 8),
    (0.02, 6),
    (0.98, 6),
    (0.35, 14),
    (0.65, 14),
)


def attempts(
    joints: Sequence[Joint],
    boxes: np.ndarray,
    targets: Mapping[int, np.ndarray],
    hinged: bool,
    locked: Collection[int],
) -> Iterator[np.ndarray]:
    """All boxes after an edit: first with every joint exact, then with other and deeper joints.

    Args:
        joints: The object's joints, parents first.
        boxes: `[n, 4]` before the edit.
        targets: The new box of each edited part.
        hinged: Whether an edited part takes only its size from its target, and stays on its joint.
        locked: The parts that stay.
    """
    first = None
    for along, depth in _ATTEMPTS:
        edited = boxes.copy()
        for joint in joints:
            if joint.part not in locked:
                edited[joint.part] = _place(joint, boxes, edited, targets.get(joint.part), hinged, along, depth)
        if first is None:
            first = edited
        elif np.array_equal(edited, first):  # the edit bends no joint
            return
        yield edited


def _place(
    joint: Joint,
    before: np.ndarray,
    after: np.ndarray,
    target: np.ndarray | None,
    hinged: bool,
    along: float | None,
    depth: float,
) -> np.ndarray:
    """A part's new box, once its parent has one."""
    box = before[joint.part]
    if target is not None and (joint.parent is None or not hinged):
        return target
    if joint.parent is None:
        return box
    old, new = before[joint.parent], after[joint.parent]
    if target is None:
        if np.array_equal(old, new):
            return box
        if joint.held or np.allclose(old[2:] - old[:2], new[2:] - new[:2], 1e-9, 0):
            return _carry(box.reshape(2, 2), old, new).ravel()
        target = box
    point, inward = _meeting(joint, along)
    return target + np.tile(_carry(point, old, new) - _carry(point, box, target) + depth * inward, 2)


def _meeting(joint: Joint, along: float | None) -> tuple[np.ndarray, np.ndarray]:
    """A point on the seam, and the way into the parent there."""
    if not len(joint.seam):
        return joint.pivot, np.zeros(2)
    point = joint.pivot
    if along is not None:
        order = np.argsort(joint.seam[:, np.ptp(joint.seam, axis=0).argmax()], kind="stable")
        point = joint.seam[order[int(along * len(order))]]
    nearest = np.argsort(np.square(joint.seam - point).sum(1), kind="stable")[:12]
    return point, joint.inward[nearest].mean(0)


def _carry(points: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Where points go when the box `old` becomes `new`."""
    return new[:2] + (points - old[:2]) * ((new[2:] - new[:2]) / (old[2:] - old[:2]))
