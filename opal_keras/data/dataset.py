"""A collection of prepared objects with their taxonomy."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from opal_keras.data.annotations import Doubt, Skipped
from opal_keras.data.copies import link_copies
from opal_keras.data.merging import choose_categories
from opal_keras.data.part_table import PartTable, unpack_masks
from opal_keras.data.preparation.attributes import name_attributes
from opal_keras.data.preparation.crowds import find_crowds
from opal_keras.data.preparation.holders import learn_holders
from opal_keras.data.preparation.learning import count_part_lists, learn_taxonomy, relabel
from opal_keras.data.preparation.norms import learn_norms
from opal_keras.data.preparation.pieces import Pieces, collect
from opal_keras.data.preparation.sizes import learn_sizes
from opal_keras.data.preparation.slotting import fill_slots
from opal_keras.data.readers import arrays
from opal_keras.data.splitting import assign_splits, source_id
from opal_keras.errors import OpalError
from opal_keras.layout import Layout, Part
from opal_keras.taxonomy import Taxonomy, Where

if TYPE_CHECKING:
    from opal_keras.data.batches import Batches


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Objects, ready to train on. Get one from `load_dataset`, `from_masks` or `from_layouts`.

    Indexing gives a `Layout` whose parts are in paint order, and a slice gives a `Dataset`.

    Args:
        taxonomy: The categories, parts and slots that `table` indexes.
        table: The objects.
        sources: For each object, a string that identifies its source image wherever the data lies.
        origins: For each object, the file that it was read from and its place there.
        aliases: For each object, the image name that decides its split (its original's, if it is a copy), and then
            every source under which it or a copy of it may have been trained on.
        skipped: What was left out while reading, and why.
        warnings: What was read but is doubtful, and why.
    """

    taxonomy: Taxonomy
    table: PartTable
    sources: tuple[str, ...]
    origins: tuple[str, ...]
    aliases: tuple[tuple[str, ...], ...]
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[Doubt, ...] = ()

    @classmethod
    def from_masks(
        cls,
        category: str | Sequence[str],
        masks: Iterable[Any],
        names: Sequence[str] | Sequence[Sequence[str]],
        *,
        sources: Sequence[str] | None = None,
        taxonomy: Taxonomy | None = None,
    ) -> "Dataset":
        """Build a dataset from arrays.

        Args:
            category: One name for all objects, or one for each.
            masks: For each object, `[parts, height, width]` binary masks; an empty one is a part that it lacks.
                Or a `[height, width]` label map, in which 0 is the background and `names[i]` has the value `i + 1`.
            names: The part of each mask: one list for all objects, or one for each. A name may repeat.
            sources: Each object's image name. Objects of one image stay in one split.
            taxonomy: A model's taxonomy to use instead of learning one.
        """
        return cls.from_pieces(
            collect(arrays.prepare_masks(category, masks, names, sources)), taxonomy=taxonomy, as_listed=True
        )

    @classmethod
    def from_layouts(cls, layouts: Iterable[Layout], *, taxonomy: Taxonomy | None = None) -> "Dataset":
        """Build a dataset from layouts. Each is centred anew, and its parts stay separate instances."""
        return cls.from_pieces(collect(arrays.prepare_layouts(layouts)), taxonomy=taxonomy, as_listed=True)

    @classmethod
    def from_pieces(
        cls,
        pieces: Pieces,
        categories: str | Iterable[str] | None = None,
        taxonomy: Taxonomy | None = None,
        as_listed: bool = False,
    ) -> "Dataset":
        """Slot the objects of `categories` by `taxonomy`, or by one learned from them.

        A learned category has the parts that occur, sorted; or with `as_listed` all its labels, in their order.
        """
        if not pieces.sources:
            raise OpalError("A dataset needs at least one object with a part. Received: none.")
        names = choose_categories(categories, list(pieces.parts))
        chosen = np.zeros(len(pieces.sources), bool)
        chosen[pieces.owner] = np.isin([category for category, _ in pieces.kinds], names)[pieces.kind]
        slots = taxonomy or learn_taxonomy(pieces, names)
        if as_listed and not taxonomy:
            slots = replace(slots, categories=tuple(relabel(each, pieces.labels[each.name]) for each in slots))
        table = fill_slots(pieces, slots, chosen)
        indices, aliases = np.flatnonzero(chosen), link_copies(pieces.sources, pieces.aliases, pieces.fingerprints)
        notes = [n for n in (*pieces.notes, *find_crowds(pieces)) if categories is None or n.category in ("", *names)]
        data = cls(
            taxonomy
            or learn_sizes(learn_holders(count_part_lists(slots, table), table), pieces, indices, table.category),
            table,
            tuple(pieces.sources[i] for i in indices),
            tuple(pieces.origins[i] for i in indices),
            tuple(aliases[i] for i in indices),
            tuple(note for note in notes if isinstance(note, Skipped)),
            tuple(dict.fromkeys(note for note in notes if isinstance(note, Doubt))),
        )
        return data if taxonomy else replace(data, taxonomy=learn_norms(data))

    @property
    def has_masks(self) -> bool:
        """Whether any object has masks. `table.has_masks` says which."""
        return bool(self.table.has_masks.any())

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[Layout]:
        return map(self._layout, range(len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        chosen = range(len(self))[index]
        return self.subset(chosen) if isinstance(chosen, range) else self._layout(chosen)

    def _layout(self, index: int) -> Layout:
        table = self.table
        category, rows = self.taxonomy[table.category[index]], slice(*table.start[index : index + 2])
        names = [category.parts[part] for part in table.part[rows]]
        masks = unpack_masks(table.masks[rows]) if table.has_masks[index] else [None] * len(names)
        parts = tuple(map(Part, names, table.boxes[rows].tolist(), masks))
        return Layout(category.name, parts, category.parts, category.norms)

    def __repr__(self) -> str:
        return f"Dataset({len(self)} objects: {', '.join(self.taxonomy.names)})"

    def subset(self, indices: Sequence[int] | np.ndarray) -> "Dataset":
        """The objects at `indices` (or where booleans are true), with the same slots and their own part lists."""
        objects = np.arange(len(self))[np.asarray(indices) if len(indices) else slice(0)]
        table = self.table
        counts = np.diff(table.start)[objects]
        start = np.append(0, np.cumsum(counts))
        rows = np.arange(start[-1]) + np.repeat(table.start[objects] - start[:-1], counts)
        table = PartTable(
            category=table.category[objects],
            start=start,
            has_masks=table.has_masks[objects],
            inferred=table.inferred[objects],
            attributes=table.attributes[objects],
            part=table.part[rows],
            boxes=table.boxes[rows],
            masks=table.masks[rows],
            touches=table.touches[rows],
        )
        columns = {name: tuple(getattr(self, name)[i] for i in objects) for name in ("sources", "origins", "aliases")}
        return replace(self, taxonomy=count_part_lists(self.taxonomy, table), table=table, **columns)

    def select(self, categories: str | Iterable[str]) -> "Dataset":
        """The objects of some categories, with a taxonomy of those alone."""
        names = choose_categories(categories, self.taxonomy.names)
        indices = sorted(map(self.taxonomy.index, names))
        subset = self.subset(np.isin(self.table.category, indices))
        return subset.conform(replace(subset.taxonomy, categories=tuple(subset.taxonomy[i] for i in indices)))

    def where(self, wanted: Where) -> "Dataset":
        """The objects with these attributes, as in `{"truncated": False}`. One that does not say is kept."""
        asked, stated = self.taxonomy.where(wanted), self.table.attributes
        return self.subset(((asked < 0) | (stated < 0) | (stated == asked)).all(1))

    def split(self, seed: int = 0) -> tuple["Dataset", "Dataset", "Dataset"]:
        """Train, validation and test, about 75/15/10. An object's side depends on its source image and `seed` alone."""
        sides = self.sides(seed)
        return self.subset(sides == 0), self.subset(sides == 1), self.subset(sides == 2)

    def sides(self, seed: int = 0) -> np.ndarray:
        """For each object, its place in `split`: 0, 1 or 2."""
        return assign_splits([aliases[0] for aliases in self.aliases], seed)

    def seen(self, trained_on: Collection[str]) -> np.ndarray:
        """For each object, whether a model's record has its image, in any format, or a copy of it."""
        known = (any(source_id(source) in trained_on for source in aliases[1:]) for aliases in self.aliases)
        images = set(itertools.compress(self.sources, known))
        return np.array([source in images for source in self.sources], bool)

    def conform(self, taxonomy: Taxonomy) -> "Dataset":
        """The same objects, indexed and slotted by another taxonomy, by name. A name that it lacks is an error.

        Instances beyond its slots join the nearest. Those that were joined on loading stay joined: to slot the
        annotations themselves, pass `taxonomy` to `load_dataset`. Attributes and values that it lacks are forgotten.
        """
        if taxonomy == self.taxonomy:
            return self
        if _indexing(taxonomy) == _indexing(self.taxonomy):
            return replace(self, taxonomy=taxonomy)
        return replace(self, taxonomy=taxonomy, table=fill_slots(self._pieces(), taxonomy, np.ones(len(self), bool)))

    def _pieces(self) -> Pieces:
        table = self.table
        owner = table.owner
        first_kind = np.cumsum([0, *(len(category.parts) for category in self.taxonomy)])
        row, other = np.nonzero(table.touches)
        return Pieces(
            kinds=[(category.name, part) for category in self.taxonomy for part in category.parts],
            labels={},
            notes=[],
            sources=list(self.sources),
            origins=list(self.origins),
            aliases=[],
            fingerprints=[],
            attributes=name_attributes(table.attributes, self.taxonomy.attributes),
            has_masks=table.has_masks,
            inferred=table.inferred,
            length=np.zeros(len(self)),
            owner=owner,
            kind=first_kind[table.category[owner]] + table.part,
            merged=np.zeros(len(owner), bool),
            boxes=table.boxes,
            areas=(table.boxes[:, 2:] - table.boxes[:, :2]).prod(1),
            masks=table.masks,
            contacts=np.stack([row, table.start[owner[row]] + other], 1),
            covers=np.zeros((0, 2), int),
        )

    def batches(self, batch_size: int = 32, **options: Any) -> "Batches":
        """Batches for `fit`, as a `keras.utils.PyDataset`. `options` are those of `Batches`, such as `augment`."""
        from opal_keras.data.batches import Batches  # imports a backend

        return Batches(self, batch_size, **options)


def _indexing(taxonomy: Taxonomy) -> tuple:
    return [(category.name, category.parts, category.slots) for category in taxonomy], taxonomy.attributes
