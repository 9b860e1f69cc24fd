"""What names alone say: which parts are each other's mirror image, and which categories are the same."""

import json
import re
import unicodedata
from collections.abc import Sequence
from importlib.resources import files

from opal_keras.taxonomy import name_key

PASCAL_PART = json.loads(files(__package__).joinpath("pascal_part.json").read_bytes())

_SIDES = {"left": "right", "l": "r"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]")  # leftArm, LEFT_ARM, left arm, arm.L


def mirror_pairs(parts: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """The `(left, right)` pairs among part names. A name whose partner is missing has no pair."""
    by_words = {_words(part): part for part in parts}
    pairs: dict[str, str] = {}
    for words, part in by_words.items():
        if part in PASCAL_PART["left_and_right"]:
            partner = _words(PASCAL_PART["left_and_right"][part])
        else:
            partner = tuple(_SIDES.get(word, re.sub("^left", "right", word)) for word in words)
        if partner != words and partner in by_words:
            pairs.setdefault(by_words[partner], part)
    return tuple((left, right) for right, left in pairs.items() if left not in pairs)


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def aliases_of(category: str) -> tuple[str, ...]:
    """Other names for a category."""
    key = name_key(category)
    return tuple(name for group in PASCAL_PART["same_category"] if key in group for name in group if name != key)


def category_key(category: str) -> str:
    """The same for every spelling and alias of a category."""
    key = name_key(unicodedata.normalize("NFC", str(category)))
    return min((key, *aliases_of(key)))


def body_is_the_rest(category: str) -> bool:
    """Whether PASCAL-Part gives the category no body part, so that its body is what the others leave."""
    return category_key(category) in map(category_key, PASCAL_PART["body_is_the_rest"])
