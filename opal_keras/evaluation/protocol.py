"""The whole evaluation: choose the real objects, draw the samples, compare, and write the result."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opal_keras.data import Dataset, source_id
from opal_keras.errors import OpalError, unknown_name
from opal_keras.evaluation.autoencoders import measure_autoencoders
from opal_keras.evaluation.findings import MEANS, REAL, Findings
from opal_keras.evaluation.reference import Reference, Request
from opal_keras.evaluation.report import to_html
from opal_keras.layout import Layout
from opal_keras.ownership import Destination, head
from opal_keras.taxonomy import PartList, Taxonomy, Where, name_key

if TYPE_CHECKING:
    from opal_keras.models.generator import Generator

SPLITS = ("unseen", "validation", "test")
FILES = ("evaluation.json", "report.html")
# How these files start, in every release.
_OUR_FILES = re.compile(
    rb'\{\s+"subject": ".*",\s+"settings": \{\s+"split"|<!doctype html>\s+<html lang="en"><head>.*<title>Evaluation of '
)


class Evaluation(Findings):
    """The result of `evaluate`. Print it, or `save` it."""

    def save(self, out: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `evaluation.json` and `report.html` into a folder."""
        with _destination(out, overwrite).replacing() as scratch:
            data, page = (scratch / name for name in FILES)
            data.write_text(json.dumps(self.to_dict(), indent=1, allow_nan=False))
            page.write_text(to_html(self), "utf-8")


def output_paths(out: str | os.PathLike[str], overwrite: bool) -> list[Path]:
    """The files that `Evaluation.save` writes, or an error if it may not."""
    paths = [Path(out, name) for name in FILES]
    _destination(out, overwrite).check(paths)
    return paths


def _destination(out: str | os.PathLike[str], overwrite: bool) -> Destination:
    return Destination(Path(out), lambda path: bool(_OUR_FILES.match(head(path))), overwrite)


def held_out(
    data: Dataset, trained_on: Collection[str] | None, split: str = "unseen", seed: int = 0
) -> tuple[Dataset, Dataset]:
    """The objects of a split that a generator has not seen, and those of `data` that it has.

    Args:
        data: Real objects.
        trained_on: The `source_id` of each training image. `None` stands for the training split of `data`.
        split: `"validation"`, `"test"`, or `"unseen"` for all objects.
        seed: The seed of the split.
    """
    if split not in SPLITS:
        raise unknown_name("split", split, SPLITS)
    train, validation, test = data.split(seed=seed)
    seen = set(map(source_id, train.sources)) if trained_on is None else trained_on
    candidates = {"unseen": data, "validation": validation, "test": test}[split]
    real = candidates.subset(~candidates.seen(seen))
    if not len(real):
        raise OpalError(
            f"No real object is left to compare with: the {split} split has {len(candidates)} objects, and none "
            "that was not trained on."
        )
    return real, data.subset(data.seen(seen))


