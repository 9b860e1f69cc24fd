"""The label map that a layout was read from, and how an edited layout is painted back into it.

A part's 64 x 64 mask is coarser than the map. So a part is painted from the map's own pixels wherever its mask is still
the one that was read, and only a pixel whose part has changed is written.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from opal_keras.errors import OpalError
from opal_keras.painting import place, stack
from opal_keras.palette import PALETTE
from opal_keras.part import Part
from opal_keras.taxonomy import name_key

BACKGROUND = ""  # its key among the inks, which no part can have
# Lists of values (ours, and labelme's two), and of colours.
LEGEND_FILES = ("labels.txt", "class_names.txt", "label_names.txt", "labelmap.txt")

Ink = int | list[int]

_REACH = np.ones((5, 5), "uint8")  # around a changed pixel of a mask, in that mask's pixels


@dataclass(frozen=True, eq=False)
class SourceMap:
    """A user's label map, with the parts that were read from it.

    Args:
        picture: The map, in its own mode and with its palette.
        inks: The pixel that stands for each label, by `name_key`, and for `BACKGROUND`.
        legend: The name and the text of the file that names the labels.
        parts: The parts as they were read.
        instances: `[height, width]` `uint8`, in which `parts[i]` has the value `i + 1`.
    """

    picture: Image.Image
    inks: Mapping[str, Ink]
    legend: tuple[str, str]
    parts: Sequence[Part]
    instances: np.ndarray

    def ink(self, name: str) -> Ink:
        """The pixel that stands for a part."""
        if name_key(name) not in self.inks:
            raise OpalError(
                f"The map's {self.legend[0]} has no {name!r}, so that part cannot be painted. Add it there."
            )
        return self.inks[name_key(name)]

    def instance_map(self, parts: Sequence[Part]) -> np.ndarray:
        """`instances` for these parts in place of its own. What lies past the map's edge is cut off."""
        left, top, width, height = cv2.boundingRect(self.instances)
        centre, zoom = np.tile((left + width / 2, top + height / 2), 2), max(width, height) / 2
        boxes = np.array([part.box for part in parts]) * zoom + centre
        placed = [
            place(self._sharpest(part), box, self.instances.shape) for part, box in zip(parts, boxes, strict=True)
        ]
        return stack(placed, self.instances.shape)[0]

    def paint(self, parts: Sequence[Part]) -> Image.Image:
        """The map with these parts in place of its own."""
        instances = self.instance_map(parts)
        names = list(dict.fromkeys([BACKGROUND, *(name_key(part.name) for part in (*self.parts, *parts))]))
        before, after = (
            np.array([0, *(names.index(name_key(part.name)) for part in each)], "uint16")[values]
            for each, values in ((self.parts, self.instances), (parts, instances))
        )
        pixels, changed = np.array(self.picture), before != after
        pixels[changed] = np.array(list(map(self.ink, names)), pixels.dtype)[after[changed]]
        picture = self.picture.copy()
        picture.frombytes(Image.fromarray(pixels).tobytes())
        if picture.mode == "P":  # a PNG's values must all be in its palette, which may have held only those in use
            palette = picture.getpalette() or []
            picture.putpalette(palette + PALETTE[len(palette) // 3 : int(pixels.max()) + 1].ravel().tolist())
        return picture

    def _sharpest(self, part: Part) -> np.ndarray | None:
        """A part's mask, with the map's own pixels where it has not changed."""
        if part.mask is None:
            return None
        in_place = [i for i, old in enumerate(self.parts) if (old.name, old.box) == (part.name, part.box)]
        for i in (*in_place, *range(len(self.parts))):
            for columns in (slice(None), slice(None, None, -1)):  # as it was, or mirrored
                if np.array_equal(np.asarray(self.parts[i].mask), part.mask[:, columns]):
                    return np.ascontiguousarray(self._pixels_of(i)[:, columns])
        if not in_place:
            return part.mask
        exact, old = self._pixels_of(in_place[0]), np.asarray(self.parts[in_place[0]].mask)
        changed = cv2.dilate(((old > 127) != (part.mask > 127)).view("uint8") * np.uint8(255), _REACH)
        reached, new = (cv2.resize(mask, exact.shape[::-1]) for mask in (changed, part.mask))
        return np.where(reached > 127, new, exact)

    def _pixels_of(self, index: int) -> np.ndarray:
        inside = (self.instances == index + 1).view("uint8")
        x, y, width, height = cv2.boundingRect(inside)
        return inside[y : y + height, x : x + width] * np.uint8(255)
