"""Learn which part each part usually hangs on."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from opal_keras.joints import find_joints
from opal_keras.layout import Layout
from opal_keras.taxonomy import Category

_SIZE = 128
_USUAL, _FEWEST = 0.5, 8  # the share of the objects with both parts in which one hangs on the other, and their number


def learn_parents(category: Category, layouts: Sequence[Layout]) -> tuple[int, ...]:
    """`Category.parents`, from whole objects that have masks."""
    together, hanging = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for layout in layouts:
        names = layout.names
        joints = find_joints(layout.instance_map(_SIZE), layout.frame, layout.boxes, names)
        hanging.update({(names[joint.part], names[joint.parent]) for joint in joints if joint.parent is not None})
        together.update(product(set(names), set(names)))

    def parent(part: str) -> int:
        pairs = [(part, other) for other in category.parts]
        shares = [hanging[pair] / together[pair] if together[pair] >= _FEWEST else 0 for pair in pairs]
        shares[category.parts.index(part)] = 0
        return shares.index(max(shares)) if max(shares) > _USUAL else -1

    return tuple(map(parent, category.parts))
