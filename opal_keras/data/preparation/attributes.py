"""What annotations say about an object besides its parts, such as its pose, and which of that can be a condition."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from opal_keras.data.annotations import clean_name
from opal_keras.data.limits import MAX_ATTRIBUTES, MAX_VALUES
from opal_keras.errors import OpalError
from opal_keras.taxonomy import Attribute, name_key, value_text

Stated = Mapping[str, str]  # an object's attributes, by name

_BOOKKEEPING = ("track_id", "rotation", "keyframe", "outside", "z_order", "group_id")  # CVAT's
_UNSET = "__undefined__"  # CVAT's too
_FRACTION = re.compile(r"[-+]?\d*\.\d*[1-9]\d*(e[-+]?\d+)?|[-+]?\de-\d+")
_FEW = 4  # up to this many values are a choice, however few objects share each


def read_attributes(annotations: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The `attributes` on which COCO annotations agree, as text."""
    values: dict[str, set[str]] = defaultdict(set)
    for annotation in annotations:
        stated = annotation.get("attributes")
        for name, value in stated.items() if isinstance(stated, dict) else ():
            if isinstance(value, str | int | float) and value != _UNSET and name_key(name) not in _BOOKKEEPING:
                with suppress(OpalError):  # blank, or too long for anything but free text
                    text = clean_name(value_text(value))
                    values[clean_name(name)].add(text)
    return {name: min(found) for name, found in values.items() if len(set(map(name_key, found))) == 1}


def learn_attributes(objects: Sequence[Stated]) -> tuple[Attribute, ...]:
    """Those that are a choice among a few values, sorted. Of too many, the ones that most objects state."""
    names: dict[str, str] = {}
    values: dict[str, dict[str, str]] = defaultdict(dict)
    uses: Counter[str] = Counter()
    for (name, value), count in sorted(Counter(pair for stated in objects for pair in stated.items()).items()):
        name = names.setdefault(name_key(name), name)
        values[name].setdefault(name_key(value), value)
        uses[name] += count
    choices = [name for name, count in uses.most_common() if _is_choice(list(values[name]), count)]
    return tuple(Attribute(name, tuple(sorted(values[name].values()))) for name in sorted(choices[:MAX_ATTRIBUTES]))


def _is_choice(values: list[str], uses: int) -> bool:
    return 2 <= len(values) <= min(MAX_VALUES, max(uses // 2, _FEW)) and not any(map(_FRACTION.fullmatch, values))


def index_attributes(objects: Sequence[Stated], attributes: Sequence[Attribute]) -> np.ndarray:
    """`[N, A]` indices into each attribute's values; -1 where an object states none of them."""
    places = {
        (name_key(attribute.name), name_key(value)): (column, index)
        for column, attribute in enumerate(attributes)
        for index, value in enumerate(attribute.values)
    }
    indices = np.full((len(objects), len(attributes)), -1, "int16")
    for row, stated in enumerate(objects):
        for name, value in stated.items():
            if place := places.get((name_key(name), name_key(value))):
                indices[row, place[0]] = place[1]
    return indices


def name_attributes(indices: np.ndarray, attributes: Sequence[Attribute]) -> list[Stated]:
    """The inverse of `index_attributes`."""
    return [{a.name: a.values[i] for a, i in zip(attributes, row, strict=True) if i >= 0} for row in indices.tolist()]
