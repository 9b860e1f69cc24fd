"""What kind of scenes a user asks for, checked against a taxonomy before any model runs."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from opal_keras.data.merging import choose_categories
from opal_keras.errors import OpalError
from opal_keras.painting import MIN_SIZE
from opal_keras.rendering.labelling import Labelling
from opal_keras.rendering.sizes import Size, read_size
from opal_keras.scenes.scene import MAX_OBJECTS
from opal_keras.taxonomy import Taxonomy


class Request:
    """The options of `Scenes`.

    Args:
        taxonomy: The model's.
        categories: Names, as a list or between commas; by default all. Each object is equally likely to be of any.
        objects: How many a scene has: a number, `(fewest, most)` or `"2-5"`.
        size: `(width, height)`, `"640x360"`, or one side.
        occlusion: The most that others may hide of an object, as a share of its pixels in the frame.
        sizes: Lengths of categories beside one another, in place of the learned `Category.size`.
        labels: The user's ids and colours: a `Labelling`, or the file or dict of one.
    """

    def __init__(
        self,
        taxonomy: Taxonomy,
        categories: str | Iterable[str] | None = None,
        objects: int | str | tuple[int, int] = (2, 5),
        size: Size = (640, 360),
        occlusion: float = 0.4,
        sizes: Mapping[str, float] | None = None,
        labels: Labelling | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    ) -> None:
        chosen = choose_categories(categories, taxonomy.names)
        # In the model's order, so that the order of typing changes no value and no scene.
        self.categories = {category.name: category.parts for category in taxonomy if category.name in chosen}
        (self.fewest, self.most), self.size = _read_range(objects), read_size(size)
        if self.most * MIN_SIZE**2 > math.prod(self.size):
            raise OpalError(
                f"{self.most} objects cannot fit in {self.size[0]}x{self.size[1]} pixels, as each needs {MIN_SIZE}x"
                f"{MIN_SIZE}. Ask for fewer objects or a larger size."
            )
        if not _is_within(occlusion, 0, 1):
            raise OpalError(f"The occlusion must be a number from 0 to 1. Received: {occlusion!r}.")
        self.occlusion, self.sizes = occlusion, {category.name: category.size for category in taxonomy}
        for name, length in (sizes or {}).items():
            if not _is_within(length, 0.001, 1000):
                raise OpalError(f"The size of {name!r} must be a number from 0.001 to 1000. Received: {length!r}.")
            self.sizes[taxonomy[name].name] = length
        if isinstance(labels, str | os.PathLike):
            labels = Labelling.load(labels, taxonomy)
        elif isinstance(labels, Mapping):
            labels = Labelling.from_dict(labels, taxonomy)
        self.labels = labels
        self.labelling = labels or Labelling.numbered(self.categories)
        for name, parts in self.categories.items():
            self.labelling.values(name, parts)


def _is_within(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float | np.number) and bool(low <= value <= high)


def _read_range(objects: Any) -> tuple[int, int]:
    ends = list(objects) if isinstance(objects, tuple | list) else [objects]
    if isinstance(objects, str) and re.fullmatch(r"\s*\d{1,9}\s*([-\u2013]\s*\d{1,9}\s*)?", objects):
        ends = list(map(int, re.findall(r"\d+", objects)))
    are_whole = len(ends) in (1, 2) and all(isinstance(end, int | np.integer) for end in ends)
    if not (are_whole and 0 <= ends[0] <= ends[-1] and 1 <= ends[-1] <= MAX_OBJECTS):
        raise OpalError(
            f"The objects of a scene are a number or a range such as 2-5, up to {MAX_OBJECTS}. Received: {objects!r}."
        )
    return int(ends[0]), int(ends[-1])
