"""One scene: objects at their places in a frame, its maps, and its JSON."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from opal_keras.errors import OpalError
from opal_keras.layout import Layout, check_size
from opal_keras.rendering.labelling import Labelling, Vocabulary
from opal_keras.rendering.sizes import read_size
from opal_keras.staging import staged

FORMAT, VERSION = "opal-scene", 1
MAX_OBJECTS, MAX_BYTES = 255, 64 << 20

Window = tuple[slice, slice]


def overlap(x: int, y: int, side: int, size: tuple[int, int]) -> tuple[Window, Window]:
    """Where a square with its corner at `(x, y)` meets a frame: in the frame's pixels, and in the square's."""
    (left, right), (top, bottom) = (
        [min(max(a, 0), end) for a in (low, low + side)] for low, end in zip((x, y), size, strict=True)
    )
    return (slice(top, bottom), slice(left, right)), (slice(top - y, bottom - y), slice(left - x, right - x))


@dataclass(frozen=True)
class Placement:
    """An object whose `instance_map(side)` lies with its top left corner at the pixel `(x, y)` of a scene."""

    layout: Layout
    x: int
    y: int
    side: int

    def __post_init__(self) -> None:
        check_size(self.side)
        if not all(type(value) is int and abs(value) < 2**24 for value in (self.x, self.y)):
            raise OpalError(f"An object's x and y must be whole numbers of pixels. Received: {self.x!r}, {self.y!r}.")


@dataclass(frozen=True)
class Scene:
    """Objects in a frame. All maps are `[height, width]`.

    Args:
        size: The width and the height.
        objects: From the back to the front.
        categories: The parts of every category that such a scene may show. Their order decides the maps' values.
        labels: The user's ids and colours for `part_map`, if any.
    """

    size: tuple[int, int]
    objects: tuple[Placement, ...]
    categories: Vocabulary
    labels: Labelling | None = None

    def __post_init__(self) -> None:
        if len(self.objects) > MAX_OBJECTS:
            raise OpalError(f"A scene has at most {MAX_OBJECTS} objects. Received: {len(self.objects)}.")
        for layout in (placement.layout for placement in self.objects):
            if not set(layout.names) <= set(self.categories.get(layout.category, ())):
                raise OpalError(f"The scene's categories lack the parts of {layout}.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scene) and self.to_dict() == other.to_dict()

    @cached_property
    def labelling(self) -> Labelling:
        """The ids of `part_map`, with their names and colours."""
        return self.labels or Labelling.numbered(self.categories)

    def whole_objects(self) -> Iterator[tuple[Window, np.ndarray, bool]]:
        """For each object, as if it were alone: its window, its instance map there, and whether the frame cuts it."""
        for placement in self.objects:
            square = placement.layout.instance_map(placement.side)
            window, own = overlap(placement.x, placement.y, placement.side, self.size)
            yield window, square[own], bool(np.count_nonzero(square[own]) < np.count_nonzero(square))

    @cached_property
    def _maps(self) -> tuple[np.ndarray, np.ndarray]:
        instances, parts = (
            np.zeros(self.size[::-1], "uint8"),
            np.full(self.size[::-1], self.labelling.values("", ())[0]),
        )
        for number, (placement, (window, own, _)) in enumerate(zip(self.objects, self.whole_objects(), strict=True), 1):
            values = self.labelling.values(placement.layout.category, placement.layout.names)
            np.copyto(instances[window], number, where=own > 0)
            np.copyto(parts[window], values.take(own), where=own > 0)
        return instances, parts

    def instance_map(self) -> np.ndarray:
        """`uint8`, in which `objects[i]` has the value `i + 1`."""
        return self._maps[0].copy()

    def part_map(self) -> np.ndarray:
        """The id of each pixel's part: `uint8`, or `uint16` where ids go past 255."""
        return self._maps[1].copy()

    def object_map(self) -> np.ndarray:
        """The category of each pixel, counted from 1 in the order of `categories`."""
        names = list(self.categories)
        values = [0, *(names.index(placement.layout.category) + 1 for placement in self.objects)]
        return np.array(values, np.min_scalar_type(len(names))).take(self._maps[0])

    def maps(self) -> dict[str, np.ndarray]:
        """The three maps, under the names of their folders: `parts`, `objects` and `instances`."""
        return {"parts": self.part_map(), "objects": self.object_map(), "instances": self.instance_map()}

    def image(self) -> Image.Image:
        """The part map in colour."""
        return self.labelling.coloured(self._maps[1])

    def to_dict(self) -> dict[str, Any]:
        """The versioned JSON form."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "size": list(self.size),
            "categories": [{"name": name, "parts": list(parts)} for name, parts in self.categories.items()],
            "labels": self.labels and self.labels.to_dict(self.categories),
            "objects": [{"x": p.x, "y": p.y, "side": p.side, "layout": p.layout.to_dict()} for p in self.objects],
        }

    @classmethod
    def from_dict(cls, data: Any) -> "Scene":
        """The inverse of `to_dict`."""
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise OpalError(f'A scene is a JSON object with "format": "{FORMAT}".')
        if data.get("version") != VERSION:
            raise OpalError(f"This release reads scene version {VERSION}. Received: version {data.get('version')!r}.")
        try:
            categories = {entry["name"]: tuple(entry["parts"]) for entry in data["categories"]}
            if not all(isinstance(name, str) for key, parts in categories.items() for name in (key, *parts)):
                raise TypeError("names must be text")
            objects = [Placement(Layout.from_dict(x["layout"]), x["x"], x["y"], x["side"]) for x in data["objects"]]
            labels = None if data.get("labels") is None else Labelling.from_dict(data["labels"], categories)
            return cls(read_size(data["size"]), tuple(objects), categories, labels)
        except (KeyError, TypeError) as error:
            raise OpalError(f"A field of the scene is missing or misshapen: {error}.") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the scene as JSON."""
        with staged(path) as scratch:
            scratch.write_text(json.dumps(self.to_dict()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Scene":
        """Read a scene that `save` or `opal scenes` wrote."""
        try:
            if Path(path).stat().st_size > MAX_BYTES:
                raise OpalError(f"A scene is at most {MAX_BYTES >> 20} MB.")
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except (OSError, ValueError, RecursionError) as error:
            raise OpalError(f"Cannot read the scene {path}: {error}") from error

    def __repr__(self) -> str:
        return f"Scene({self.size[0]}x{self.size[1]}: {', '.join(p.layout.category for p in self.objects)})"
