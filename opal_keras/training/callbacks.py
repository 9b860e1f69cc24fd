"""What happens around each epoch of a run."""

import math
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
from PIL import Image
from tensorboardX import SummaryWriter

from opal_keras.errors import OpalError
from opal_keras.models import Annealing
from opal_keras.models.generator import Generator
from opal_keras.training.checkpoint import Checkpoint, Logs
from opal_keras.training.pictures import sample_sheet

_SECONDS_BETWEEN_SHEETS = 120
_SETTLED = 0.15  # of the first learning rate


class Diverged(OpalError):
    """The loss or the weights stopped being finite."""


def best_epoch(history: list[Logs]) -> int:
    """The epoch to keep, counted from 1: that with the lowest validation loss, or the last if there is none.

    A model draws far worse at a high learning rate, which `val_loss` does not show. So once the rate has come down,
    only the epochs since then compete.
    """
    if "val_loss" not in history[-1]:
        return len(history)
    rates = np.array([logs["learning_rate"] for logs in history])
    first = int(np.argmax(rates <= _SETTLED * rates[0]))
    return first + int(np.argmin([logs["val_loss"] for logs in history[first:]])) + 1


class Schedule(Annealing):
    """`Annealing`, which for a model that keeps its learning rate only watches the clock."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.model.anneals:
            super().on_epoch_begin(epoch, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["learning_rate"] = float(self.model.optimizer.learning_rate.numpy())


class StopOnDivergence(keras.callbacks.Callback):
    """Raise `Diverged` before a later callback can save what went wrong."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        values = {**logs, "a weight": sum(float(np.sum(weight)) for weight in self.model.get_weights())}
        for name, value in values.items():
            if not math.isfinite(value):
                raise Diverged(
                    f"Training diverged in epoch {epoch + 1}: {name} is {value}. "
                    f"Try a learning_rate below {self.model.settings.learning_rate:g}."
                )


class Recorder(keras.callbacks.Callback):
    """Bring `state` up to date after each epoch, and save it at `path` unless that is `None`."""

    def __init__(self, state: Checkpoint, path: Path | None, schedule: Schedule) -> None:
        super().__init__()
        self.state, self.path, self.schedule = state, path, schedule

    def _variables(self) -> list[keras.Variable]:
        return [*self.model.weights, *self.model.optimizer.variables]

    def on_train_begin(self, logs: Any = None) -> None:
        if self.state.history:
            for variable, value in zip(self._variables(), self.state.variables, strict=True):
                variable.assign(value)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        state, model = self.state, self.model
        state.variables = [np.array(variable.numpy()) for variable in self._variables()]
        state.history.append({name: float(value) for name, value in logs.items()})
        state.seconds = self.schedule.elapsed
        if not getattr(model, "has_best_epoch", True) or best_epoch(state.history) == epoch + 1:
            state.best_epoch, state.best = epoch + 1, state.variables[: len(model.weights)]
        if self.path:
            state.save(self.path)


class Board(keras.callbacks.Callback):
    """TensorBoard logs, on either backend: every term after each epoch, and now and then a sheet of samples.

    Args:
        folder: Where to write.
        drawer: A model like the one in training, on one device. Its weights are replaced.
        first_epoch: What an earlier run logged after this epoch is hidden.
    """

    def __init__(self, folder: Path, drawer: Generator, first_epoch: int) -> None:
        super().__init__()
        self.drawer, self._drawn = drawer, time.monotonic()
        self.writer = SummaryWriter(str(folder.absolute()), purge_step=first_epoch + 1)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        for name, value in logs.items():
            side = "validation" if name.startswith("val_") else "training"
            self.writer.add_scalar(f"{side}/{name.removeprefix('val_')}", float(value), epoch + 1)
        if time.monotonic() - self._drawn > _SECONDS_BETWEEN_SHEETS:
            self.drawer.set_weights(self.model.get_weights())
            self.add_sheet(sample_sheet(self.drawer), epoch + 1)
        self.writer.flush()

    def add_sheet(self, sheet: Image.Image, epoch: int) -> None:
        """Log a picture of samples."""
        self.writer.add_image("samples", np.asarray(sheet), epoch, dataformats="HWC")
        self._drawn = time.monotonic()
