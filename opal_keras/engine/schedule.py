"""The learning-rate schedule."""

import time
from typing import Any

import keras

_HELD, _FLOOR = 0.4, 0.02


class Annealing(keras.callbacks.Callback):
    """Hold the learning rate for the first 40% of training, then lower it evenly towards zero.

    `fit` adds one when `compile()` picked the optimizer and no other callback sets the rate.

    Args:
        seconds: Measure progress by the clock as well as by epochs, and stop when this time is up. The clock starts
            after the first batch, so compiling does not count.
        spent: Seconds already on the clock, for a run that carries on.
    """

    def __init__(self, seconds: float | None = None, spent: float = 0.0) -> None:
        super().__init__()
        self.seconds, self.spent = seconds, spent
        self._started: float | None = None
        self._compiled = False

    @property
    def elapsed(self) -> float:
        """Seconds of training so far."""
        return self.spent + (time.monotonic() - self._started if self._started else 0.0)

    def _time_used(self) -> float:
        return self.elapsed / self.seconds if self.seconds else 0.0

    def on_train_begin(self, logs: Any = None) -> None:
        self._started, self._compiled = None, False

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        progress = max(epoch / self.params["epochs"], self._time_used())
        share = min(max((1 - progress) / (1 - _HELD), _FLOOR), 1.0)
        self.model.optimizer.learning_rate = self.model.peak_learning_rate * share

    # Not at a batch's end: Keras would then wait for each step before it makes the next batch.
    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._compiled:
            self._started = self._started or time.monotonic()
        self._compiled = True
        if self._time_used() >= 1:
            self.model.stop_training = True
