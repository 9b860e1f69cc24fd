"""Folders of PNG label maps, one object each, beside a list of names."""

import re
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from opal_keras.data import limits
from opal_keras.data.annotations import (
    AnnotatedObject,
    AnnotatedPart,
    Reading,
    Skipped,
    Task,
    clean_name,
    is_background,
    naming,
)
from opal_keras.data.splitting import digest, source_of
from opal_keras.errors import OpalError
from opal_keras.source_map import LEGEND_FILES

*VALUE_LISTS, COLOUR_LIST = LEGEND_FILES
FAULTS = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)  # of a damaged picture
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")

_IGNORE = "__ignore__"
_VOID_VALUE, _VOID_COLOUR = 255, 0xE0E0C0  # VOC's outline around objects
_GREY = 0x010101
_COLOUR_LINE = re.compile(r"(.+?):\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*(:.*)?")

_Names = dict[int, str | None]  # a value or 0xRRGGBB -> its part, or None for no part


@dataclass(frozen=True)
class Legend:
    """What a folder's lists of names say."""

    file: str
    values: _Names
    colours: _Names
    by_value: bool  # whether an indexed map's values count, rather than its palette


def tasks(category: str, files: list[Path]) -> list[Task]:
    """One task for each picture among `files`, which also hold the folder's lists of names."""
    legend = read_legend(files)
    return [partial(_read_map, file, category, legend) for file in files if file.suffix.lower() in PICTURES]


def read_legend(files: list[Path]) -> Legend:
    """Read the lists of names among `files`."""
    lists = {file.name.lower(): file for file in files}
    colours = _read_colours(lists[COLOUR_LIST]) if COLOUR_LIST in lists else {}
    for name in VALUE_LISTS:
        if name in lists:
            return Legend(lists[name].name, _read_values(lists[name]), colours, True)
    return Legend(COLOUR_LIST, dict(enumerate(colours.values())), colours, False)


def _read_lines(file: Path) -> list[str]:
    limits.check_bytes("A list of labels", file.stat().st_size, limits.MAX_LABEL_FILE_BYTES)
    return [line.strip() for line in file.read_text("utf-8-sig").split("\n")]


def _part_name(label: str) -> str | None:
    return None if is_background(label) or label == _IGNORE else clean_name(label)


def _read_values(file: Path) -> _Names:
    with naming(file, "UTF-8 text", UnicodeError):
        return name_lines(_read_lines(file))


def name_lines(lines: list[str]) -> _Names:
    """The part that each value stands for, by the lines of a `labels.txt`."""
    lines = lines[1:] if lines[0] == _IGNORE else lines
    if not any(map(is_background, lines)):
        raise OpalError("No line is called 'background'. Write one name a line: line n, from 0, names value n.")
    if not lines[0]:
        raise OpalError("The first line is blank, so value 0 has no name. Line n, from 0, names value n.")
    return {value: _part_name(line) for value, line in enumerate(lines) if line}


def _read_colours(file: Path) -> _Names:
    colours: _Names = {}
    with naming(file, "UTF-8 text", UnicodeError):
        for number, line in enumerate(_read_lines(file), 1):
            if not line or line.startswith("#"):
                continue
            match = _COLOUR_LINE.fullmatch(line)
            if not match or max(rgb := [int(level) for level in match.group(2, 3, 4)]) > 255:
                raise OpalError(f"Line {number} must read name:r,g,b:: with levels to 255. Received: {line[:60]!r}.")
            name = _part_name(match[1].strip())
            if colours.setdefault(int.from_bytes(bytes(rgb)), name) != name:
                raise OpalError(f"Line {number} gives {match[1]!r} the colour of an earlier label.")
        if None not in colours.values() and colours.setdefault(0, None):
            raise OpalError("No line is called 'background', and black is a part.")
    return colours


def _read_map(file: Path, category: str, legend: Legend) -> list[Reading]:
    with naming(file, "a PNG", *FAULTS):
        pixels, names = decode(file, legend)
        parts = find_parts(pixels, names)
    if not parts:
        return [Skipped(str(file), "", f"the map is all background or void ({_VOID_VALUE})", category)]
    image, at, number = file.stem.rpartition("@")
    if at and number.isdecimal():
        source = source_of(image)
    else:
        foreground = np.isin(pixels, [code for code, name in names.items() if name], kind="sort")
        source = source_of(file.name, digest(np.packbits(foreground).tobytes()))
    labels = [name for name in (*legend.values.values(), *legend.colours.values()) if name]
    return [AnnotatedObject(source, str(file), "", category, parts, labels)]


def find_parts(pixels: np.ndarray, names: _Names) -> list[AnnotatedPart]:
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


def decode(file: Path | BinaryIO, legend: Legend) -> tuple[np.ndarray, _Names]:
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


def _name_values(pixels: np.ndarray, legend: Legend) -> tuple[np.ndarray, _Names]:
    found = _occurring(pixels)
    unnamed = [value for value in found if value not in legend.values and value != _VOID_VALUE]
    if unnamed:
        raise OpalError(
            f"The value {unnamed[0]} has no name in {legend.file}, which names 0 to {max(legend.values)}."
            + _photograph_hint(unnamed)
        )
    return pixels, {value: legend.values.get(value) for value in found}


def _name_colours(rgba: np.ndarray, legend: Legend) -> tuple[np.ndarray, _Names]:
    pixels = np.where(rgba[..., 3] > 0, (rgba.view(">u4")[..., 0] >> 8).astype("int32"), -1)
    known: _Names = {-1: None, _VOID_COLOUR: None, **legend.colours}  # -1 is transparent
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
