"""What a category's real objects do, against which `Layout.flaws` judges one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from opal_keras.errors import OpalError

_TRUNKS = {"body", "torso"}


class PartNorms(NamedTuple):
    """The limits for every instance of one part. The defaults pass all but gross faults.

    Args:
        solid: The least percentage of its pixels that its largest fragment holds.
        attached: Whether it must belong to the object's largest piece.
        gap: The most that its box lies from the nearest other box. An object is 2 long.
        holder: The part that it lies in, or `None`.
        reach: The most that its centre lies from its holder's, where 1 is the edge of the holder's box.
    """

    solid: int = 30
    attached: bool = False
    gap: float = 0.6
    holder: str | None = None
    reach: float = 1.0


_NUMBER = (int, float)
_KINDS = ((str,), _NUMBER, (bool,), _NUMBER, (str, type(None)), _NUMBER)  # in JSON: a name, then its limits


@dataclass(frozen=True)
class Norms:
    """The limits for one category.

    Args:
        solid: The least percentage of an object's pixels that its largest piece holds. 100 asks for one piece.
        parts: `(name, limits)` for each part.
    """

    solid: int
    parts: tuple[tuple[str, PartNorms], ...] = ()

    @classmethod
    def assumed(cls, labels: Sequence[str]) -> "Norms":
        """Where none were learned: what has a body is one piece, and what is only panels, as a car is, need not be."""
        return cls(100 if _TRUNKS.intersection(map(str.lower, labels)) else 0)

    @cached_property
    def _by_name(self) -> dict[str, PartNorms]:
        return dict(self.parts)

    def of(self, part: str) -> PartNorms:
        """The limits for a part, also for one that the data did not have."""
        return self._by_name.get(part) or PartNorms(attached=self.solid == 100)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return {"solid": self.solid, "parts": [[name, *limits] for name, limits in self.parts]}

    @classmethod
    def from_dict(cls, data: Any) -> "Norms":
        """The inverse of `to_dict`."""
        is_record = isinstance(data, dict) and _is_a(data.get("solid"), _NUMBER) and isinstance(data.get("parts"), list)
        if not (is_record and all(map(_are_limits, data["parts"]))):
            raise OpalError(f'The "norms" are damaged. Received: {data!r:.80}.')
        return cls(data["solid"], tuple((name, PartNorms(*limits)) for name, *limits in data["parts"]))


def _are_limits(values: Any) -> bool:
    return isinstance(values, list) and len(values) == len(_KINDS) and all(map(_is_a, values, _KINDS))


def _is_a(value: Any, kinds: tuple[type, ...]) -> bool:
    return type(value) in kinds and (type(value) not in _NUMBER or 0 <= value <= 1e6)
