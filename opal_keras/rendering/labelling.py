"""Which value and colour each part gets in a picture: our own numbering, or a user's."""

import functools
import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor

from opal_keras.errors import OpalError, unknown_name
from opal_keras.layout import Layout
from opal_keras.palette import PALETTE, hex_colour
from opal_keras.rendering.names import one_line
from opal_keras.rendering.sizes import Size, instance_map
from opal_keras.taxonomy import Taxonomy, name_key

MAX_ID, MAX_BYTES = 65535, 4 << 20
BACKGROUND, OTHERS = "background", "*"

Vocabulary = Mapping[str, Sequence[str]]  # each category's parts
_Colour = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Labelling:
    """The ids of a label map, with their names and colours. Several parts may share one.

    Args:
        ids: By category and part.
        names: By id, the background's too.
        colours: `[ids, 3]` `uint8`, at least 256 of them.
        background: The id of a pixel that shows no part.
    """

    ids: Mapping[tuple[str, str], int]
    names: Mapping[int, str]
    colours: np.ndarray
    background: int = 0

    @classmethod
    def numbered(cls, vocabulary: Vocabulary) -> "Labelling":
        """`category:part` for every part in turn, from 1."""
        kinds = [(category, part) for category, parts in vocabulary.items() for part in parts]
        names = dict(enumerate([BACKGROUND, *map(":".join, kinds)]))
        return cls({kind: i for i, kind in enumerate(kinds, 1)}, names, _colours(len(kinds), {}))

    @classmethod
    def load(cls, path: str | os.PathLike[str], known: Taxonomy | Vocabulary) -> "Labelling":
        """Read a JSON file that holds what `from_dict` takes."""
        try:
            if Path(path).stat().st_size > MAX_BYTES:
                raise OpalError(f"It is larger than {MAX_BYTES >> 20} MB.")
            return cls.from_dict(json.loads(Path(path).read_bytes(), object_pairs_hook=_each_key_once), known)
        except (OSError, OpalError) as error:
            raise OpalError(f"Cannot read the labels {path}: {error}") from error
        except (ValueError, RecursionError) as error:
            raise OpalError(f'The labels {path} must be JSON, such as {{"head": 1, "*": 2}}: {error}.') from error

    @classmethod
    def from_dict(cls, labels: Any, known: Taxonomy | Vocabulary) -> "Labelling":
        """A user's labels, as in `{"head": 1, "limb": {"id": 2, "color": "#ff0000", "parts": ["arm", "leg"]}}`.

        `parts` are by default the label's own name. Each is `category:part`, a part, a category or `*`, and the first
        of these that fits a part decides. `known` holds all the names that they may use.
        """
        if not isinstance(labels, Mapping) or not labels:
            raise OpalError('Labels are one JSON object, such as {"head": 1, "*": 2}.')
        known = vocabulary_of(known)
        kinds = {(c, part): (f"{c}:{part}", part, c, OTHERS) for c, parts in known.items() for part in parts}
        choices = {name_key(x): x for x in (BACKGROUND, OTHERS, *known, *sorted({part for _, part in kinds}))}
        valid = {*choices, *(name_key(selectors[0]) for selectors in kinds.values())}
        rules: dict[str, int] = {}
        names: dict[int, str] = {}
        colours: dict[int, _Colour] = {}
        for name, entry in labels.items():
            value, colour, selectors = _read_entry(name, entry)
            names.setdefault(value, "other" if name == OTHERS and "other" not in labels else name)
            if colour and colours.setdefault(value, colour) != colour:
                raise OpalError(f"{names[value]!r} and {name!r} share the id {value}, so they need one colour.")
            for selector in selectors + [name] * (name_key(name) == BACKGROUND):
                if name_key(selector) not in valid:
                    raise _unknown(selector, known, choices.values())
                if rules.setdefault(name_key(selector), value) != value:
                    raise OpalError(f"{selector!r} has two ids: {rules[name_key(selector)]} and {value}.")
        if BACKGROUND not in rules and 0 in names:
            raise OpalError(f'The id 0 of {names[0]!r} is the background\'s. Give "{BACKGROUND}" an id, 0 or another.')
        background = rules.get(BACKGROUND, 0)
        fits = {kind: [rules[key] for key in map(name_key, own) if key in rules] for kind, own in kinds.items()}
        ids = {kind: values[0] for kind, values in fits.items() if values}
        return cls(ids, names | {background: BACKGROUND}, _colours(max(names), colours), background)

    def to_dict(self, vocabulary: Vocabulary) -> dict[str, Any]:
        """What `from_dict` takes, for these categories."""
        parts: dict[int, list[str]] = {value: [] for value in self.names} | {self.background: [BACKGROUND]}
        for category, own in vocabulary.items():
            for part, value in zip(own, self.values(category, own)[1:].tolist(), strict=True):
                parts[value].append(f"{category}:{part}")
        return {
            name: {"id": value, "color": hex_colour(value, self.colours), "parts": parts[value]}
            for value, name in self.names.items()
        }

    @functools.cached_property
    def text(self) -> bytes:
        """The content of `labels.txt`, whose line n names the id n."""
        names = (self.names.get(value, f"unused_{value}") for value in range(max(self.names) + 1))
        return "".join(f"{one_line(name)}\n" for name in names).encode()

    def values(self, category: str, parts: Sequence[str]) -> np.ndarray:
        """The background's id, then each part's: `uint8`, or `uint16` if any id of the labelling is past 255."""
        if missing := [part for part in dict.fromkeys(parts) if (category, part) not in self.ids]:
            raise OpalError(
                f'The labels give no id to these {category} parts: {", ".join(missing)}. Name them, or use "{OTHERS}".'
            )
        values = [self.background, *(self.ids[category, part] for part in parts)]
        return np.array(values, "uint8" if len(self.colours) == 256 else "uint16")

    def label_map(self, layout: Layout, size: Size = 256) -> np.ndarray:
        """`Layout.label_map` in these ids, at any size."""
        return self.values(layout.category, layout.names).take(instance_map(layout, size))

    def part_colours(self, layout: Layout) -> list[str]:
        """The colour of each instance in `layout.parts`."""
        return [hex_colour(value, self.colours) for value in self.values(layout.category, layout.names)[1:]]

    def coloured(self, label_map: np.ndarray) -> Image.Image:
        """A label map as RGB."""
        return Image.fromarray(self.colours.take(label_map, axis=0))


