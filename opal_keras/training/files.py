"""Where a training run writes, and what it refuses to replace."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opal_keras.errors import OpalError
from opal_keras.ownership import Destination, Inputs, head, is_signed
from opal_keras.rendering.sheet import is_contact_sheet
from opal_keras.saving.model_file import is_model
from opal_keras.staging import LOCK, check_free, locked


class RunFiles:
    """For `mine.keras`: `mine.samples.png`, `mine.loss.png`, and `mine.run/` with the logs and the checkpoint.

    Args:
        out: The model's path.
        overwrite: Whether an earlier run's model and pictures may be replaced.
        inputs: What the run reads.
    """

    def __init__(self, out: str | os.PathLike[str], overwrite: bool = False, inputs: Inputs = ()) -> None:
        self.model, self.overwrite, self._inputs = Path(out), overwrite, list(inputs)
        if self.model.suffix != ".keras":
            raise OpalError(f"The model's file name must end in .keras. Received: {out}.")
        self.samples, self.plot, self.folder = map(self.model.with_suffix, (".samples.png", ".loss.png", ".run"))
        self.checkpoint, self.best = self.folder / "checkpoint.npz", self.folder / "best.keras"
        self._finishing, self._lock = self.folder / "finishing", self.folder / LOCK

    def check(self) -> None:
        """Refuse now what would fail, or replace something, once the training is over."""
        check_free(self._lock, self.model)
        self._results()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Around the whole run, so that no other writes these files."""
        with locked(self._lock, self.model):
            self._results()
            yield

    @contextmanager
    def finishing(self) -> Iterator[Path]:
        """Yield a folder for the model and the pictures, which land together. The checkpoint then goes."""
        with self._results().replacing() as scratch:
            yield scratch
            self._finishing.touch()  # a run that is killed from here on may replace the results, as they are its own
        for path in (self.checkpoint, self.best, self._finishing):
            path.unlink(missing_ok=True)

    def _results(self) -> Destination:
        unfinished = Destination(self.folder, self._is_ours, True, self._inputs)
        unfinished.check([self.checkpoint, self.best, self._finishing])
        may_replace = self.overwrite or self._finishing.exists()
        results = Destination(self.model.parent, self._is_ours, may_replace, self._inputs)
        results.check([self.model, self.samples, self.plot])
        return results

    def _is_ours(self, path: Path) -> bool:
        if path.suffix == ".keras":
            return is_model(path)
        if path == self.samples:
            return is_contact_sheet(path)
        if path == self.plot:
            return b"Software\0Matplotlib" in head(path) and (is_contact_sheet(self.samples) or is_model(self.model))
        return is_signed(path) if path == self.checkpoint else not path.stat().st_size
