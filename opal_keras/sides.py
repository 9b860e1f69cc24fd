"""Which part names are each other's mirror image."""

import re
from collections.abc import Sequence

_SIDES = {"left": "right", "l": "r"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]")  # leftArm, LEFT_ARM, left arm, arm.L
# PASCAL-Part gives the side as a first letter, which no rule can tell from that of `lock` and `rock`.
_PASCAL_LEFT = re.compile(r"l(ear|ebrow|eye|foot|hand|horn|wing|[ul]arm|[fb]?[ul]?leg|[fb]ho|[fb]pa)")


def mirror_pairs(parts: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """The `(left, right)` pairs among part names. A name whose partner is missing has no pair."""
    by_words = {_words(part): part for part in parts}
    pairs: dict[str, str] = {}
    for words, part in by_words.items():
        if _PASCAL_LEFT.fullmatch(part):
            partner = _words(f"r{part[1:]}")
        else:
            partner = tuple(_SIDES.get(word, re.sub("^left", "right", word)) for word in words)
        if partner != words and partner in by_words:
            pairs.setdefault(by_words[partner], part)
    return tuple((left, right) for right, left in pairs.items() if left not in pairs)


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))
