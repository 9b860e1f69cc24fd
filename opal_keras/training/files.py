"""Where a training run writes, and what it refuses to replace."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opal_keras.errors import OpalError
from opal_keras.staging import check_writable


class RunFiles:
    """For `mine.keras`: `mine.samples.png`, `mine.loss.png`, and `mine.run/` with the logs and the checkpoint.

    Args:
        out: The model's path.
        overwrite: Whether the model and the pictures may be replaced.
    """

    def __init__(self, out: str | os.PathLike[str], overwrite: bool = False) -> None:
        self.model, self.overwrite = Path(out), overwrite
        if self.model.suffix != ".keras":
            raise OpalError(f"The model's file name must end in .keras. Received: {out}.")
        self.samples, self.plot, self.folder = map(self.model.with_suffix, (".samples.png", ".loss.png", ".run"))
        self.checkpoint, self.best = self.folder / "checkpoint.npz", self.folder / "best.keras"
        self._finishing = self.folder / "finishing"

    def check(self) -> None:
        """Refuse now what would fail, or replace something, once the training is over."""
        for path in (self.model, self.samples, self.plot):
            if path.is_dir():
                raise OpalError(f"Cannot write {path}: it is a folder.")
            if path.exists() and not (self.overwrite or self._finishing.exists()):
                raise OpalError(f"{path} already exists. Pass --overwrite to replace it, or choose another --out.")
        check_writable(self.folder)

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """Around writing the results. A run that is killed in here may replace them, as they are its own."""
        self.check()
        self._finishing.touch()
        yield
        for path in (self._finishing, self.checkpoint, self.best):
            path.unlink(missing_ok=True)
