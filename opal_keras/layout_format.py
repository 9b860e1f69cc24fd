"""The JSON form of a layout. Every version that was ever released must keep opening.

A key that a reader may ignore, as "locked", "norms" and "source_map" are, is written only where it is used, and
needs no new version.
"""

import base64
import io
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin
from zlib_ng import zlib_ng

from opal_keras.errors import OpalError
from opal_keras.norms import Norms
from opal_keras.painting import MASK_SIZE, MAX_SIZE
from opal_keras.part import Part
from opal_keras.source_map import BACKGROUND, LEGEND_FILES, SourceMap

FORMAT, VERSION = "opal-layout", 1
MAX_BYTES = 4 << 20


def encode(
    category: str, labels: Sequence[str], parts: Sequence[Part], norms: Norms | None, source: SourceMap | None
) -> dict[str, Any]:
    """Plain data for JSON. A mask is its 64 x 64 bytes, row by row, through zlib and base64."""
    data: dict[str, Any] = {"format": FORMAT, "version": VERSION, "category": category, "labels": list(labels)}
    data["parts"] = list(map(_encode_part, parts))
    if norms:
        data["norms"] = norms.to_dict()
    if source:
        data["source_map"] = _encode_source(source)
    return data


def decode(data: Any) -> tuple[str, tuple[Part, ...], tuple[str, ...], Norms | None, SourceMap | None]:
    """The fields of a `Layout`."""
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise OpalError(f'A layout is a JSON object with "format": "{FORMAT}".')
    if data.get("version") != VERSION:
        raise OpalError(f"This release reads layout version {VERSION}. Received: version {data.get('version')!r}.")
    category, labels, parts = _field(data, "category", str), _field(data, "labels", list), _field(data, "parts", list)
    if not all(isinstance(label, str) for label in labels) or len(set(labels)) < len(labels):
        raise OpalError('A layout\'s "labels" must be names, each once.')
    if not category.strip() or any("\ud800" <= letter <= "\udfff" for letter in "".join([category, *labels])):
        raise OpalError('A layout\'s "category" must not be empty, and its names must be valid Unicode.')
    norms = None if data.get("norms") is None else Norms.from_dict(data["norms"])
    source = None if data.get("source_map") is None else _decode_source(data["source_map"])
    return category, tuple(map(_decode_part, parts)), tuple(labels), norms, source


def _field(entry: Any, key: str, kind: type) -> Any:
    if not isinstance(entry, dict) or not isinstance(entry.get(key), kind):
        raise OpalError(f'A layout\'s "{key}" is missing or is not a {"list" if kind is list else "string"}.')
    return entry[key]


def _encode_part(part: Part) -> dict[str, Any]:
    mask = None if part.mask is None else _encode_mask(part.mask)
    entry: dict[str, Any] = {"name": part.name, "box": list(part.box), "mask": mask}
    return entry | ({"locked": True} if part.locked else {})


def _decode_part(entry: Any) -> Part:
    name, box = _field(entry, "name", str), _field(entry, "box", list)
    if not all(type(value) in (int, float) and abs(value) < 1e30 for value in box):
        raise OpalError(f"The box of {name!r} must be four finite numbers. Received: {box}.")
    if not isinstance(locked := entry.get("locked", False), bool):
        raise OpalError(f'The "locked" of {name!r} must be true or false. Received: {locked!r:.40}.')
    return Part(name, box, None if entry.get("mask") is None else _decode_mask(name, entry["mask"]), locked)


def _decode_mask(name: str, text: str) -> np.ndarray:
    try:
        pixels = zlib.decompressobj().decompress(base64.b64decode(text), MASK_SIZE**2 + 1)
        return np.frombuffer(pixels, "uint8").reshape(MASK_SIZE, MASK_SIZE)
    except (TypeError, ValueError, zlib.error) as error:
        raise OpalError(f"The mask of {name!r} is damaged: {error}.") from error


def _encode_mask(mask: np.ndarray) -> str:
    # With the standard library's zlib, this would be most of the work of writing an object.
    return base64.b64encode(zlib_ng.compress(mask.tobytes(), 1)).decode()


def _encode_source(source: SourceMap) -> dict[str, Any]:
    return {
        "picture": _encode_picture(source.picture),
        "inks": dict(source.inks),
        "legend": list(source.legend),
        "parts": list(map(_encode_part, source.parts)),
        "instances": _encode_picture(Image.fromarray(source.instances)),
    }


def _decode_source(entry: Any) -> SourceMap:
    try:
        picture, instances = _decode_picture(entry["picture"]), np.array(_decode_picture(entry["instances"]))
        parts = list(map(_decode_part, entry["parts"]))
        (file, text), inks, pixel = entry["legend"], entry["inks"], np.asarray(picture.crop((0, 0, 1, 1)))[0, 0]
        is_sound = (
            (instances.shape, instances.dtype) == (picture.size[::-1], np.uint8)
            and np.unique(instances[instances > 0]).tolist() == list(range(1, len(parts) + 1))
            and {part.mask is None for part in parts} == {False}
            and np.array([inks[BACKGROUND], *inks.values()], pixel.dtype).shape[1:] == pixel.shape
            and file in LEGEND_FILES
            and text.encode()
        )
    except (AttributeError, KeyError, OSError, OverflowError, SyntaxError, TypeError, ValueError) as error:
        raise OpalError(f'The "source_map" is damaged: {error}.') from error
    if not is_sound:
        raise OpalError('The "source_map" is damaged: its entries do not fit each other.')
    return SourceMap(picture, inks, (file, text), parts, instances)


def _encode_picture(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def _decode_picture(text: str) -> Image.Image:
    with PngImagePlugin.PngImageFile(io.BytesIO(base64.b64decode(text))) as picture:
        if max(picture.size) > MAX_SIZE:
            raise ValueError(f"a map is at most {MAX_SIZE} pixels a side")
        return picture.copy()
