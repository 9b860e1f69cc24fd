"""One object: a category and its parts, each with a box and a mask."""

import io
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from opal_keras import flaws, following, layout_format
from opal_keras.crumbs import without_crumbs
from opal_keras.errors import OpalError
from opal_keras.joints import find_joints
from opal_keras.norms import Norms
from opal_keras.painting import MAX_SIZE, MIN_SIZE, count_pieces, paint
from opal_keras.palette import PALETTE
from opal_keras.part import Box, Part
from opal_keras.saving.model_file import read_taxonomy
from opal_keras.sides import mirror_pairs
from opal_keras.source_map import SourceMap
from opal_keras.staging import staged
from opal_keras.taxonomy import MAX_SLOTS, Taxonomy, find_name

Selector = str | int | Iterable[str | int]


def check_size(size: int) -> None:
    """Refuse a picture's side unless it is in range."""
    if not isinstance(size, int | np.integer) or not MIN_SIZE <= size <= MAX_SIZE:
        raise OpalError(f"The size must be a whole number from {MIN_SIZE} to {MAX_SIZE} pixels. Received: {size!r}.")


@dataclass(frozen=True)
class Layout:
    """An immutable object. Every edit returns a new one.

    A selector picks parts: a name (`"leg"`, all its instances), one instance counted from the left (`"leg#2"`),
    a position in `parts`, or a list of these.

    Args:
        category: The category's name.
        parts: The part instances in paint order, bottom first.
        labels: All part names of the category. In a label map `labels[i]` has the value `i + 1`.
        norms: What the category's real objects do, for `flaws`. It is no part of `==`.
        source_map: The label map that `from_label_map` read it from. Nor is this.
    """

    category: str
    parts: tuple[Part, ...]
    labels: tuple[str, ...]
    norms: Norms | None = field(default=None, compare=False)
    source_map: SourceMap | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(self.parts))
        object.__setattr__(self, "labels", tuple(self.labels))
        if not (1 <= len(self.parts) <= MAX_SLOTS and len(self.labels) <= MAX_SLOTS):
            raise OpalError(
                f"A layout has from 1 to {MAX_SLOTS} parts and labels. "
                f"Received: {len(self.parts)} parts, {len(self.labels)} labels."
            )
        for part in self.parts:
            if part.name not in self.labels:
                raise OpalError(f"Part {part.name!r} is not among the layout's labels: {', '.join(self.labels)}.")

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each instance in `parts`."""
        return tuple(part.name for part in self.parts)

    @property
    def values(self) -> tuple[int, ...]:
        """The label value of each instance in `parts`."""
        return tuple(self.labels.index(part.name) + 1 for part in self.parts)

    @property
    def boxes(self) -> np.ndarray:
        """`[len(parts), 4]`."""
        return np.array([part.box for part in self.parts])

    @property
    def has_masks(self) -> bool:
        """Whether every part has a mask."""
        return all(part.mask is not None for part in self.parts)

    @property
    def frame(self) -> Box:
        """The square that pictures show: [-1, 1], grown to hold any box that lies past its edge."""
        x0, y0, x1, y1 = zip((-1, -1, 1, 1), *(part.box for part in self.parts), strict=True)
        left, top, right, bottom = min(x0), min(y0), max(x1), max(y1)
        x, y, half = (left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top) / 2
        return x - half, y - half, x + half, y + half

    def pixel_boxes(self, size: int) -> list[Box]:
        """The boxes in the pixels of a `size` x `size` picture."""
        check_size(size)
        left, top, right, _ = self.frame
        zoom = size / (right - left)
        return [
            ((x0 - left) * zoom, (y0 - top) * zoom, (x1 - left) * zoom, (y1 - top) * zoom)
            for x0, y0, x1, y1 in (part.box for part in self.parts)
        ]

    def instance_map(self, size: int = 256) -> np.ndarray:
        """`[size, size]` `uint8`, in which `parts[i]` has the value `i + 1`. A part without a mask fills its box."""
        return paint([part.mask for part in self.parts], self.pixel_boxes(size), size)

    def label_map(self, size: int | None = None) -> np.ndarray:
        """`[size, size]` `uint8`, in which 0 is the background and `labels[i]` has the value `i + 1`.

        Without a size it is 256 square; or, after `from_label_map`, that map with its own size and values, as edited.
        """
        if size is None and self.source_map:
            return np.array(self.image())
        table = np.zeros(256, "uint8")
        table[1 : len(self.parts) + 1] = self.values
        return cv2.LUT(self.instance_map(256 if size is None else size), table)

    def image(self, size: int | None = None) -> Image.Image:
        """The label map in colour. Without a size, after `from_label_map`, it has that map's own mode and palette."""
        if size is None and self.source_map:
            return self.source_map.paint(self.parts)
        return Image.fromarray(PALETTE.take(self.label_map(size), axis=0))

    def flaws(self) -> list[str]:
        """What is wrong with the object, in sentences, judged against what its category's real objects do."""
        return flaws.describe(self)

    def instances(self, name: str) -> list[int]:
        """The positions in `self.parts` of the instances that have exactly this name, from left to right."""
        found = (i for i, part in enumerate(self.parts) if part.name == name)
        return sorted(found, key=lambda i: self.parts[i].box[0] + self.parts[i].box[2])

    def select(self, parts: Selector) -> list[int]:
        """The positions in `self.parts` that a selector picks."""
        terms = [parts] if isinstance(parts, str | int | np.integer) else parts
        return sorted({index for term in terms for index in self._select_one(term)})

    def _select_one(self, term: str | int) -> list[int]:
        if not isinstance(term, str):
            if term not in range(len(self.parts)):
                raise OpalError(f"A part's position must be from 0 to {len(self.parts) - 1}. Received: {term!r}.")
            return [int(term)]
        name, _, number = (term, "", "") if term in self.labels else term.partition("#")
        name = self.labels[find_name(f"{self.category} part", name, self.labels)]
        found = self.instances(name)
        if not found:
            raise OpalError(f"This {self.category} has no {name!r}. It has: {', '.join(dict.fromkeys(self.names))}.")
        if not number:
            return found
        if not (number.isdecimal() and 1 <= int(number) <= len(found)):
            raise OpalError(f"This {self.category} has {name}#1 to {name}#{len(found)}. Received: {term!r}.")
        return [found[int(number) - 1]]

    def lock(self, parts: Selector, locked: bool = True) -> "Layout":
        """Make parts stay as they are through edits, or free them."""
        chosen = self.select(parts)
        changed = (replace(part, locked=bool(locked)) if i in chosen else part for i, part in enumerate(self.parts))
        return replace(self, parts=tuple(changed))

    def move(self, parts: Selector, dx: float, dy: float, *, follow: bool = True) -> "Layout":
        """Shift parts right by `dx` and down by `dy`. An unedited object is 2 long.

        What hangs on them or lies in them goes along, unless `follow` is false.
        """
        return self._edit(parts, self.boxes + np.array([dx, dy, dx, dy]), follow)

    def scale(self, parts: Selector, factor: float, factor_y: float | None = None, *, follow: bool = True) -> "Layout":
        """Grow parts about their joints. With `factor_y`, `factor` applies to the width alone.

        What lies in them grows too, and what hangs on them stays on. If `follow` is false, only their own boxes
        change, about their centres.
        """
        factors = (factor, factor if factor_y is None else factor_y)
        if not all(0 < value < math.inf for value in factors):
            raise OpalError(f"A scale must be a positive number. Received: {factors}.")
        growth = (self.boxes[:, 2:] - self.boxes[:, :2]) / 2 * np.subtract(factors, 1)
        return self._edit(parts, self.boxes + np.hstack([-growth, growth]), follow, hinged=True)

    def reshape(self, parts: Selector, box: Box, *, follow: bool = True) -> "Layout":
        """Give parts a new box. What hangs on them or lies in them goes along, unless `follow` is false."""
        return self._edit(parts, [box] * len(self.parts), follow)

    def mirror(self) -> "Layout":
        """Flip the whole object from left to right. A `left_arm` becomes a `right_arm`."""
        other = {a: b for pair in mirror_pairs(self.labels) for a, b in (pair, pair[::-1])}
        flipped = []
        for part in self.parts:
            x0, y0, x1, y1 = part.box
            mask = None if part.mask is None else part.mask[:, ::-1]
            flipped.append(replace(part, name=other.get(part.name, part.name), box=(-x1, y0, -x0, y1), mask=mask))
        return replace(self, parts=tuple(flipped))

    def _edit(self, parts: Selector, boxes: Any, follow: bool, hinged: bool = False) -> "Layout":
        chosen, locked = self.select(parts), {i for i, part in enumerate(self.parts) if part.locked}
        if chosen and locked.issuperset(chosen):
            raise OpalError(f"The {self.parts[chosen[0]].name!r} of this {self.category} is locked. Unlock it first.")
        alone = self._with_boxes({i: boxes[i] for i in chosen if i not in locked})
        if not follow:
            return alone
        before = self.instance_map()
        joints = find_joints(before, self.frame, self.boxes, self.names)
        attempts = following.attempts(joints, self.boxes, {i: alone.boxes[i] for i in chosen}, hinged, locked)
        allowed = count_pieces(before)
        tried = []
        for attempt in attempts:
            edited = self._with_boxes(dict(enumerate(attempt)))
            if count_pieces(after := edited.instance_map()) <= allowed:
                return edited
            tried.append((edited, after))
        for edited, after in tried if allowed == 1 else ():
            swept = replace(edited, parts=without_crumbs(edited.parts, edited.pixel_boxes(len(after)), after))
            if swept != edited and count_pieces(swept.instance_map()) == 1:
                return swept
        return min(tried, key=lambda each: count_pieces(each[1]))[0]

    def _with_boxes(self, boxes: Mapping[int, Any]) -> "Layout":
        parts = list(self.parts)
        for i, box in boxes.items():
            if tuple(box) != parts[i].box:
                parts[i] = replace(parts[i], box=box)
        return replace(self, parts=tuple(parts))

    def to_dict(self) -> dict[str, Any]:
        """The versioned JSON form."""
        return layout_format.encode(self.category, self.labels, self.parts, self.norms, self.source_map)

    @classmethod
    def from_dict(cls, data: Any) -> "Layout":
        """The inverse of `to_dict`."""
        return cls(*layout_format.decode(data))

    @classmethod
    def from_label_map(
        cls,
        label_map: Any,
        labels: Sequence[str] | None = None,
        category: str | None = None,
        taxonomy: Taxonomy | None = None,
    ) -> "Layout":
        """Read one object from a label map. `label_map()` and `image()` paint it back into that map, with its edits.

        Args:
            label_map: The path of a PNG, or `[height, width]` whole numbers.
            labels: The names of the values from 1; or from 0, if one is `background`. By default, those of the
                `labels.txt` or `labelmap.txt` beside the PNG.
            category: By default, the name of the PNG's folder.
            taxonomy: That of the model that will edit it, by default the preset's. It tells two legs from one torso in
                two pieces, and gives the paint order and the norms.
        """
        from opal_keras.data.editable import read_label_map  # the readers make layouts, so they import this module

        return read_label_map(label_map, labels, category, taxonomy or read_taxonomy())

    @classmethod
    def from_json(cls, text: str | bytes) -> "Layout":
        """Read the content of a file that `save` wrote."""
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise OpalError(f"A layout is a JSON file, and this is not valid JSON: {error}.") from error
        return cls.from_dict(data)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the layout as JSON."""
        with staged(path) as scratch:
            scratch.write_text(json.dumps(self.to_dict()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Layout":
        """Read a layout that `save` wrote."""
        try:
            if Path(path).stat().st_size > layout_format.MAX_BYTES:
                raise OpalError(f"A layout is at most {layout_format.MAX_BYTES >> 20} MB.")
            return cls.from_json(Path(path).read_bytes())
        except (OSError, OpalError) as error:
            raise OpalError(f"Cannot read the layout {path}: {error}") from error

    def __repr__(self) -> str:
        return f"Layout({self.category!r}, parts=[{', '.join(self.names)}])"

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.image(256).save(buffer, "PNG")
        return buffer.getvalue()
