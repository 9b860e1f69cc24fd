"""Write files whole or not at all, however a run ends.

Work happens in a scratch folder beside its destination, `.opal-XXXXXXXX/`, whose lock shows that its run is alive:

| in it | holds | if the run ends there |
|---|---|---|
| `new/` | the files being written | they are dropped |
| `old/` | the files being replaced, moved aside | they go back, unless there is `ready/` |
| `ready/` | `new/`, renamed once all the old files are aside | they move into place |

A run settles its own scratch folder on the way out. That of a killed run is settled by the next, through `sweep`.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from opal_keras.errors import OpalError

LOCK = ".opal-lock"
SCRATCH_FOLDERS = ".opal-" + "[a-z0-9_]" * 8  # as `tempfile` names them


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or written in, before any work is done for it. Nothing is created."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise OpalError(f"Cannot write to {folder}: {nearest} is a file, not a folder.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OpalError(f"Cannot write to {folder}: {error.strerror}: {nearest}.") from error


def is_locked(lock: Path) -> bool:
    """Whether a live run holds this lock."""
    try:
        if lock.exists():
            FileLock(lock, timeout=0).acquire().lock.release()
    except Timeout:
        return True
    return False


def check_free(lock: Path, what: object) -> None:
    """Refuse `what` while another run holds its lock."""
    if is_locked(lock):
        raise _in_use(what)


def _in_use(what: object) -> OpalError:
    return OpalError(f"Another run is writing {what}. Wait for it to end, or choose another --out.")


@contextmanager
def locked(lock: Path, what: object) -> Iterator[None]:
    """Be the only run that writes `what`. The system frees the lock of a run that is killed."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock, timeout=0.2).acquire()  # `is_locked` holds it for a moment
    except Timeout:
        raise _in_use(what) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty hidden folder inside `folder`. What is still in it afterwards is dropped."""
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=folder, prefix=".opal-"))
    with FileLock(scratch / LOCK):
        try:
            (scratch / "new").mkdir()
            yield scratch / "new"
        finally:
            _settle(scratch)
    shutil.rmtree(scratch, ignore_errors=True)  # Windows keeps a lock file while it is held


@contextmanager
def staged(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move it to `path` once the block has succeeded."""
    target = Path(path)
    with scratch_folder(target.parent) as new:
        yield new / target.name
        (new / target.name).replace(target)


def files_under(folder: Path) -> Iterator[Path]:
    """Every file in a folder and its subfolders, relative to it."""
    return (Path(parent, name).relative_to(folder) for parent, _, names in os.walk(folder) for name in names)


def move_files(names: Iterable[Path], source: Path, target: Path) -> None:
    """Move files to the same places under another folder. A place that is taken is left alone."""
    for name in names:
        if not os.path.lexists(target / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source / name, target / name)


def swap(new: Path, old: Iterable[Path]) -> None:
    """Exchange the `old` files for all that is in `new`, a `scratch_folder`. Paths are relative to its destination."""
    scratch, folder, old = new.parent, new.parent.parent, list(old)
    move_files(old, folder, scratch / "old")
    ready = new.rename(scratch / "ready")
    move_files(files_under(ready), ready, folder)
    for emptied in sorted({parent for name in old for parent in name.parents[:-1]}, reverse=True):
        with suppress(OSError):  # it is not empty
            (folder / emptied).rmdir()


def _settle(scratch: Path) -> None:
    # In this order every step can be cut short and repeated.
    kept = scratch / ("ready" if (scratch / "ready").exists() else "old")
    move_files(files_under(kept), kept, scratch.parent)
    shutil.rmtree(scratch / "old", ignore_errors=True)
    shutil.rmtree(scratch, ignore_errors=True)


def sweep(folder: Path) -> None:
    """Settle the scratch folders that killed runs left in `folder`."""
    for scratch in folder.glob(SCRATCH_FOLDERS):
        # A run takes its lock before it makes `new/`.
        has_begun = any((scratch / name).is_dir() for name in ("new", "ready"))
        with suppress(Timeout, PermissionError, FileNotFoundError):  # alive, another user's, or just ended
            if has_begun and not scratch.is_symlink() and (scratch / LOCK).exists():
                with FileLock(scratch / LOCK, timeout=0):
                    _settle(scratch)
