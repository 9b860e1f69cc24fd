"""The folder of a search: which files are its own, and how it starts again."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from opal_keras.ownership import Destination, Inputs, head, tidy
from opal_keras.saving.model_file import is_model
from opal_keras.staging import LOCK

_RECIPE = {"data", "algorithm", "epochs", "seed", "searched"}
_SETTINGS = {"learning_rate", "weight_decay", "batch_size", "augment"}  # some that every release has
_IN_A_TRIAL = ("trial.json", "build_config.json", "checkpoint.weights.h5", "result.json")


class SearchFiles:
    """`search.json` says which search the folder holds, and vouches for `trials/`, `best.keras` and `best.json`.

    Args:
        out: The folder.
        overwrite: Whether a different search in it may go.
        inputs: What this search reads.
    """

    def __init__(self, out: Path, overwrite: bool = False, inputs: Inputs = ()) -> None:
        self.out, self.overwrite, self.lock = out, overwrite, out / LOCK
        self.record, self.trials = out / "search.json", out / "trials"
        self.model, self.config = out / "best.keras", out / "best.json"
        self.destination = Destination(out, self._is_ours, True, inputs)

    def check(self) -> None:
        """Refuse a folder in which a search would replace other files, or write among them."""
        self.destination.check([self.record, self.model, self.config])
        if not self.record.exists() and (self.trials.is_file() or any(self.trials.glob("*"))):
            self.destination.check([self.trials])
        for trial in self.trials.glob("trial_*"):
            tidy(trial)

    def recipe(self) -> dict[str, Any]:
        """What the search in the folder was asked, or nothing."""
        recipe = _read_object(self.record)
        return recipe if recipe.keys() >= _RECIPE else {}

    def start(self, recipe: dict[str, Any]) -> None:
        """Record a new search. The trials of an earlier one go; its best stays until there is a new best."""
        with self.destination.replacing(self._trial_files()) as scratch:
            (scratch / self.record.name).write_text(json.dumps(recipe, indent=2))

    def weights(self, trial: str) -> Path:
        """Where keras-tuner saves a trial's weights."""
        return self.trials / f"trial_{trial}" / "checkpoint.weights.h5"

    def _trial_files(self) -> Iterator[Path]:
        yield from (path for name in _IN_A_TRIAL for path in self.trials.glob(f"trial_*/{name}"))
        # Each tuner leaves an empty object under its own name.
        yield from (path for path in self.trials.glob("*.json") if path.name == "oracle.json" or head(path) == b"{}")

    def _is_ours(self, path: Path) -> bool:
        if path == self.config:  # it has every setting, as a user's file of changes would not
            return bool(self.recipe()) and is_model(self.model) and _read_object(path).keys() >= _SETTINGS
        return bool(self.recipe()) and (path != self.model or is_model(path))


def _read_object(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        if path.stat().st_size < 1 << 20 and isinstance(found := json.loads(path.read_bytes()), dict):
            return found
    return {}
