"""What names alone say: which categories are the same."""

import json
import unicodedata
from importlib.resources import files

from opal_keras.taxonomy import name_key

PASCAL_PART = json.loads(files(__package__).joinpath("pascal_part.json").read_bytes())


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
