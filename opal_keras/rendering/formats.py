"""The output formats by name."""

import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass

from opal_keras.layout import Layout, check_size
from opal_keras.rendering.coco import to_coco
from opal_keras.rendering.rasters import indexed_png, layers, png
from opal_keras.rendering.svg import to_svg
from opal_keras.taxonomy import find_name


@dataclass(frozen=True)
class Format:
    """One way to write an object as a single file."""

    title: str
    suffix: str
    encode: Callable[[Layout, int], bytes]


def _zipped_layers(layout: Layout, size: int) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, picture in layers(layout, size).items():
            archive.writestr(f"{name}.png", png(picture))
    return buffer.getvalue()


FORMATS = {
    "color": Format("Colour picture", ".png", lambda layout, size: png(layout.image(size))),
    "labels": Format("Label map", ".png", lambda layout, size: indexed_png(layout.label_map(size))),
    "instances": Format("Instance map", ".png", lambda layout, size: indexed_png(layout.instance_map(size))),
    "layers": Format("A layer per part", ".zip", _zipped_layers),
    "svg": Format("Vector paths", ".svg", lambda layout, size: to_svg(layout, size).encode()),
    "coco": Format("COCO annotations", ".json", lambda layout, size: to_coco([layout], size).encode()),
    "layout": Format("Editable layout", ".json", lambda layout, _: json.dumps(layout.to_dict()).encode()),
}
_SPELLINGS = {"colour": "color", "instance": "instances", "label": "labels", "json": "layout"}


def format_name(typed: str) -> str:
    """The key in `FORMATS` for a name as a user types it."""
    known, name = list(FORMATS), typed.strip().lower()
    return known[find_name("format", _SPELLINGS.get(name, name), known)]


def encode(layout: Layout, format: str, size: int = 256) -> bytes:
    """One object as the content of one file. `layers` is a zip of PNGs."""
    check_size(size)
    return FORMATS[format_name(format)].encode(layout, size)
