"""Read annotations in any supported format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opal_keras.data.annotations import AnnotatedObject, Note, Skipped
from opal_keras.data.cache import CacheEntry
from opal_keras.data.dataset import Dataset
from opal_keras.data.merging import Merger, Renaming, choose_categories
from opal_keras.data.names import category_key
from opal_keras.data.preparation.objects import PreparedObject, prepare_all
from opal_keras.data.preparation.pieces import Pieces, collect
from opal_keras.data.readers.discovery import PathLike, Source, discover
from opal_keras.errors import OpalError
from opal_keras.taxonomy import Taxonomy

Progress = Callable[[Path, int, int], None]

PARALLEL_FROM = 10_000  # milliseconds of work that repay starting more processes
MAX_PROCESSES = 8
_CHUNK = 32


def load_dataset(
    *sources: PathLike | Sequence[PathLike],
    categories: str | Iterable[str] | None = None,
    rename: Mapping[str, str] | None = None,
    taxonomy: Taxonomy | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Dataset:
    """Read label-map folders, COCO files and PASCAL-Part files into one dataset.

    Args:
        sources: Files and folders. The format of each is recognised.
        categories: The categories to keep, by their names after renaming.
        rename: New names for categories: `{"OLD": "NEW"}`, or `{"PATH:OLD": "NEW"}` for one source alone.
        taxonomy: A model's taxonomy to index and slot the objects by. By default one is learned from them.
        cache: Whether to keep prepared objects on disk, and use them while their files are unchanged.
        progress: Called as a source is read, with its path, the work done and the work in all.

    Raises:
        OpalError: If a file is unreadable or nothing usable is found. A broken object only joins `Dataset.skipped`.
    """
    categories = categories if categories is None or isinstance(categories, str) else list(categories)
    renaming = Renaming(rename)
    found, passed_over = _find(sources, categories, renaming)
    merger = Merger(renaming)
    for source in found:
        merger.add(source.path, _load(source, cache, progress))
    renaming.check_all_used()
    pieces = merger.finish(categories)
    if not pieces.sources:
        skipped = [note for note in pieces.notes if isinstance(note, Skipped)]
        reason = f" {len(skipped)} skipped; the first is {skipped[0]}." if skipped else ""
        raise OpalError(f"{', '.join(str(source.path) for source in found)}: No object with parts was found.{reason}")
    return Dataset.from_pieces(replace(pieces, notes=[*passed_over, *pieces.notes]), categories, taxonomy)


def read_objects(
    *sources: PathLike | Sequence[PathLike], rename: Mapping[str, str] | None = None
) -> Iterator[AnnotatedObject]:
    """The objects that `load_dataset` reads, in its order, one at a time and at their own resolution."""
    renaming = Renaming(rename)
    for source in _find(sources, None, renaming)[0]:
        for task in source.tasks():
            for reading in task():
                if isinstance(reading, AnnotatedObject):
                    yield replace(reading, category=renaming(source.path, reading.category))


def _find(
    sources: Sequence[PathLike | Sequence[PathLike]], categories: str | list[str] | None, renaming: Renaming
) -> tuple[list[Source], list[Skipped]]:
    paths: list[Any] = [path for entry in sources for path in (entry if isinstance(entry, list | tuple) else [entry])]
    found, passed_over = discover(paths)
    names = [source.category and renaming(source.path, source.category) for source in found]
    if all(names):  # folders say what they hold, so those that were not chosen need no reading
        chosen = set(map(category_key, choose_categories(categories, names)))
        found = [source for source, name in zip(found, names, strict=True) if category_key(name) in chosen]
    return found, passed_over


def _load(source: Source, cache: bool, progress: Progress | None) -> Pieces:
    entry = CacheEntry(source.path, source.files) if cache else None
    pieces = entry.load() if entry else None
    if pieces is None:
        pieces = collect(_prepare(source, progress))
        if entry:
            entry.save(pieces)
    return pieces


def _prepare(source: Source, progress: Progress | None) -> Iterator[PreparedObject | Note]:
    tasks = source.tasks()
    chunks = [tasks[i : i + _CHUNK] for i in range(0, len(tasks), _CHUNK)]
    results: Iterable[list[PreparedObject | Note]] = map(prepare_all, chunks)
    if len(tasks) * source.cost >= PARALLEL_FROM:
        # joblib's processes neither fork a running backend nor run the user's script again.
        import joblib

        run = joblib.Parallel(min(joblib.cpu_count(), MAX_PROCESSES), return_as="generator", batch_size=1)
        results = run(map(joblib.delayed(prepare_all), chunks))
    for done, prepared in enumerate(results, 1):
        yield from prepared
        if progress:
            progress(source.path, min(done * _CHUNK, len(tasks)), len(tasks))
