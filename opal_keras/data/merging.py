"""Rename, choose and merge the categories of several sources."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from opal_keras.data.annotations import clean_name
from opal_keras.data.names import category_key, file_category
from opal_keras.data.preparation.pieces import PieceCollector, Pieces
from opal_keras.errors import OpalError, unknown_name
from opal_keras.taxonomy import name_key

_Claim = tuple[str, set[str], set[str]]  # PATH:CATEGORY, the parts that it lists, and those that it uses


def choose_categories(wanted: str | Iterable[str] | None, names: Sequence[str]) -> list[str]:
    """Those of `names` that `wanted` (a list, or names between commas) asks for; all of them for `None`."""
    if wanted is None:
        return list(names)
    by_key = {category_key(name): name for name in names}
    chosen = []
    for term in [wanted] if isinstance(wanted, str) else wanted:
        for name in [term] if category_key(term) in by_key else filter(str.strip, str(term).split(",")):
            if category_key(name) not in by_key:
                raise unknown_name("category", name.strip(), sorted(names))
            chosen.append(by_key[category_key(name)])
    if not chosen:
        raise OpalError(f"Name at least one category. Choose from: {', '.join(sorted(names))}.")
    return list(dict.fromkeys(chosen))


class Renaming:
    """New names for categories. A key is `OLD`, or `PATH:OLD` for the data at or under one path alone."""

    def __init__(self, rename: Mapping[str, str] | None) -> None:
        self._rules = {old: clean_name(new) for old, new in (rename or {}).items()}
        self._used: set[str] = set()
        self._seen: set[str] = set()

    def __call__(self, path: Path, category: str) -> str:
        """The name for a category that was read from `path`."""
        self._seen.add(category)
        keys = {category_key(category)}
        if category_key(file_category(path)) in keys:  # a file's whole stem names its category too
            keys.add(category_key(path.stem))
        everywhere, here = [], []
        for rule in self._rules:
            folder, colon, old = rule.rpartition(":")
            if category_key(rule) in keys:
                everywhere.append(rule)
            elif colon and category_key(old) in keys and _holds(Path(folder), path):
                here.append(rule)
        self._used.update(here, everywhere)
        return next((self._rules[rule] for rule in here + everywhere), category)

    def check_all_used(self) -> None:
        """Refuse a rule that matched nothing."""
        for rule in self._rules:
            if rule not in self._used:
                raise OpalError(
                    f"Cannot rename {rule!r}: no such category there. Read: {', '.join(sorted(self._seen))}."
                )


def _holds(folder: Path, path: Path) -> bool:
    return path.absolute().is_relative_to(folder.absolute()) or path.resolve().is_relative_to(folder.resolve())


class Merger:
    """Combines sources. Categories of one name merge where one's part names include the others'."""

    def __init__(self, renaming: Renaming) -> None:
        self._renaming = renaming
        self._categories: dict[str, str] = {}
        self._parts: dict[tuple[str, str], str] = {}
        self._claims: dict[str, list[_Claim]] = {}
        self._first: Pieces | None = None
        self._collector: PieceCollector | None = None

    def add(self, path: Path, pieces: Pieces) -> None:
        """Take in one source. The first spelling of a name stands for all that differ only in case or spaces."""
        for old, parts in pieces.parts.items():
            listed, used = set(map(name_key, pieces.labels[old])), set(map(name_key, parts))
            self._claims.setdefault(self._category(path, old), []).append((f"{path}:{old}", listed, used))
        categories = {old: self._category(path, old) for old in pieces.labels}
        for old in {entry.category for entry in pieces.notes} - {"", *categories}:
            categories[old] = self._category(path, old)
        kinds = [(categories[old], part) for old, part in pieces.kinds]
        pieces = replace(
            pieces,
            kinds=[(name, self._parts.setdefault((name, name_key(part)), part)) for name, part in kinds],
            notes=[replace(entry, category=categories.get(entry.category, "")) for entry in pieces.notes],
        )
        if self._first is None and self._collector is None:  # one source needs no copy
            self._first = pieces
            return
        self._collector = self._collector or PieceCollector()
        for source in filter(None, (self._first, pieces)):
            self._collector.extend(source)
        self._first = None

    def _category(self, path: Path, old: str) -> str:
        name = self._renaming(path, old)
        return self._categories.setdefault(category_key(name), name)

    def finish(self, categories: str | Iterable[str] | None) -> Pieces:
        """All sources as one, once the chosen categories are known to agree."""
        names = choose_categories(categories, list(self._claims)) if self._claims else []
        conflicts = {name: conflict for name in names if (conflict := _conflict(name, self._claims[name]))}
        if conflicts:
            first, *others = conflicts
            raise OpalError(conflicts[first] + (f" The same goes for: {', '.join(others)}." if others else ""))
        return self._first or (self._collector or PieceCollector()).finish()


def _conflict(name: str, claims: list[_Claim]) -> str | None:
    used = set().union(*(parts for _, _, parts in claims))
    if any(used <= listed for _, listed, _ in claims):
        return None
    first, listed, parts = max(claims, key=lambda claim: len(claim[1] & used))
    second, _, others = next(claim for claim in claims if not claim[2] <= listed)
    return (
        f"Two sources give {name!r} different parts, so they cannot merge: {first} has "
        f"{', '.join(sorted(parts - others))}, and {second} has {', '.join(sorted(others - listed))}. "
        f'Rename one: --rename "{second}={name}_2", or rename={{{second!r}: {name + "_2"!r}}} in Python.'
    )
