"""Keep each source's prepared objects on disk, until its files or the code that read them change."""

import json
import os
import time
import zipfile
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from opal_keras.data.annotations import Doubt, Skipped
from opal_keras.data.preparation.pieces import ARRAYS, LISTS, Pieces
from opal_keras.data.splitting import digest
from opal_keras.staging import staged, sweep

MAX_BYTES = 4 << 30
MAX_AGE = 30 * 24 * 3600


def cache_folder() -> Path:
    """`OPAL_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("OPAL_CACHE") or user_cache_path("opal-keras"))


@cache
def _code_stamp() -> str:
    package = Path(__file__).parent
    files = [*package.rglob("*.py"), *package.glob("*.json"), *package.parent.glob("*.py")]
    return digest(b"".join(file.read_bytes() for file in sorted(files)))


class CacheEntry:
    """The place for one source. Make it before reading, so that a file that changes meanwhile is noticed later."""

    def __init__(self, path: Path, files: list[Path]) -> None:
        # The path as typed is part of the key, because the entry quotes it in every origin and skipped file.
        self._file = cache_folder() / f"pieces-{digest(ascii((str(path), os.path.abspath(path))).encode())}.npz"
        states = ((str(file), file.stat()) for file in files)
        # Unlike the modification time, the change time cannot be carried over by a copy.
        stamps = [(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states]
        self._stamp = digest(ascii((_code_stamp(), stamps)).encode())

    def load(self) -> Pieces | None:
        """The stored objects; `None` if they are missing, stale or damaged."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            open(self._file, "rb") as file,
            np.load(file, allow_pickle=False) as stored,
        ):
            if stored["stamp"] == self._stamp:
                names = json.loads(stored["names"].tobytes())
                names["kinds"] = list(map(tuple, names["kinds"]))
                names["notes"] = [(Doubt if doubt else Skipped)(*entry) for doubt, *entry in names["notes"]]
                with suppress(OSError):
                    os.utime(self._file)
                return Pieces(**names, **{name: stored[name] for name in ARRAYS})
        return None

    def save(self, pieces: Pieces) -> None:
        """Store the objects if the disk allows."""
        names = {name: getattr(pieces, name) for name in ("kinds", "labels", *LISTS)}
        text = json.dumps(
            names | {"notes": [(isinstance(note, Doubt), *astuple(note)) for note in pieces.notes]}
        ).encode()
        with suppress(OSError):
            with staged(self._file) as scratch:
                columns = {name: getattr(pieces, name) for name in ARRAYS}
                np.savez(scratch, stamp=self._stamp, names=np.frombuffer(text, "uint8"), **columns)
            _evict(self._file.parent)


def _evict(folder: Path) -> None:
    sweep(folder)
    entries = sorted(((file.stat(), file) for file in folder.glob("pieces-*.npz")), key=lambda e: -e[0].st_mtime)
    total = 0
    for state, file in entries[1:]:
        total += state.st_size
        if total > MAX_BYTES or time.time() - state.st_mtime > MAX_AGE:
            file.unlink()
