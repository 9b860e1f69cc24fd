"""Folders of PNG label maps, one object each, beside a list of names."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from opal_keras.data import limits
from opal_keras.data.annotations import AnnotatedObject, AnnotatedPart, Doubt, Reading, Skipped, Task, naming
from opal_keras.data.readers import map_faults
from opal_keras.data.readers.legends import COLOUR_LIST, Legend, Names, read_legend
from opal_keras.data.splitting import sources_of
from opal_keras.errors import OpalError

FAULTS = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)  # of a damaged picture
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
NAMELESS = ("label.png", "mask.png")  # tools that give each image a folder call every map so

_VOID_VALUE, _VOID_COLOUR = 255, 0xE0E0C0  # VOC's outline around objects
_GREY = 0x010101


def tasks(category: str, folders: list[tuple[list[Path], list[Path]]]) -> list[Task]:
    """One task for each picture of `folders`, which are pairs of lists of names and the pictures that they name."""
    found: list[Task] = []
    for lists, pictures in folders:
        legend, doubts = settle_void(read_legend(lists), pictures, category)
        found += [partial(_read_map, file, category, legend, doubts) for file in pictures]
    return found


def settle_void(legend: Legend, pictures: list[Path], category: str) -> tuple[Legend, list[Doubt]]:
    """Where no map has the last label but some have 255, and not as a band around the object, 255 may be that label."""
    last = max(legend.values)
    if not legend.by_value or _VOID_VALUE in legend.values or not legend.values[last]:
        return legend, []
    unused, solid, bands = {value for value, name in legend.values.items() if name}, 0, 0
    for file in pictures:
        pixels, names = _decode_file(file, legend)
        unused -= set(names)
        if last not in unused:
            return legend, []
        if _VOID_VALUE in names:
            void = pixels == _VOID_VALUE
            band = map_faults.looks_void(void, _foreground(pixels, names))
            solid, bands = solid + (not band), bands + band
    if solid <= bands:
        return legend, []
    reason = f"no map has the value {last} of {legend.values[last]!r}, but some have {_VOID_VALUE}, which is read as "
    if unused == {last}:
        values = {_VOID_VALUE if value == last else value: name for value, name in legend.values.items()}
        legend = replace(legend, values=values)
    reason += "that part and not as void" if unused == {last} else "void and not as that part"
    return legend, [Doubt(str(legend.file), "", reason, category)]


def _read_map(file: Path, category: str, legend: Legend, doubts: list[Doubt]) -> list[Reading]:
    pixels, names = _decode_file(file, legend)
    with naming(file):
        parts = find_parts(pixels, names)
    if not parts:
        return [Skipped(str(file), "", f"the map is all background or void ({_VOID_VALUE})", category)]
    sources = _sources(file, category, _foreground(pixels, names))
    labels = [name for name in (*legend.values.values(), *legend.colours.values()) if name]
    annotated = AnnotatedObject(sources[0], str(file), "", category, parts, labels, aliases=sources)
    faults = (Doubt(str(place), "", reason, category) for place, reason in _faults(file, pixels, names, legend))
    return [*doubts, *faults, annotated]


def _sources(file: Path, category: str, foreground: np.ndarray) -> tuple[str, ...]:
    """The map's source, and then its aliases."""
    image, at, number = file.stem.rpartition("@")
    if at and number.isdecimal():
        return sources_of(image, foreground)[::-1]
    sources = sources_of(file.name, foreground)
    if file.name.lower() not in NAMELESS:
        return sources
    folder = file.absolute().parent
    if folder.name == category:  # nothing names the image, so its content does
        return sources[0].partition("/")[2], sources[0]
    return *sources_of(folder.name.removesuffix("_json"), foreground), sources[0]


def _faults(file: Path, pixels: np.ndarray, names: Names, legend: Legend) -> Iterator[tuple[Path, str]]:
    if map_faults.is_blurred(pixels):
        yield file, "it seems resized bilinearly, and its blurred rims are read as other parts; use nearest neighbour"
    if legend.by_value and names.get(0) and map_faults.frames(pixels == 0):
        advice = "if that line is a title, it shifts every name by one: begin it with #"
        yield legend.file, f"value 0 surrounds objects like a background, but its line says {names[0]!r}; {advice}"


