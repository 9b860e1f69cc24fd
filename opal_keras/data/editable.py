"""A user's label map as a layout that remembers it."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from opal_keras.data.annotations import AnnotatedObject, AnnotatedPart, clean_name, is_background, naming
from opal_keras.data.part_table import unpack_masks
from opal_keras.data.preparation.contact import reach_of
from opal_keras.data.preparation.instances import nearest_kept, separate
from opal_keras.data.preparation.objects import prepare
from opal_keras.data.readers import label_maps
from opal_keras.data.readers.discovery import home_of
from opal_keras.data.readers.legends import COLOUR_LIST, Legend, name_lines, read_legend
from opal_keras.errors import OpalError
from opal_keras.layout import Layout, Part
from opal_keras.painting import MAX_SIZE
from opal_keras.source_map import BACKGROUND, LEGEND_FILES, Ink, SourceMap
from opal_keras.taxonomy import MAX_SLOTS, Category, Taxonomy, name_key

_OPAQUE = 255
_NEIGHBOURS = 32  # the maps that help to tell whether 255 is a label


def read_label_map(label_map: Any, labels: Sequence[str] | None, category: str | None, taxonomy: Taxonomy) -> Layout:
    """The arguments are those of `Layout.from_label_map`."""
    if not isinstance(label_map, str | os.PathLike):
        if labels is None:
            raise OpalError("An array needs `labels`: the names of its values.")
        return _read(_as_png(label_map), *_given_legend(labels), category or "object", taxonomy)
    path = Path(label_map).expanduser()
    if not path.is_file():
        raise OpalError(f"{path}: No such file.")
    folder = home_of(path)
    lists = [file for file in folder.iterdir() if file.name.lower() in LEGEND_FILES]
    if labels is not None:
        legend, texts = _given_legend(labels)
    elif lists:
        legend = read_legend(lists)
        if label_maps.settle_void(legend, [path], folder.name)[1]:
            beside = sorted(path.parent.glob("[!.]*.png"))[:_NEIGHBOURS]
            legend = label_maps.settle_void(legend, [path, *beside], folder.name)[0]
        texts = {file.name.lower(): file.read_text("utf-8-sig", "replace") for file in lists}
    else:
        raise OpalError(f"{path}: There is no labels.txt beside it that names its values, one a line.")
    with naming(path, "a PNG", *label_maps.FAULTS):
        return _read(path, legend, texts, category or folder.name, taxonomy)


def legend_of(labels: Sequence[str]) -> tuple[str, str]:
    """The `legend` of the source map of an array that has these labels."""
    return _given_legend(labels)[1].popitem()


def _given_legend(labels: Sequence[str]) -> tuple[Legend, dict[str, str]]:
    if isinstance(labels, str) or not isinstance(labels, Sequence):
        raise OpalError(f"`labels` is a list of names. Received: {labels!r:.80}.")
    lines = list(map(clean_name, labels))
    lines = lines if any(map(is_background, lines)) else ["background", *lines]
    return Legend(Path("`labels`"), name_lines(lines), {}, True), {"labels.txt": "\n".join([*lines, ""])}


def _as_png(label_map: Any) -> io.BytesIO:
    values, buffer = np.asarray(label_map), io.BytesIO()
    if (
        values.ndim != 2
        or not values.size
        or values.dtype.kind not in "biu"
        or values.min() < 0
        or values.max() > 65535
    ):
        raise OpalError(
            "A label map is a path, or [height, width] whole numbers from 0 to 65535. "
            f"Received: shape {values.shape}, {values.dtype}."
        )
    wide = values.dtype == "uint16" or values.max() > 255
    Image.fromarray(values.astype("uint16" if wide else "uint8")).save(buffer, "PNG", compress_level=1)
    return buffer


def _read(file: Path | io.BytesIO, legend: Legend, texts: dict[str, str], name: str, taxonomy: Taxonomy) -> Layout:
    pixels, names = label_maps.decode(file, legend)
    if max(pixels.shape) > MAX_SIZE:
        raise OpalError(f"A map to edit is at most {MAX_SIZE} pixels a side. Received: {max(pixels.shape)}.")
    merged = label_maps.find_parts(pixels, names)
    if not merged:
        raise OpalError("The map is all background or void.")
    with Image.open(file) as opened:
        picture, by_colour = opened.copy(), bool(legend.colours) and label_maps.is_in_colour(opened, legend)
    picture.info = {key: value for key, value in picture.info.items() if key == "transparency"}
    codes = legend.colours if by_colour else legend.values
    inks = {}
    for code, label in reversed(codes.items()):  # of a label's several codes, the first is painted
        if (ink := _ink(picture, code, by_colour)) is not None:
            inks[name_key(label or BACKGROUND)] = ink
    if picture.mode == "RGBA" and (clear := np.asarray(picture)[pixels < 0]).size:
        inks[BACKGROUND] = clear[0].tolist()
    list_name = COLOUR_LIST if by_colour else next(file for file in LEGEND_FILES if file in texts)

    whole = AnnotatedObject("", "", "", clean_name(name), merged)
    category = _known(taxonomy, whole)
    found, instances = _instances(whole, category), np.zeros(pixels.shape, "uint8")
    for value, part in enumerate(found, 1):
        x0, y0, x1, y1 = part.box
        instances[y0:y1, x0:x1][part.mask] = value
    prepared = prepare(AnnotatedObject("", "", "", whole.category, found))
    assert prepared.masks is not None
    parts = tuple(map(Part, prepared.names, prepared.boxes.tolist(), unpack_masks(prepared.masks)))
    source = SourceMap(picture, inks, (list_name, texts[list_name]), parts, instances)
    labels = tuple(dict.fromkeys(filter(None, codes.values())))
    return Layout(whole.category, parts, labels, category.norms if category else None, source)


def _ink(picture: Image.Image, code: int, by_colour: bool) -> Ink | None:
    """The pixel for a value or a colour, or `None` if the picture's mode has none. A palette grows to hold it."""
    rgb = list(code.to_bytes(3)) if by_colour else [code] * 3
    if picture.mode == "P" and by_colour:
        palette = np.reshape(picture.getpalette() or [], (-1, 3)).tolist()
        if rgb not in palette and len(palette) < 256:
            palette.append(rgb)
            picture.putpalette(np.array(palette, "uint8").tobytes())
        return palette.index(rgb) if rgb in palette else None
    if max(rgb) > {"1": 1, "I;16": 65535, "I": 65535}.get(picture.mode, 255):
        return None
    if picture.mode in ("RGB", "RGBA"):
        return [*rgb, _OPAQUE][: len(picture.mode)]
    return None if len(set(rgb)) > 1 else [rgb[0], _OPAQUE] if picture.mode == "LA" else rgb[0]


