"""Say how far a run is and how long it has to go."""

import math
from datetime import timedelta
from typing import Any

import keras
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from opal_keras.training.callbacks import Schedule
from opal_keras.training.checkpoint import Checkpoint


def duration(seconds: float) -> str:
    """Such as `0:12:30`."""
    return str(timedelta(seconds=round(seconds)))


class Report(keras.callbacks.Callback):
    """A bar on a terminal, and elsewhere a line for each epoch. Use it as a context manager.

    Args:
        state: The run, which an earlier callback keeps up to date.
        schedule: Its clock.
        epochs: Its length, or `None` if only the clock ends it.
        verbose: False says nothing.
    """

    async_safe = True  # training does not wait for it, so an epoch's batches may be reported out of order

    def __init__(self, state: Checkpoint, schedule: Schedule, epochs: int | None, verbose: bool) -> None:
        super().__init__()
        self.state, self.schedule, self.epochs = state, schedule, epochs
        self._console = Console(stderr=True, quiet=not verbose, markup=False, highlight=False, soft_wrap=True)
        columns = BarColumn(20), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, transient=True, disable=not self._console.is_terminal)
        self._task = self._bar.add_task("Compiling", total=1)
        self._marks: dict[int, tuple[float, float]] = {}  # (seconds, epochs done) at the first batch of each epoch

    def __enter__(self) -> "Report":
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.live.stop()

    def say(self, text: str) -> None:
        """Print a line."""
        self._console.print(text)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        epoch = len(self.state.history)
        done = epoch + (batch + 1) / self.params["steps"]
        self._marks.setdefault(epoch, (self.schedule.elapsed, done))
        if batch:
            self._show(epoch + 1, done, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        line = self._show(epoch + 1, epoch + 1, logs)
        if not self._console.is_terminal:
            self.say(line)

    def _show(self, epoch: int, done: float, logs: Any) -> str:
        elapsed, history = self.schedule.elapsed, self.state.history
        # The pace of the later half, as the first epoch also compiles the validation.
        then, done_then = list(self._marks.values())[len(self._marks) // 2]
        by_epochs = (self.epochs - done) * (elapsed - then) / max(done - done_then, 1e-3) if self.epochs else math.inf
        left = max(min(by_epochs, (self.schedule.seconds or math.inf) - elapsed), 0)
        words = [f"Epoch {epoch}/{self.epochs}" if self.epochs else f"Epoch {epoch}", f"loss {logs['loss']:.4f}"]
        if history and "val_loss" in history[-1]:
            words.append(f"val_loss {history[-1]['val_loss']:.4f}")
        line = "  ".join([*words, f"{duration(left)} left"])
        self._bar.update(self._task, completed=elapsed / (elapsed + left + 1e-9), description=line)
        return line
