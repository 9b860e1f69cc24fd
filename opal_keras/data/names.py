"""What names alone say: which categories are the same."""

import json
import os
import re
import unicodedata
from importlib.resources import files
from pathlib import Path

from opal_keras.taxonomy import name_key

PASCAL_PART = json.loads(files(__package__).joinpath("pascal_part.json").read_bytes())

_SPLIT = re.compile(r"(^|[-_. ])(train(ing|val)?|val(id|idation)?|test(ing)?)[-_]?\d*$", re.IGNORECASE)


def aliases_of(category: str) -> tuple[str, ...]:
    """Other names for a category."""
    key = name_key(category)
    return tuple(name for group in PASCAL_PART["same_category"] if key in group for name in group if name != key)


def category_key(category: str) -> str:
    """The same for every spelling and alias of a category."""
    key = name_key(unicodedata.normalize("NFC", str(category)))
    return min((key, *aliases_of(key)))


def file_category(file: Path) -> str:
    """The category that a file is named after: `car` for `car_val2017.json`, and its folder for `val.json`."""
    return _SPLIT.sub("", file.stem) or Path(os.path.abspath(file)).parent.name or file.stem


def body_is_the_rest(category: str) -> bool:
    """Whether PASCAL-Part gives the category no body part, so that its body is what the others leave."""
    return category_key(category) in map(category_key, PASCAL_PART["body_is_the_rest"])
