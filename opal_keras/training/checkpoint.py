"""All that a run needs to carry on, as one file, so that no kill can leave one part ahead of another."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from opal_keras.data import Dataset
from opal_keras.errors import OpalError
from opal_keras.staging import staged

Logs = dict[str, float]


def digest(arrays: Iterable[np.ndarray]) -> str:
    """A hash of some arrays' contents."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()


def digest_objects(*datasets: Dataset) -> str:
    """A hash of the objects and their names, wherever they were read from."""
    names = np.array([repr(dataset.taxonomy) for dataset in datasets])
    return digest([names, *(column for dataset in datasets for column in vars(dataset.table).values())])


def differences(saved: Mapping[str, Any], asked: Mapping[str, Any]) -> str:
    """The names whose values differ, as a list in words."""
    return ", ".join(name for name in {**saved, **asked} if saved.get(name) != asked.get(name))


@dataclass
class Checkpoint:
    """A run after its latest epoch. The order of the data and all noise follow from the seed and the epoch.

    Args:
        recipe: Everything that decides the run's course, as plain data.
        history: The logs of each epoch so far.
        seconds: The time that they took.
        best_epoch: The epoch to keep, counted from 1.
        variables: The model's and the optimizer's latest values.
        best: The model's weights after `best_epoch`.
    """

    recipe: dict[str, Any]
    history: list[Logs] = field(default_factory=list)
    seconds: float = 0.0
    best_epoch: int = 0
    variables: list[np.ndarray] = field(default_factory=list)
    best: list[np.ndarray] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        """An `.npz` archive."""
        plain = {name: value for name, value in vars(self).items() if name not in ("variables", "best")}
        buffer = io.BytesIO()
        np.savez(buffer, json.dumps([plain, len(self.variables)]).encode(), *self.variables, *self.best)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        """The inverse of `to_bytes`."""
        text, *arrays = np.load(io.BytesIO(data), allow_pickle=False).values()
        plain, count = json.loads(text.item())
        return cls(**plain, variables=arrays[:count], best=arrays[count:])

    def save(self, path: Path) -> None:
        """Replace the file, once the new one is whole on the disk."""
        with staged(path) as scratch, scratch.open("wb") as file:
            file.write(self.to_bytes())
            file.flush()
            os.fsync(file.fileno())

    @classmethod
    def open(cls, path: Path, recipe: dict[str, Any], overwrite: bool) -> "Checkpoint":
        """The saved state of the run that `recipe` describes, or a fresh one. Another run's needs `overwrite`."""
        if not path.exists():
            return cls(recipe)
        try:
            saved = cls.from_bytes(path.read_bytes())
        except (ValueError, TypeError, EOFError, zipfile.BadZipFile):
            fault = "is damaged. Pass"
        else:
            if not (other := differences(saved.recipe, recipe)):
                return saved
            fault = (
                f"is from an unfinished run that differs in: {other}. Repeat that run's command to finish it, or pass"
            )
        if not overwrite:
            raise OpalError(f"{path} {fault} --overwrite to start again.")
        return cls(recipe)
