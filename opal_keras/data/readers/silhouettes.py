"""Binary masks: arrays, PNGs, and the instances of a COCO file."""

import os
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from opal_keras.data.annotations import Skipped, is_clutter, naming
from opal_keras.data.readers import coco, coco_masks
from opal_keras.data.readers.coco_objects import Entry, image_name, image_size, place_of
from opal_keras.data.readers.label_maps import FAULTS, PICTURES
from opal_keras.errors import OpalError
from opal_keras.painting import MAX_SIZE

_FRAMED = 0.98  # of a picture's border, in a mask whose background is the bright part


class Silhouette(NamedTuple):
    """A mask that is read when it is needed.

    Attributes:
        stem: Its image's name, without folder or suffix.
        number: Its place among that image's instances of the category, if there are several.
        category: What its file or its folder calls it.
    """

    stem: str
    number: int | None
    category: str
    read: Callable[[], np.ndarray]


def read_mask(mask: Any) -> np.ndarray:
    """`[height, width]` booleans from an array, a picture or the path of a PNG. Soft edges are cut half-way."""
    if not isinstance(mask, str | os.PathLike):
        return _inside(_values(mask) if isinstance(mask, Image.Image) else np.asarray(mask))
    with (
        naming(mask, "a PNG", *FAULTS),
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        Image.open(Path(mask).expanduser()) as image,
    ):
        if image.format != "PNG":
            raise OpalError(f"A mask is a PNG, and this is a {image.format}. Move photographs out of the folder.")
        _check_size(image.size)
        return _inside(_values(image))


def _check_size(sides: tuple[int, ...]) -> None:
    if max(sides) > MAX_SIZE:
        raise OpalError(f"A mask is at most {MAX_SIZE} pixels a side. Received: {max(sides)}.")


def _values(image: Image.Image) -> np.ndarray:
    if image.has_transparency_data and (alpha := np.asarray(image.convert("RGBA"))[..., 3]).min() < alpha.max():
        return alpha
    return np.asarray(image.convert("RGB")).max(2) if image.mode in ("P", "RGB", "RGBA", "LA") else np.asarray(image)


def _inside(values: np.ndarray) -> np.ndarray:
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf" or not 0 <= values.min() < np.inf:
        raise OpalError(f"A mask is [height, width] numbers from 0. Received: shape {values.shape}, {values.dtype}.")
    _check_size(values.shape)
    if not (peak := values.max()):
        raise OpalError("The mask is empty.")
    inside = values > peak / 2
    is_probability, between = values.dtype.kind == "f" and peak <= 1, np.count_nonzero((values > 0) & (values < peak))
    if between and not is_probability and (peak < 128 or between > np.count_nonzero(values == peak)):
        shown = ", ".join(map(str, np.unique(values)[:6].tolist()))
        raise OpalError(f"A mask has one value for its object and 0 around it. This has the values {shown}, ...")
    if np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]]).mean() > _FRAMED:
        raise OpalError("The mask fills the picture's whole border. The background must be black: invert it.")
    return inside


def find(path: Path) -> tuple[list[Silhouette], list[Skipped]]:
    """The masks of a PNG, of a folder of PNGs or of a COCO file, in order, and the annotations that are none."""
    if path.suffix.lower() == ".json" and path.is_file():
        return _instances(path)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    pictures = [file for file in files if file.suffix.lower() in PICTURES and not is_clutter(file.name)]
    if not pictures:
        raise OpalError(f"{path}: There is no PNG here. Name a PNG, a folder of them, or a COCO .json file.")
    return [Silhouette(file.stem, None, file.absolute().parent.name, partial(read_mask, file)) for file in pictures], []


def _instances(file: Path) -> tuple[list[Silhouette], list[Skipped]]:
    kept, skipped = [], []
    for annotation, category, image in coco.instances(file):
        if annotation.get("iscrowd") in (1, "1"):
            skipped.append(Skipped(str(file), place_of(annotation), "it is a crowd, not one object", category))
        elif not coco_masks.has_outline(annotation):
            skipped.append(Skipped(str(file), place_of(annotation), "it has a box and no outline", category))
        else:
            kept.append((PureWindowsPath(image_name(image)).stem, category, partial(_decode, file, annotation, image)))
    totals, seen, found = Counter(entry[:2] for entry in kept), Counter[tuple[str, str]](), []
    for stem, category, read in kept:
        found.append(Silhouette(stem, seen[stem, category] if totals[stem, category] > 1 else None, category, read))
        seen[stem, category] += 1
    return found, skipped


def _decode(file: Path, annotation: Entry, image: Entry) -> np.ndarray:
    with naming(f"{file}, {place_of(annotation)}"):
        part = coco_masks.decode("", annotation, size := image_size(image), merged=False)
        x0, y0, x1, y1 = part.box
        _check_size(size or (y1, x1))
    inside = np.zeros(size or (y1, x1), bool)
    inside[y0:y1, x0:x1] = part.mask
    return inside
