"""Which image an object came from, and so which split it belongs to.

A source is `NAME` or `NAME/MARK`. The split looks at the name alone, so an image is on one side in every format
and folder. A model's record of its images looks at the mark too, so that someone else's `0001` is not taken for ours.
"""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

SHARES = (0.75, 0.15, 0.10)
_UNIQUE_DIGITS = 8  # as in 2008_000008; with fewer, as in IMG_0001, unrelated images share the name
# Roboflow exports augmented copies of cat.jpg as cat_jpg.rf.HASH.jpg.
_ENDING = re.compile(r"(_[a-z]{3,4}\.rf\.[0-9a-f]+)?\.(jpe?g|png|bmp|gif|tiff?|webp|mat)$", re.IGNORECASE)


def source_of(file_name: str, mark: str = "") -> str:
    """The source for an image's file name. `mark` tells images apart where the name is a common one."""
    name = unicodedata.normalize("NFC", _ENDING.sub("", re.split(r"[/\\]", file_name.strip())[-1]))
    return f"{name}/{mark}" if mark and sum(map(str.isdigit, name)) < _UNIQUE_DIGITS else name


def name_of(source: str) -> str:
    """The part of a source that decides its split."""
    return source.partition("/")[0]


def sources_of(file_name: str, foreground: np.ndarray) -> tuple[str, ...]:
    """What label maps, COCO files and formats without a mark call an image, from one object's pixels in it."""
    marks = digest(np.packbits(foreground).tobytes()), "{1}x{0}".format(*foreground.shape), ""
    return tuple(source_of(file_name, mark) for mark in marks)


def digest(content: bytes) -> str:
    """Twelve hexadecimal digits, the same on every machine."""
    return hashlib.sha256(content).hexdigest()[:12]


def source_id(source: str) -> str:
    """The short hash by which a model records an image that it trained on."""
    return digest(source.encode(errors="replace"))


def assign_splits(sources: Sequence[str], seed: int) -> np.ndarray:
    """For each source, 0 (train), 1 (validation) or 2 (test)."""
    draws = [int(source_id(f"{seed}:{name_of(source)}"), 16) / 16**12 for source in sources]
    return np.searchsorted(np.cumsum(SHARES[:2]), draws, side="right")
