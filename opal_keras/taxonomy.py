"""Which categories exist and what they are made of. Learned from data, and saved inside every model."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from opal_keras.errors import OpalError, unknown_name
from opal_keras.norms import Norms

MAX_SLOTS = 128
ANY = -1  # in a request: the model decides whether the part comes, and how often
SOME = -2  # in a request: the part comes, as often as the model sees fit

PartList = str | Sequence[str] | None
Where = str | Mapping[str, str | bool | float] | None
Profile = tuple[tuple[int, ...], tuple[int, ...], bool, int]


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


def value_text(value: object) -> str:
    """An attribute's value as a taxonomy spells it: `True` is `"true"`, and `2.0` is `"2"`."""
    text = str(value).strip()
    return text.lower() if text.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _split_terms(text: str, commas: int, is_known: Callable[[str], bool]) -> Iterator[str]:
    """The terms between commas. A name may hold up to `commas` itself, so the longest known term wins."""
    pieces, start = text.split(","), 0
    while start < len(pieces):
        ends = range(min(start + commas + 1, len(pieces)), start + 1, -1)
        end = next((end for end in ends if is_known(",".join(pieces[start:end]))), start + 1)
        yield ",".join(pieces[start:end])
        start = end


@dataclass(frozen=True)
class Attribute:
    """Something that objects state and a request may fix, such as a pose. Booleans are `"false"` and `"true"`."""

    name: str
    values: tuple[str, ...]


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
        profiles: `(instances of each part, attribute indices, whether it has masks, number of objects)` for each
            combination that occurs. An index is into the values of `Taxonomy.attributes`, or -1 if not stated.
        holders: For each part, the index of the part that holds it, as a head holds an eye, or -1. A holder has one
            slot and is not itself held. Empty where none were learned.
        parents: For each part, the index of the part that it usually hangs on, or -1. Empty unless the category's
            objects are in one piece.
        norms: What its real objects do, by which flaws are judged, or `None` where none were learned.
        size: Its usual length beside the other categories in one image. It is 1 where the data does not show that.
    """

    name: str
    parts: tuple[str, ...]
    slots: tuple[int, ...]
    mirror_pairs: tuple[tuple[str, str], ...] = ()
    part_lists: tuple[tuple[tuple[int, ...], int], ...] = ()
    aliases: tuple[str, ...] = ()
    has_masks: bool = True
    profiles: tuple[Profile, ...] = ()
    holders: tuple[int, ...] = ()
    norms: Norms | None = None
    size: float = 1.0
    parents: tuple[int, ...] = ()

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
        commas = max(part.count(",") for part in self.parts)
        terms = _split_terms(parts, commas, self._names_a_part) if isinstance(parts, str) else np.atleast_1d(parts)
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

    def _names_a_part(self, term: str) -> bool:
        name, _, count = term.rpartition("=")
        keys = set(map(name_key, self.parts))
        return name_key(term) in keys or (name_key(name) in keys and "," not in count)

    def _read_term(self, term: str) -> tuple[int, int]:
        name, equals, count = term.rpartition("=")
        if not equals or name_key(term) in map(name_key, self.parts):
            return self.part_index(term), SOME
        index = self.part_index(name.strip())
        if not count.strip().isdecimal():
            raise OpalError(f"A part's count must be a whole number, as in '{name}=1'. Received: {term!r}.")
        return index, int(count)


@dataclass(frozen=True)
class Taxonomy:
    """The categories of a dataset or a model, and the attributes of their objects. Index it by name or position."""

    categories: tuple[Category, ...]
    attributes: tuple[Attribute, ...] = ()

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

    def where(self, wanted: Where) -> np.ndarray:
        """Turn `{"pose": "left"}` or `"pose=left,truncated=false"` into `[A]` indices of values, -1 where open."""
        indices = np.full(len(self.attributes), -1, "int32")
        for name, value in self._conditions(wanted):
            if not self.attributes:
                raise OpalError(f"Unknown attribute {name!r}. There are none to choose from: the data states none.")
            column = find_name("attribute", name, [attribute.name for attribute in self.attributes])
            attribute = self.attributes[column]
            index = find_name(f"value of {attribute.name}", value_text(value), attribute.values)
            if indices[column] not in (-1, index):
                raise OpalError(f"Give {attribute.name!r} one value. Received: {wanted!r}.")
            indices[column] = index
        return indices

    def named(self, indices: np.ndarray) -> dict[str, str]:
        """The inverse of `where`."""
        return {each.name: each.values[i] for each, i in zip(self.attributes, indices, strict=True) if i >= 0}

    def stated_values(self, category: Category) -> list[list[int]]:
        """For each attribute, the indices of the values that the category's objects have."""
        columns = range(len(self.attributes))
        return [sorted({values[column] for _, values, _, _ in category.profiles} - {-1}) for column in columns]

    def _conditions(self, wanted: Where) -> list[tuple[str, Any]]:
        if wanted is None or isinstance(wanted, Mapping):
            return list((wanted or {}).items())
        if not isinstance(wanted, str):
            raise OpalError(f"`where` is a dict, or text such as 'pose=left'. Received: {wanted!r}.")
        known = {name_key(f"{a.name}={value}"): (a.name, value) for a in self.attributes for value in a.values}
        commas = max((key.count(",") for key in known), default=0)
        conditions = []
        for term in filter(str.strip, _split_terms(wanted, commas, lambda term: name_key(term) in known)):
            name, equals, value = term.partition("=")
            if not equals:
                raise OpalError(f"A condition is NAME=VALUE, as in 'pose=left'. Received: {term.strip()!r}.")
            conditions.append(known.get(name_key(term), (name.strip(), value)))
        return conditions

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
        return {"categories": list(map(_to_dict, self)), "attributes": list(map(_to_dict, self.attributes))}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Taxonomy":
        """The inverse of `to_dict`."""
        return cls(_from_dicts(Category, data["categories"]), _from_dicts(Attribute, data.get("attributes", ())))


def _to_dict(record: Category | Attribute) -> dict[str, Any]:
    return {field.name: _nested(list, getattr(record, field.name)) for field in fields(record)}


def _from_dicts(kind: type, entries: Sequence[dict[str, Any]]) -> tuple:
    return tuple(kind(**{name: _nested(tuple, value) for name, value in entry.items()}) for entry in entries)


def _nested(kind: type, value: Any) -> Any:
    if isinstance(value, Norms | dict):
        return value.to_dict() if isinstance(value, Norms) else Norms.from_dict(value)
    return kind(_nested(kind, item) for item in value) if isinstance(value, list | tuple) else value
