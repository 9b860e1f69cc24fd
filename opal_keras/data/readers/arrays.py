"""Objects that are already in memory: arrays of masks, and layouts."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from opal_keras.data import limits
from opal_keras.data.annotations import AnnotatedObject, AnnotatedPart, Skipped, clean_name, is_background, naming
from opal_keras.data.part_table import pack_masks
from opal_keras.data.preparation.objects import PreparedObject, normalise, prepare
from opal_keras.data.splitting import digest, source_of
from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.painting import place

_CANVAS = 128  # on which a layout's contacts are found


def prepare_masks(
    category: str | Sequence[str], masks: Iterable[Any], names: Sequence[Any], sources: Sequence[str] | None
) -> Iterator[PreparedObject | Skipped]:
    """The arguments are those of `Dataset.from_masks`."""
    if isinstance(names, str):
        raise OpalError(f"`names` is a list of part names, or one list an object. Received: {names!r}.")
    shared_names = all(isinstance(name, str) for name in names)
    lists: dict[str, Any] = {
        "category": None if isinstance(category, str) else category,
        "names": None if shared_names else names,
        "sources": sources,
    }
    count, flat_masks = 0, 0
    for i, array in enumerate(masks):
        _check_lengths(lists, count := i + 1, at_least=True)
        origin = f"object {i}"
        with naming(origin, "an array", ValueError):
            name = clean_name(category if isinstance(category, str) else category[i])
            labels = [clean_name(label) for label in (names if shared_names else names[i])]
            parts = _crop_parts(array := np.asarray(array), labels)
        flat_masks += array.ndim == 2 and bool(np.isin(array, (0, 1, 255)).all())
        if not parts:
            yield Skipped(origin, "", "every mask is empty", name)
            continue
        prepared = prepare(AnnotatedObject("", origin, "", name, parts, labels))
        yield replace(prepared, source=_content(prepared) if sources is None else source_of(str(sources[i])))
    _check_lengths(lists, count, at_least=False)
    if shared_names and flat_masks == count == len(names) > 1:
        raise OpalError(f"`masks` has one entry an object, and these look like {count} parts of one. Pass [masks].")


def _check_lengths(lists: dict[str, Sized | None], count: int, at_least: bool) -> None:
    for argument, values in lists.items():
        if values is not None and (len(values) < count if at_least else len(values) != count):
            objects = f"at least {count}" if at_least else count
            raise OpalError(f"`{argument}` needs one entry an object. Received: {len(values)} for {objects} objects.")


def _crop_parts(array: np.ndarray, names: list[str]) -> list[AnnotatedPart]:
    if len(names) > limits.MAX_PARTS:
        raise OpalError(f"An object has at most {limits.MAX_PARTS} parts. Received: {len(names)} names.")
    if array.dtype.kind not in "biuf" or not (array.ndim == 2 or (array.ndim == 3 and len(array) == len(names))):
        raise OpalError(
            f"Masks are [{len(names)}, height, width], one for each name, or a [height, width] label map. "
            f"Received: shape {array.shape}, {array.dtype}."
        )
    limits.check_image_size(array.shape[-1], array.shape[-2])
    if array.ndim == 2:
        if any(map(is_background, names)):
            raise OpalError("Leave the background out of `names`: it is 0, and `names[i]` has the value `i + 1`.")
        if (unnamed := np.setdiff1d(array, [*range(len(names) + 1), 255])).size:
            raise OpalError(f"The value {unnamed[0]} has no name: `names` covers 1 to {len(names)}.")
        masks: Iterable[np.ndarray] = (array == i + 1 for i in range(len(names)))
    else:
        if not (array.min(initial=0) >= 0 and array.max(initial=0) <= 255):
            raise OpalError(f"A mask runs from 0 to 1, or to 255. Received: {array.min()} to {array.max()}.")
        masks = (mask > (0.5 if array.dtype.kind == "f" and mask.max() <= 1 else mask.max() / 2) for mask in array)
    repeats = Counter(names)
    parts = (AnnotatedPart.crop(name, mask, repeats[name] == 1) for name, mask in zip(names, masks, strict=True))
    return [part for part in parts if part and not is_background(part.name)]


def prepare_layouts(layouts: Iterable[Layout]) -> Iterator[PreparedObject]:
    """Layouts keep their own boxes and masks; only their contacts are measured, on a canvas."""
    for i, layout in enumerate(layouts):
        boxes, _ = normalise(layout.boxes)
        parts = []
        for part, box in zip(layout.parts, (boxes + 1) * (_CANVAS / 2), strict=True):
            (rows, columns), coverage = place(part.mask, box.tolist(), _CANVAS)
            inside = coverage >= min(coverage.max(), 128)
            parts.append(AnnotatedPart(part.name, (columns.start, rows.start, columns.stop, rows.stop), inside))
        prepared = prepare(AnnotatedObject("", f"layout {i}", "", layout.category, parts, layout.labels))
        masks = pack_masks(np.array([part.mask for part in layout.parts])) if layout.has_masks else None
        prepared = replace(prepared, boxes=boxes, masks=masks)
        yield replace(prepared, source=_content(prepared))


def _content(prepared: PreparedObject) -> str:
    """An object without an image is its own source."""
    return digest(json.dumps([prepared.names, prepared.boxes.astype("float64").round(4).tolist()]).encode())
