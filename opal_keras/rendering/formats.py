"""The output formats by name."""

import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass

from opal_keras.layout import Layout
from opal_keras.rendering.coco import to_coco
from opal_keras.rendering.labelling import Labelling, indexed, labelling_for
from opal_keras.rendering.rasters import indexed_png, layers, png
from opal_keras.rendering.sizes import Size, instance_map, read_size
from opal_keras.rendering.svg import to_svg
from opal_keras.taxonomy import find_name


@dataclass(frozen=True)
class Format:
    """One way to write an object as a single file."""

    title: str
    suffix: str
    encode: Callable[[Layout, Size, Labelling], bytes]


def label_png(layout: Layout, size: Size, labels: Labelling, comment: str = "") -> bytes:
    """The label map as a file."""
    return png(indexed(labels.label_map(layout, size), labels.colours), comment)


def _zipped_layers(layout: Layout, size: Size, labels: Labelling) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, picture in layers(layout, size, labels).items():
            archive.writestr(f"{name}.png", png(picture))
    return buffer.getvalue()


FORMATS = {
    "color": Format("Colour picture", ".png", lambda x, size, labels: png(labels.coloured(labels.label_map(x, size)))),
    "labels": Format("Label map", ".png", label_png),
    "instances": Format("Instance map", ".png", lambda x, size, _: indexed_png(instance_map(x, size))),
    "layers": Format("A layer per part", ".zip", _zipped_layers),
    "svg": Format("Vector paths", ".svg", lambda x, size, labels: to_svg(x, size, labels).encode()),
    "coco": Format("COCO annotations", ".json", lambda x, size, _: to_coco([x], size).encode()),
    "layout": Format("Editable layout", ".json", lambda x, *_: json.dumps(x.to_dict()).encode()),
}
_SPELLINGS = {"colour": "color", "instance": "instances", "label": "labels", "json": "layout"}


def format_name(typed: str) -> str:
    """The key in `FORMATS` for a name as a user types it."""
    known, name = list(FORMATS), typed.strip().lower()
    return known[find_name("format", _SPELLINGS.get(name, name), known)]


def encode(layout: Layout, format: str, size: Size = 256, labels: Labelling | None = None) -> bytes:
    """One object as the content of one file. `layers` is a zip of PNGs."""
    return FORMATS[format_name(format)].encode(layout, read_size(size), labelling_for(layout, labels))
