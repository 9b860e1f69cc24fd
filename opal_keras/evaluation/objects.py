"""The objects of one category, with what the measures need of them worked out once."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from opal_keras.data import Dataset
from opal_keras.evaluation.features import Features
from opal_keras.evaluation.frames import distances, frames
from opal_keras.layout import Layout
from opal_keras.taxonomy import name_key

VISIBLE_SIZE = 128  # the smallest picture in which every part is promised to show
OTHER = "(other)"

_CHUNK = 256


class Objects:
    """Layouts of one category, read under one list of part names.

    Args:
        layouts: The objects.
        labels: The real objects' part names.
        sources: The image that each came from. Samples have none.
    """

    def __init__(self, layouts: Sequence[Layout] | Dataset, labels: Sequence[str], sources: Sequence[str] = ()) -> None:
        self.layouts, self.labels, self.sources = layouts, labels, list(sources)

    def __len__(self) -> int:
        return len(self.layouts)

    def __getitem__(self, chosen: slice) -> "Objects":
        subset = Objects([self.layouts[i] for i in range(len(self))[chosen]], self.labels, self.sources[chosen])
        vars(subset).update({name: vars(self)[name][chosen] for name in ("maps", "features") if name in vars(self)})
        return subset

    @cached_property
    def has_masks(self) -> bool:
        """Whether every object has masks."""
        return all(layout.has_masks for layout in self.layouts)

    @cached_property
    def maps(self) -> np.ndarray:
        """`[n, 64, 64]`: the objects in the common frame."""
        return frames(self.layouts, self.labels)

    @cached_property
    def features(self) -> Features:
        """The features of `maps`. The last part stands for all names that real objects lack."""
        return Features.of(self.maps, len(self.labels) + 1)

    def nearest(self, others: "Objects") -> tuple[np.ndarray, np.ndarray]:
        """For each object, the position of the nearest of `others` from another image, and its distance."""
        positions, lengths = [], []
        sources = np.array(others.sources)
        for start in range(0, len(self), _CHUNK):
            block = distances(self.maps[start : start + _CHUNK], others.maps)
            if self.sources and others.sources:
                block[np.array(self.sources[start : start + _CHUNK])[:, None] == sources] = 1
            positions.append(block.argmin(axis=1))
            lengths.append(block.min(axis=1))
        return np.concatenate(positions), np.concatenate(lengths)


def shows_exactly(layout: Layout, requested: Iterable[str]) -> bool:
    """Whether the parts visible in a 128-pixel label map are the requested ones, no fewer and no more."""
    shown = np.flatnonzero(np.bincount(layout.label_map(VISIBLE_SIZE).ravel())[1:])
    return {name_key(layout.labels[part]) for part in shown} == set(map(name_key, requested))