def _known(taxonomy: Taxonomy, whole: AnnotatedObject) -> Category | None:
    """The taxonomy's category for the object, if it has one with all the object's parts."""
    try:
        category = taxonomy[whole.category]
        category.request([part.name for part in whole.parts])
    except OpalError:
        return None
    return category


def _instances(whole: AnnotatedObject, category: Category | None) -> list[AnnotatedPart]:
    """The connected pieces of each part in paint order. Those beyond the part's slots join the nearest."""
    if category:
        parts = sorted(whole.parts, key=lambda part: category.slots.index(category.part_index(part.name)))
    else:
        parts = sorted(whole.parts, key=lambda part: -part.area)
    found = []
    for part in parts:
        pieces = sorted(separate(part, whole.parts, reach_of(whole)), key=lambda piece: -piece.area)
        slots = category.capacity[category.part_index(part.name)] if category else MAX_SLOTS // len(parts)
        hosts = nearest_kept(np.array([piece.box for piece in pieces]), np.arange(min(slots, len(pieces))))
        joined = [_join([pieces[i] for i in np.flatnonzero(hosts == host)]) for host in np.unique(hosts)]
        found += sorted(joined, key=lambda piece: piece.box[0] + piece.box[2])
    return found


def _join(pieces: list[AnnotatedPart]) -> AnnotatedPart:
    together = AnnotatedObject("", "", "", "", pieces)
    return AnnotatedPart(pieces[0].name, together.box, together.label_map([pieces[0].name]) > 0)
