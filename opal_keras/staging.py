"""Write a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opal_keras.errors import OpalError


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or written in, before any work is done for it. Nothing is created."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise OpalError(f"Cannot write to {folder}: {nearest} is a file, not a folder.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OpalError(f"Cannot write to {folder}: {error.strerror}: {nearest}.") from error


@contextmanager
def staged(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move it to `path` once the block has succeeded."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".opal-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        scratch.replace(target)