def evaluate(
    subject: "Generator | Dataset",
    data: Dataset,
    *,
    split: str = "unseen",
    split_seed: int = 0,
    seed: int = 0,
    temperature: float = 1.0,
    where: Where = None,
    name: str | None = None,
) -> Evaluation:
    """Score a model, or a dataset of anyone's samples, against real objects that it was not trained on.

    Args:
        subject: A model, whose record says which images to leave out; or samples, for which the training split of
            `data` is left out.
        data: Real objects. Those that were trained on serve novelty, recognition and the yardsticks.
        split: `"validation"` to choose between models, `"test"` for the final figure, `"unseen"` for all there is.
        split_seed: The seed of the split.
        seed: The seed of the samples and the folds.
        temperature: The temperature of a model's samples.
        where: Use only real objects with these attributes, and ask a model for those that it has learned.
        name: What the report calls the subject.
    """
    data = data.where(where)
    shared = _shared_categories(data.taxonomy, subject.taxonomy)
    trained_on = None if isinstance(subject, Dataset) else subject.trained_on
    reference = Reference(*held_out(data.select(list(shared)), trained_on, split, split_seed), seed)
    settings: dict[str, Any] = {"split": split, "split_seed": split_seed, "seed": seed}
    requests: Iterator[Request] = iter(())
    if isinstance(subject, Dataset):
        samples = {real: list(subject.select([shared[real]])) for real in reference.real}
    else:
        settings["temperature"] = temperature
        wanted = data.taxonomy.named(data.taxonomy.where(where))

        def generate(category: str, parts: PartList, count: int) -> list[Layout]:
            return subject.generate(category, parts, count, seed, temperature, _learned(subject, category, wanted))

        samples = {real: generate(shared[real], None, count) for real, count in reference.counts.items()}
        requests = _requests(subject.taxonomy, generate, reference, shared)
    samples = {real: [replace(s, category=real) for s in own] for real, own in samples.items()}
    comparison = reference.compare((s for own in samples.values() for s in own), full=True, requests=requests)
    yardsticks = {REAL: reference.against_itself(full=True), MEANS: reference.against_means(full=True)}
    notes = list(_notes(data, reference, samples))
    autoencoders = {}
    if not isinstance(subject, Dataset) and subject.autoencoders():
        real = [replace(layout, category=shared[own]) for own in samples for layout in reference.real[own].layouts]
        try:
            autoencoders = measure_autoencoders(subject, real, seed)
        except OpalError as error:
            notes.append(f"The autoencoders cannot encode these objects. {error}")
    name = name or type(subject).__name__
    return Evaluation(name, settings, reference, samples, comparison, yardsticks, notes, autoencoders)


def _shared_categories(real: Taxonomy, other: Taxonomy) -> dict[str, str]:
    """For each real category that the subject has too, the subject's name for it."""
    theirs = {name_key(alias): category.name for category in other for alias in category.aliases}
    theirs |= {name_key(name): name for name in other.names}
    matches = {c.name: [theirs[key] for key in map(name_key, (c.name, *c.aliases)) if key in theirs] for c in real}
    if not any(matches.values()):
        # A lone folder is often called `samples` or `out`: its part names say what it holds.
        if len(real) == len(other) == 1 and set(map(name_key, other[0].parts)) == set(map(name_key, real[0].parts)):
            return {real[0].name: other[0].name}
        raise OpalError(
            f"The real objects ({', '.join(real.names)}) and the samples ({', '.join(other.names)}) have no "
            "category in common. A folder of label maps is named after its category."
        )
    return {name: found[0] for name, found in matches.items() if found}


def _learned(model: "Generator", category: str, wanted: dict[str, str]) -> dict[str, str]:
    """Those of the wanted values that the model can be asked for in this category."""
    stated = zip(model.taxonomy.attributes, model.taxonomy.stated_values(model.taxonomy[category]), strict=True)
    known = {(attribute.name, attribute.values[i]) for attribute, indices in stated for i in indices}
    return dict(wanted.items() & known) if model.learns_attributes else {}


def _requests(
    taxonomy: Taxonomy, generate: Callable[..., list[Layout]], reference: Reference, names: dict[str, str]
) -> Iterator[Request]:
    """Ask the model for the part list of each real object, as far as it knows the parts."""
    for name, real in reference.real.items():
        category = taxonomy[names[name]]
        if not (category.has_masks and real.has_masks):
            continue
        shown = ({name_key(part) for part in layout.names} for layout in real.layouts)
        lists = Counter(tuple(part for part in category.parts if name_key(part) in keys) for keys in shown)
        for parts, count in lists.items():
            if parts:
                for layout in generate(category.name, parts, count):
                    yield parts, replace(layout, category=name)


def _notes(data: Dataset, reference: Reference, samples: dict[str, list[Layout]]) -> Iterator[str]:
    if missing := [name for name in data.taxonomy.names if name not in samples]:
        yield f"Not scored, for lack of samples or of unseen real objects: {', '.join(missing)}."
    if untrained := [name for name in samples if name not in reference.training]:
        yield (
            f"The data holds no training objects of {', '.join(untrained)}, so there is no novelty or recognition "
            "figure, and real against real compares two halves. Pass the training data too to get them."
        )
    for name, own in samples.items():
        ours, theirs = ({name_key(part) for part in labels} for labels in (reference.real[name].labels, own[0].labels))
        if unmatched := ", ".join(sorted(ours ^ theirs)):
            yield f"Parts of {name} that only one side names, which count as differences: {unmatched}."
