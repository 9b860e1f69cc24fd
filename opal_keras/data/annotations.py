"""What every reader yields: objects as they were annotated, in the pixels of their images."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import cv2
import numpy as np

from opal_keras.data.limits import MAX_NAME
from opal_keras.errors import OpalError

BODY = "body"

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))  # come along when text is pasted or files are joined
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True, eq=False)
class AnnotatedPart:
    """One annotation.

    Args:
        name: The part's name.
        box: `(x0, y0, x1, y1)` in pixels; with a mask, whole numbers and tight.
        mask: `[y1 - y0, x1 - x0]` booleans, or `None` for a box alone.
        merged: Whether the mask may hold several instances, as a label map's do.
    """

    name: str
    box: tuple
    mask: np.ndarray | None = None
    merged: bool = False

    @classmethod
    def crop(
        cls, name: str, mask: np.ndarray, merged: bool = False, left: int = 0, top: int = 0
    ) -> "AnnotatedPart | None":
        """The part inside a boolean or `uint8` mask whose corner is at `(left, top)`; `None` if that is empty."""
        if mask.flags.f_contiguous:  # MATLAB and COCO store columns; a transposed view saves copying the image
            y, x, height, width = cv2.boundingRect(mask.T.view("uint8"))
        else:
            x, y, width, height = cv2.boundingRect(mask.view("uint8"))
        if not width:
            return None
        inside = np.ascontiguousarray(mask[y : y + height, x : x + width] != 0)
        return cls(name, (left + x, top + y, left + x + width, top + y + height), inside, merged)

    @property
    def area(self) -> float:
        """Pixels in the mask, or else in the box."""
        x0, y0, x1, y1 = self.box
        return (x1 - x0) * (y1 - y0) if self.mask is None else int(np.count_nonzero(self.mask))

    def within(self, box: Sequence[int]) -> np.ndarray:
        """The view of the mask that lies in `box`, which must overlap or border this part's."""
        assert self.mask is not None
        x, y = self.box[:2]
        return self.mask[max(box[1] - y, 0) : max(box[3] - y, 0), max(box[0] - x, 0) : max(box[2] - x, 0)]


@dataclass(frozen=True, eq=False)
class AnnotatedObject:
    """One object, before any resampling.

    Args:
        source: Identifies the source image, as in `Dataset.sources`.
        file: The file that it was read from.
        place: Where in that file, such as `annotation 12`; empty if the file holds one object.
        category: The category's name.
        parts: At least one annotation.
        labels: Every part name that the file lists for the category, used or not.
        inferred: Whether the masks were inferred from an outline and boxes.
        attributes: What else the annotation states, such as `{"pose": "left"}`.
        aliases: The sources that other formats give the same image.
    """

    source: str
    file: str
    place: str
    category: str
    parts: Sequence[AnnotatedPart]
    labels: Sequence[str] = ()
    inferred: bool = False
    attributes: Mapping[str, str] = field(default_factory=dict)
    aliases: Sequence[str] = ()

    @property
    def has_masks(self) -> bool:
        """Whether every part has a mask."""
        return all(part.mask is not None for part in self.parts)

    @property
    def box(self) -> tuple:
        """The box around all parts, in pixels."""
        x0, y0, x1, y1 = zip(*(part.box for part in self.parts), strict=True)
        return min(x0), min(y0), max(x1), max(y1)

    def label_map(self, labels: Sequence[str]) -> np.ndarray:
        """The pixels in `box`, where `labels[i]` has the value `i + 1`. Smaller parts lie on top. Needs masks."""
        left, top, right, bottom = self.box
        values = np.zeros((bottom - top, right - left), "uint8")
        for part in sorted(self.parts, key=lambda part: -part.area):
            x0, y0, x1, y1 = part.box
            values[y0 - top : y1 - top, x0 - left : x1 - left][part.mask] = labels.index(part.name) + 1
        return values


@dataclass(frozen=True)
class Note:
    """A remark on the data: its file, its place there (empty for the whole file), and the reason."""

    file: str
    place: str
    reason: str
    category: str = ""

    def __str__(self) -> str:
        return _printable(f"{locate(self.file, self.place)}: {self.reason}")


class Skipped(Note):
    """Something that was left out."""


class Doubt(Note):
    """Something that was read, but may not mean what it was taken for."""


Reading = AnnotatedObject | Note
Task = Callable[[], list[Reading]]  # reads one file or object; small enough to send to another process


def locate(file: str, place: str) -> str:
    """How an object is named to the user."""
    return _printable(f"{file}, {place}" if place else file)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def remainder(whole: AnnotatedPart, parts: Sequence[AnnotatedPart]) -> AnnotatedPart | None:
    """What `parts` leave of an object's mask, as a part called `body`."""
    assert whole.mask is not None
    rest = AnnotatedPart(BODY, whole.box, whole.mask.copy())
    for part in parts:
        rest.within(part.box)[part.within(whole.box)] = False
    return AnnotatedPart.crop(BODY, rest.within(rest.box), False, *whole.box[:2])


def clean_name(name: object) -> str:
    """A category's or part's name in one spelling: composed accents, single spaces, one line."""
    text = unicodedata.normalize("NFC", name) if isinstance(name, str) else ""
    cleaned = " ".join(text.translate(_INVISIBLE).split())
    if not 0 < len(cleaned) <= MAX_NAME or _UNPRINTABLE.search(cleaned):
        raise OpalError(f"A name is from 1 to {MAX_NAME} printable characters. Received: {repr(name)[:60]}.")
    return cleaned


def is_background(name: str) -> bool:
    """Whether a label stands for no part."""
    return name.strip("_").lower() == "background"


@contextmanager
def naming(file: str | os.PathLike[str], kind: str = "", *faults: type[Exception]) -> Iterator[None]:
    """Put the file's name before an `OpalError`, and turn a decoder's `faults` into one that says it is no `kind`."""
    try:
        yield
    except OpalError as error:
        raise OpalError(f"{file}: {error}") from error
    except faults as error:
        raise OpalError(f"{file}: Cannot be read as {kind}: {' '.join(str(error).split()).rstrip('.')}.") from error


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that systems leave behind, such as `.DS_Store` or `._0001.png`."""
    return name == "__MACOSX" or (name.startswith(".") and name not in (".", ".."))
