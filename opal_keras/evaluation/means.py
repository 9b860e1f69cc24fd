"""The generator to beat: every part at its mean box, with its mean mask."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opal_keras.layout import Layout, Part

_Role = tuple[str, int, int]  # a part's name, how many the object has of it, and which from the left


def mean_layouts(examples: Iterable[Layout], like: Sequence[Layout]) -> list[Layout]:
    """Objects with the part lists of `like`, which are among the `examples`, and the mean parts of all examples."""
    sums: dict[_Role, list[Any]] = defaultdict(lambda: [0, 0.0, 0.0])
    for layout in examples:
        for role, part in zip(_roles(layout), layout.parts, strict=True):
            count, boxes, masks = sums[role]
            mask = np.nan if part.mask is None else part.mask.astype(float)
            sums[role] = [count + 1, boxes + np.array(part.box), masks + mask]
    parts = {
        role: Part(role[0], boxes / count, None if np.isnan(masks).any() else _drawable(masks / count))
        for role, (count, boxes, masks) in sums.items()
    }
    return [replace(layout, parts=tuple(parts[role] for role in _roles(layout))) for layout in like]


def _roles(layout: Layout) -> list[_Role]:
    names = layout.names
    return [(name, names.count(name), names[:i].count(name)) for i, name in enumerate(names)]


def _drawable(mean: np.ndarray) -> np.ndarray:
    """A thin part's mean is under one half everywhere, so keep the likeliest pixels, as many as a part has."""
    return (mean >= np.quantile(mean, 1 - mean.mean() / 255)).astype("uint8") * np.uint8(255)
