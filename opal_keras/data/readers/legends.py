"""The lists that name the values or colours of label maps."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from opal_keras.data import limits
from opal_keras.data.annotations import clean_name, is_background, naming
from opal_keras.errors import OpalError
from opal_keras.source_map import LEGEND_FILES

*VALUE_LISTS, COLOUR_LIST = LEGEND_FILES

_IGNORE = "__ignore__"
_COLOUR_LINE = re.compile(r"(.+?):\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*(:.*)?")

Names = dict[int, str | None]  # a value or 0xRRGGBB -> its part, or None for no part


@dataclass(frozen=True)
class Legend:
    """What the pixels of a folder's maps stand for. With `by_value`, an indexed map's palette is ignored."""

    file: Path
    values: Names
    colours: Names
    by_value: bool


def read_legend(files: list[Path]) -> Legend:
    """The legend from a folder's lists of names."""
    lists = {file.name.lower(): file for file in files}
    colours = _read_colours(lists[COLOUR_LIST]) if COLOUR_LIST in lists else {}
    for name in VALUE_LISTS:
        if name in lists:
            return Legend(lists[name], _read_values(lists[name]), colours, True)
    return Legend(lists[COLOUR_LIST], dict(enumerate(colours.values())), colours, False)


def _read_lines(file: Path) -> list[str]:
    limits.check_bytes("A list of labels", file.stat().st_size, limits.MAX_LABEL_FILE_BYTES)
    return [line.strip() for line in file.read_text("utf-8-sig").split("\n")]


def _without_comments(lines: list[str]) -> list[str]:
    """A comment takes no value, nor do blank lines under one at the top. Further down, `#1` is a name."""
    if lines[0].startswith("#"):
        lines = list(itertools.dropwhile(lambda line: line[:1] in ("", "#"), lines))
    return [line for line in lines if line.split()[:1] != ["#"]]


def _part_name(label: str) -> str | None:
    return None if is_background(label) or label == _IGNORE else clean_name(label)


def _read_values(file: Path) -> Names:
    with naming(file, "UTF-8 text", UnicodeError):
        return name_lines(_read_lines(file))


def name_lines(lines: list[str]) -> Names:
    """The part that each value stands for, by the lines of a `labels.txt`."""
    lines = _without_comments(lines)
    lines = lines[1:] if lines[:1] == [_IGNORE] else lines
    if not any(map(is_background, lines)):
        raise OpalError("No line is called 'background'. Write one name a line: line n, from 0, names value n.")
    if not lines[0]:
        raise OpalError("The first line is blank, so value 0 has no name. Line n, from 0, names value n.")
    return {value: _part_name(line) for value, line in enumerate(lines) if line}


def _read_colours(file: Path) -> Names:
    colours: Names = {}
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