def indexed(values: np.ndarray, colours: np.ndarray) -> Image.Image:
    """A picture whose pixels hold the values: `uint8` with a palette of these colours, or `uint16` as 16-bit grey."""
    picture = Image.fromarray(values)
    if values.dtype == np.uint8:
        picture.putpalette(colours.tobytes())
    return picture


def vocabulary_of(known: Taxonomy | Vocabulary) -> dict[str, Sequence[str]]:
    """Each category's parts."""
    return {category.name: category.parts for category in known} if isinstance(known, Taxonomy) else dict(known)


def labelling_for(layout: Layout, labels: Labelling | None = None) -> Labelling:
    """`labels`, or else the layout's own numbering."""
    return labels or _own(layout.category, layout.labels)


@functools.lru_cache(256)
def _own(category: str, parts: tuple[str, ...]) -> Labelling:
    ids = {(category, part): i for i, part in enumerate(parts, 1)}
    return Labelling(ids, dict(enumerate((BACKGROUND, *parts))), PALETTE)


def _colours(last: int, chosen: Mapping[int, _Colour]) -> np.ndarray:
    colours = np.vstack([PALETTE[:1], np.resize(PALETTE[1:], (max(last, 255), 3))])
    for value, colour in chosen.items():
        colours[value] = colour
    return colours


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise OpalError(f"{repeated[0]!r} stands twice.")
    return dict(pairs)


def _read_entry(name: Any, entry: Any) -> tuple[int, _Colour | None, list[str]]:
    if not isinstance(name, str) or not one_line(name):
        raise OpalError(f"A label needs a name. Received: {name!r}.")
    fields = dict(entry) if isinstance(entry, Mapping) else {"id": entry}
    value, parts = fields.pop("id", None), fields.pop("parts", name)
    colour = fields.pop("color" if "color" in fields else "colour", None)
    if fields:
        raise unknown_name(f"field of {name!r}:", next(iter(fields)), ("id", "color", "parts"))
    if not _is_whole(value, MAX_ID):
        raise OpalError(f"The id of {name!r} must be a whole number from 0 to {MAX_ID}. Received: {value!r:.40}.")
    parts = [parts] if isinstance(parts, str) else parts
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        raise OpalError(f"The parts of {name!r} must be a list of names. Received: {parts!r:.60}.")
    return int(value), None if colour is None else _read_colour(name, colour), list(parts)


def _read_colour(name: str, colour: Any) -> _Colour:
    try:
        levels = ImageColor.getrgb(colour) if isinstance(colour, str) else tuple(colour)
    except (TypeError, ValueError):
        levels = ()
    if len(levels) != 3 or not all(_is_whole(level, 255) for level in levels) or _are_shares(levels):
        raise OpalError(f'The colour of {name!r} must be like "#ff8000" or [255, 128, 0]. Received: {colour!r:.40}.')
    return tuple(map(int, levels))


def _is_whole(value: Any, most: int) -> bool:
    return (type(value) in (int, float) or isinstance(value, np.integer)) and 0 <= value <= most and value % 1 == 0


def _are_shares(levels: Sequence[float]) -> bool:
    """Whether a colour may be meant from 0 to 1, as in `[1.0, 0, 0]`."""
    return max(levels) == 1 and any(isinstance(level, float) for level in levels)


def _unknown(selector: str, known: Vocabulary, choices: Iterable[str]) -> OpalError:
    for category, parts in known.items():
        if name_key(selector).startswith(f"{name_key(category)}:"):
            return unknown_name(f"{category} part", selector[len(category) + 1 :], parts)
    return unknown_name("part or category", selector, choices)
