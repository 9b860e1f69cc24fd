"""Which categories exist and what they are made of. Learned from data, and saved inside every model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from opal_keras.errors import OpalError, unknown_name

MAX_SLOTS = 128
ANY = -1  # in a request: the model decides whether the part comes, and how often
SOME = -2  # in a request: the part comes, as often as the model sees fit

PartList = str | Sequence[str] | None


def name_key(name: str) -> str:
    """The form in which typed names are compared: case, and spaces against underscores, make no difference."""
    return "_".join(name.lower().split())


def find_name(kind: str, name: str, names: Sequence[str]) -> int:
    """The position of `name` among `names`, or an error that offers the nearest."""
    if name in names:
        return names.index(name)
    keys = [name_key(known) for known in names]
    if not isinstance(name, str) or name_key(name) not in keys:
        raise unknown_name(kind, name, names)
    return keys.index(name_key(name))


@dataclass(frozen=True)
class Category:
    """One kind of object.

    Args:
        name: The category's name.
        parts: Part names. In a label map `parts[i]` has the value `i + 1`.
        slots: For each slot, its index into `parts`. Slots are in paint order, bottom first, and the slots of a
            repeated part stand together.
        mirror_pairs: `(left, right)` part names that a mirror swaps.
        part_lists: `(instances of each part, number of objects)` for each combination that occurs.
        aliases: Other names that select this category.
        has_masks: False where the data gives boxes alone. Such a category is generated as boxes.
    """

    name: str
    parts: tuple[str, ...]
    slots: tuple[int, ...]
    mirror_pairs: tuple[tuple[str, str], ...] = ()
    part_lists: tuple[tuple[tuple[int, ...], int], ...] = ()
    aliases: tuple[str, ...] = ()
    has_masks: bool = True

    @cached_property
    def capacity(self) -> tuple[int, ...]:
        """The number of slots of each part."""
        return tuple(self.slots.count(part) for part in range(len(self.parts)))

    @property
    def objects(self) -> int:
        """How many objects `part_lists` counts."""
        return sum(objects for _, objects in self.part_lists)

    def part_index(self, name: str) -> int:
        """The index of a part in `parts`."""
        return find_name(f"{self.name} part", name, self.parts)

    def request(self, parts: PartList) -> np.ndarray:
        """Turn `["head", "leg=4"]` or `"head,leg=4"` into a count, `SOME` or `ANY` for each of `self.parts`.

        `None` leaves every part to the model. A name that is repeated counts: `leg,leg` is `leg=2`.
        """
        if parts is None:
            return np.full(len(self.parts), ANY, "int32")
        terms = parts.split(",") if isinstance(parts, str) and parts not in self.parts else np.atleast_1d(parts)
        counts = np.zeros(len(self.parts), "int32")
        for term in filter(None, (str(term).strip() for term in terms)):
            index, count = self._read_term(term)
            if count == SOME and counts[index] == 0:
                counts[index] = SOME
                continue
            total = sum(1 if value == SOME else int(value) for value in (counts[index], count))
            if total > self.capacity[index]:
                raise OpalError(
                    f"The count of {self.name} part {self.parts[index]!r} must be from 0 to {self.capacity[index]}. "
                    f"Received: {total}."
                )
            counts[index] = total
        if not counts.any():
            raise OpalError(f"Name at least one {self.name} part. Choose from: {', '.join(self.parts)}.")
        return counts

    def _read_term(self, term: str) -> tuple[int, int]:
        name, equals, count = term.rpartition("=")
        if not equals or term in self.parts:
            return self.part_index(term), SOME
        index = self.part_index(name.strip())
        if not count.strip().isdecimal():
            raise OpalError(f"A part's count must be a whole number, as in '{name}=1'. Received: {term!r}.")
        return index, int(count)


@dataclass(frozen=True)
class Taxonomy:
    """The categories of a dataset or a model. Index it by name or position."""

    categories: tuple[Category, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The category names, in order."""
        return tuple(category.name for category in self.categories)

    @cached_property
    def slot_count(self) -> int:
        """The most slots that any category has: the paper's p."""
        return max(len(category.slots) for category in self)

    @cached_property
    def part_count(self) -> int:
        """The most parts that any category has."""
        return max(len(category.parts) for category in self)

    @cached_property
    def slot_parts(self) -> np.ndarray:
        """`[categories, slot_count]`: the part index of each slot, -1 beyond a category's slots."""
        return np.array([c.slots + (-1,) * (self.slot_count - len(c.slots)) for c in self], "int32")

    def index(self, name: str) -> int:
        """The position of a category, found by its name or an alias."""
        if isinstance(name, str) and name_key(name) not in map(name_key, self.names):
            name = next((c.name for c in self if name_key(name) in map(name_key, c.aliases)), name)
        return find_name("category", name, self.names)

    def __getitem__(self, key: str | int) -> Category:
        return self.categories[key if isinstance(key, int | np.integer) else self.index(key)]

    def __iter__(self) -> Iterator[Category]:
        return iter(self.categories)

    def __len__(self) -> int:
        return len(self.categories)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __repr__(self) -> str:
        return f"Taxonomy({'; '.join(c.name + ': ' + ', '.join(c.parts) for c in self)})"

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return {"categories": [{f.name: _nested(list, getattr(c, f.name)) for f in fields(c)} for c in self]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Taxonomy":
        """The inverse of `to_dict`."""
        return cls(tuple(Category(**{k: _nested(tuple, v) for k, v in entry.items()}) for entry in data["categories"]))


def _nested(kind: type, value: Any) -> Any:
    return kind(_nested(kind, item) for item in value) if isinstance(value, list | tuple) else value