def find_parts(pixels: np.ndarray, names: Names) -> list[AnnotatedPart]:
    """One merged mask for each part that `decode` found."""
    codes: dict[str, list[int]] = {}
    for code, name in names.items():
        if name:
            codes.setdefault(name, []).append(code)
    if len(codes) > limits.MAX_PARTS:
        raise OpalError(f"A category has at most {limits.MAX_PARTS} parts. Received: {len(codes)}.")
    parts = []
    for name in sorted(codes):
        mask = pixels == codes[name][0] if len(codes[name]) == 1 else np.isin(pixels, codes[name])
        parts.append(AnnotatedPart.crop(name, mask, merged=True))
    return list(filter(None, parts))


def _foreground(pixels: np.ndarray, names: Names) -> np.ndarray:
    return np.isin(pixels, [code for code, name in names.items() if name], kind="sort")


def _decode_file(file: Path, legend: Legend) -> tuple[np.ndarray, Names]:
    with naming(file, "a PNG", *FAULTS):
        return decode(file, legend)


def decode(file: Path | BinaryIO, legend: Legend) -> tuple[np.ndarray, Names]:
    """The map's pixels as values or colours, and the name of each that occurs."""
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning), Image.open(file) as image:
        if image.format != "PNG":
            raise OpalError(f"A label map is a PNG, and this is a {image.format}. Move photographs out of the folder.")
        limits.check_image_size(*image.size)
        image.verify()  # decoding alone does not look at the checksums
    with Image.open(file) as image:
        if is_in_colour(image, legend):
            return _name_colours(np.asarray(image.convert("RGBA")), legend)
        return _name_values(np.asarray(image), legend)


def is_in_colour(image: Image.Image, legend: Legend) -> bool:
    """Whether a picture's colours count, rather than its values."""
    if image.mode in ("RGB", "RGBA", "LA"):
        return True
    if legend.by_value:
        return False
    # An optimiser stores a picture whose colours are all grey as a grey one.
    greys = _occurring(np.asarray(image.convert("L"))) if image.mode in ("1", "L") else []
    return image.mode == "P" or (bool(greys) and all(grey * _GREY in legend.colours for grey in greys))


def _name_values(pixels: np.ndarray, legend: Legend) -> tuple[np.ndarray, Names]:
    found = _occurring(pixels)
    unnamed = [value for value in found if value not in legend.values and value != _VOID_VALUE]
    if unnamed:
        raise OpalError(
            f"The value {unnamed[0]} has no name in {legend.file.name}, which names 0 to {max(legend.values)}."
            + _photograph_hint(unnamed)
        )
    return pixels, {value: legend.values.get(value) for value in found}


def _name_colours(rgba: np.ndarray, legend: Legend) -> tuple[np.ndarray, Names]:
    pixels = np.where(rgba[..., 3] > 0, (rgba.view(">u4")[..., 0] >> 8).astype("int32"), -1)
    known: Names = {-1: None, _VOID_COLOUR: None, **legend.colours}  # -1 is transparent
    found = _occurring(pixels)
    if not legend.colours and all(colour == -1 or colour % _GREY == 0 for colour in found):
        background = next(value for value, name in legend.values.items() if name is None)
        return _name_values(np.where(pixels < 0, background, pixels // _GREY), legend)
    unnamed = [colour for colour in found if colour not in known]
    if unnamed or not legend.colours:
        colour = ",".join(map(str, (unnamed or found)[-1].to_bytes(3)))
        missing = "" if legend.colours else ", which a map in colour needs (name:r,g,b:: on each line)"
        raise OpalError(f"The colour {colour} has no name in {COLOUR_LIST}{missing}." + _photograph_hint(unnamed))
    return pixels, {colour: known[colour] for colour in found}


def _occurring(pixels: np.ndarray) -> list[int]:
    flat = pixels.ravel()  # the first pixel of each run is enough, and far less to sort
    return [int(value) for value in np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))]


def _photograph_hint(unnamed: list[int]) -> str:
    return f" Nor do {len(unnamed) - 1} others: is it a photograph, or smoothly resized?" if len(unnamed) > 8 else ""
