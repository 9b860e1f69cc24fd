"""Prepared objects before they have slots. This form needs no taxonomy, so it is what is cached and combined."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opal_keras.data.annotations import Note
from opal_keras.data.part_table import PACKED_BYTES
from opal_keras.data.preparation.attributes import Stated
from opal_keras.data.preparation.objects import PreparedObject

Kind = tuple[str, str]  # a category and one of its parts


@dataclass(frozen=True)
class Pieces:
    """N objects with M pieces between them; an object's rows stand together.

    Args:
        kinds: The `(category, part)` names that `kind` indexes.
        labels: For each category, every part name that its files list, in their order.
        notes: What was left out or is doubtful.
        sources: `N` source images.
        origins: `N` files and places.
        attributes: What each of the `N` states, by name.
        aliases: For each of the `N`, the sources that other formats give its image.
        fingerprints: `N` strings that identical objects share.
        has_masks: `[N]` booleans.
        inferred: `[N]` booleans: whether the masks were inferred from an outline.
        length: `[N]` longer sides in pixels, 0 where unknown.
        owner: `[M]` ascending object numbers.
        kind: `[M]`.
        merged: `[M]` booleans: whether the piece was cut from a merged mask.
        boxes: `[M, 4]`.
        areas: `[M]`.
        masks: `[M, 1024]`, or `[M, 0]` if no object has any.
        contacts: `[E, 2]` rows that touch.
        covers: `[F, 2]` rows that overlap, top first.
    """

    kinds: list[Kind]
    labels: dict[str, list[str]]
    notes: list[Note]
    sources: list[str]
    origins: list[str]
    attributes: list[Stated]
    aliases: list[Sequence[str]]
    fingerprints: list[str]
    has_masks: np.ndarray
    inferred: np.ndarray
    length: np.ndarray
    owner: np.ndarray
    kind: np.ndarray
    merged: np.ndarray
    boxes: np.ndarray
    areas: np.ndarray
    masks: np.ndarray
    contacts: np.ndarray
    covers: np.ndarray

    @property
    def parts(self) -> dict[str, list[str]]:
        """For each category, the sorted names of the parts that occur."""
        parts: dict[str, list[str]] = {}
        for category, part in sorted(set(self.kinds)):
            parts.setdefault(category, []).append(part)
        return parts


_COLUMNS = {
    "has_masks": ("bool", ()),
    "inferred": ("bool", ()),
    "length": ("float32", ()),
    "owner": ("int32", ()),
    "kind": ("int32", ()),
    "merged": ("bool", ()),
    "boxes": ("float32", (4,)),
    "areas": ("float32", ()),
    "contacts": ("int32", (2,)),
    "covers": ("int32", (2,)),
}
ARRAYS = (*_COLUMNS, "masks")
LISTS = ("sources", "origins", "attributes", "aliases", "fingerprints")


class PieceCollector:
    """Gathers objects, or whole `Pieces`, in buffers that grow in place."""

    def __init__(self) -> None:
        self._buffers: dict[str, bytearray] = defaultdict(bytearray)
        self._kinds: dict[Kind, int] = {}
        self._labels: dict[str, dict[str, None]] = defaultdict(dict)
        self._notes: list[Note] = []
        self._lists: dict[str, Any] = {name: [] for name in LISTS}
        self._rows = 0

    def add(self, item: PreparedObject | Note) -> None:
        """Append one object."""
        if isinstance(item, Note):
            self._notes.append(item)
            return
        self._labels[item.category].update(dict.fromkeys([*item.labels, *item.names]))
        kind = self._number((item.category, name) for name in item.names)
        self._append(item, [item.masks is not None], [0] * len(kind), kind)
        values = item.source, item.origin, item.attributes, item.aliases, item.fingerprint
        for name, value in zip(LISTS, values, strict=True):
            self._lists[name].append(value)

    def extend(self, pieces: Pieces) -> None:
        """Append all of `pieces`."""
        for category, labels in pieces.labels.items():
            self._labels[category].update(dict.fromkeys(labels))
        self._notes += pieces.notes
        kind = self._number(pieces.kinds)[pieces.kind]
        self._append(pieces, pieces.has_masks, pieces.owner, kind)
        for name in LISTS:
            self._lists[name] += getattr(pieces, name)

    def _number(self, kinds: Iterable[Kind]) -> np.ndarray:
        return np.array([self._kinds.setdefault(kind, len(self._kinds)) for kind in kinds], "int32")

    def _append(
        self,
        rows: PreparedObject | Pieces,
        has_masks: Sequence[bool] | np.ndarray,
        owner: Sequence[int] | np.ndarray,
        kind: np.ndarray,
    ) -> None:
        columns = {
            "has_masks": has_masks,
            "inferred": rows.inferred,
            "length": rows.length,
            "owner": np.add(owner, len(self._lists["sources"])),
            "kind": kind,
            "merged": rows.merged,
            "boxes": rows.boxes,
            "areas": rows.areas,
            "contacts": np.add(rows.contacts, self._rows),
            "covers": np.add(rows.covers, self._rows),
        }
        for name, values in columns.items():
            self._buffers[name] += np.asarray(values, _COLUMNS[name][0]).tobytes()
        if rows.masks is not None and rows.masks.size:
            self._pad_masks()
            self._buffers["masks"] += rows.masks.data
        self._rows += len(kind)

    def _pad_masks(self) -> None:
        """Give blank masks to the rows without any that came since the last mask."""
        self._buffers["masks"] += bytes(self._rows * PACKED_BYTES - len(self._buffers["masks"]))

    def finish(self) -> Pieces:
        """Everything that was added."""
        width = PACKED_BYTES if self._buffers["masks"] else 0
        if width:
            self._pad_masks()
        columns: dict[str, Any] = {
            name: np.frombuffer(self._buffers[name], dtype).reshape(-1, *shape)
            for name, (dtype, shape) in _COLUMNS.items()
        }
        return Pieces(
            kinds=list(self._kinds),
            labels={category: list(labels) for category, labels in self._labels.items()},
            notes=self._notes,
            masks=np.frombuffer(self._buffers["masks"], "uint8").reshape(self._rows, width),
            **(columns | self._lists),
        )


def collect(items: Iterable[PreparedObject | Note]) -> Pieces:
    """Gather objects as they come."""
    collector = PieceCollector()
    for item in items:
        collector.add(item)
    return collector.finish()
