"""Which objects a run trains on, in what batches, and for how long."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opal_keras.data import Dataset
from opal_keras.data.batches import GROUP, Batches
from opal_keras.engine.steps import has_accelerator
from opal_keras.errors import OpalError
from opal_keras.models import Settings

OBJECTS_SEEN, AT_OBJECTS = 900_000, 2_000  # the default length, for a training set of this size or more
MIN_PASSES = 10
_BALANCE = 0.3  # 1 would give all categories equal time, and the small ones would be learned by heart
_ACCELERATOR_SETTINGS = {"batch_size": 256, "canvas_every": 1, "masks_every": 1}
_ACCELERATOR_WORKERS = min(os.cpu_count() or 1, 8)
_STEPS_ON_CPU, _STEPS_ON_ACCELERATOR = 64, 256  # at least, in an epoch: validating and saving then cost little
_MIN_VALIDATED = 256  # fewer objects are validated several times, each with other noise


def training_splits(data: Dataset, seed: int = 0) -> tuple[Dataset, Dataset]:
    """The training and validation splits, of the categories that have an object in either.

    A category that has no training object trains on its validation objects.
    """
    sides, category = data.sides(seed), data.table.category
    trains = (sides == 0) | ((sides == 1) & ~np.isin(category, category[sides == 0]))
    if not trains.any():
        raise OpalError(
            f"Nothing is left to train on: all {len(data)} objects are in the test split. "
            "Add images, or try another --split-seed."
        )
    train, validation = data.subset(trains), data.subset((sides == 1) & ~trains)
    names = [data.taxonomy.names[index] for index in np.unique(category[trains])]
    if len(names) < len(data.taxonomy):
        return train.select(names), validation.select(names)
    return train, validation


def balanced(objects: Dataset) -> Dataset:
    """One pass over the objects, in which those of a category with a 30th as many as the largest come three times."""
    counts = np.bincount(objects.table.category)
    times = np.round((counts.max() / counts[objects.table.category]) ** _BALANCE).astype(int)
    return objects if times.max() == 1 else objects.subset(np.repeat(np.arange(len(objects)), times))


def for_hardware(settings: Settings, batch_size: int | None = None) -> Settings:
    """The settings to train with. A GPU affords more of those that were left at their defaults.

    The saved model keeps its own, so that it still suits a CPU when it is adapted there.
    """
    changes: dict[str, Any] = {
        name: value
        for name, value in _ACCELERATOR_SETTINGS.items()
        if has_accelerator() and getattr(settings, name) == getattr(Settings(), name)
    }
    if batch_size is not None:
        changes["batch_size"] = batch_size
    return replace(settings, **changes)


@dataclass(frozen=True)
class Plan:
    """A run's length, which depends on no clock, so that one seed gives one model.

    Args:
        batch_size: Objects in a step, over all replicas.
        repeats: Passes over the training objects in an epoch.
        epochs: The default number of epochs.
    """

    batch_size: int
    repeats: int
    epochs: int

    @classmethod
    def of(cls, objects: int, batch_size: int, replicas: int = 1, passes: int | None = None) -> "Plan":
        """The plan for so many training objects. `passes` over them replaces the default length."""
        if replicas > 1:
            batch_size = math.ceil(batch_size / (GROUP * replicas)) * GROUP * replicas
        repeats = math.ceil((_STEPS_ON_ACCELERATOR if has_accelerator() else _STEPS_ON_CPU) * batch_size / objects)
        if passes is None:
            # Larger batches see more objects, so that they take as many steps.
            seen = OBJECTS_SEEN * math.sqrt(min(objects / AT_OBJECTS, 1)) * max(batch_size / Settings().batch_size, 1)
            passes = max(round(seen / objects), MIN_PASSES)
        return cls(batch_size, repeats, math.ceil(passes / repeats))

    def training_batches(
        self, dataset: Dataset, augment: bool | str, seed: int, kind: type[Batches] = Batches
    ) -> Batches:
        """An epoch's batches."""
        workers = _ACCELERATOR_WORKERS if has_accelerator() else 1
        return kind(dataset, self.batch_size, augment, seed, self.repeats, workers=workers)

    def validation_batches(self, dataset: Dataset, kind: type[Batches] = Batches) -> Batches | None:
        """The same batches after every epoch, or `None` for no objects."""
        return kind(dataset, self.batch_size, repeats=math.ceil(_MIN_VALIDATED / len(dataset))) if dataset else None
