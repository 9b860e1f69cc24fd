"""The user's edited objects and last request, in a folder that outlives the server.

A file's name ends in a hash of its content. So a file that anyone else wrote or changed is told from ours and left
alone, and two tabs that edit one object keep a version each.
"""

import hashlib
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from opal_keras.layout import Layout
from opal_keras.layout_format import MAX_BYTES
from opal_keras.staging import staged
from opal_keras.studio.refusal import Refusal

_SESSION = "session"
_OBJECT = re.compile(r"(\d+)-[0-9a-f]+\.json")


class Shelf:
    """Layout files called `STAMP-HASH.json`. The stamp tells when an object was opened, and stays through its edits.

    Args:
        folder: Made at the first write. `None` is `shelf` in the user's data folder.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or user_data_path("opal-keras", appauthor=False) / "shelf"
        self._lock = threading.Lock()

    def entries(self) -> list[dict[str, Any]]:
        """The file, stamp and category of each object."""
        return [
            {"file": name, "stamp": int(match[1]), "category": json.loads(content)["category"]}
            for name, content in self._files("*").items()
            if (match := _OBJECT.fullmatch(name))
        ]

    def layout(self, file: str) -> Layout:
        """One object."""
        if not (_OBJECT.fullmatch(file) and (content := self._read(file))):
            raise Refusal("This object is no longer on the shelf. Reload the page to see what is.")
        return Layout.from_json(content)

    def keep(self, layout: Layout, stamp: int, replaces: str | None = None) -> str:
        """Write an object, then delete its earlier version. Returns its file."""
        with self._changing():
            file = self._write(str(stamp), layout.to_dict())
            if replaces and replaces != file:
                self._delete(replaces)
        return file

    def discard(self, file: str) -> None:
        """Delete an object."""
        with self._changing():
            self._delete(file)

    def session(self) -> dict[str, Any]:
        """What `keep_session` was last given."""
        return json.loads(next(iter(self._files(_SESSION).values()), b"{}"))

    def keep_session(self, session: dict[str, Any]) -> None:
        """Write what the page needs to start where the user left it."""
        with self._changing():
            file = self._write(_SESSION, session)
            for earlier in self._files(_SESSION).keys() - {file}:
                (self.folder / earlier).unlink(missing_ok=True)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise Refusal(f"The shelf's folder, {self.folder}, cannot be written to: {error.strerror}.") from error

    def _files(self, stem: str) -> dict[str, bytes]:
        contents = {path.name: self._read(path.name) for path in sorted(self.folder.glob(f"{stem}-*.json"))}
        return {name: content for name, content in contents.items() if content}

    def _read(self, file: str) -> bytes | None:
        """A file's content, if it is as we wrote it."""
        path = self.folder / file
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_BYTES:
                content = path.read_bytes()
                return content if file == _name(file.partition("-")[0], content) else None
        return None

    def _write(self, stem: str, data: dict[str, Any]) -> str:
        content = json.dumps(data).encode()
        file = _name(stem, content)
        if (self.folder / file).exists() and not self._read(file):
            raise Refusal(f"{self.folder / file} was changed outside the studio. Rename it.")
        with staged(self.folder / file) as scratch:
            scratch.write_bytes(content)
        return file

    def _delete(self, file: str) -> None:
        if _OBJECT.fullmatch(file) and self._read(file):
            (self.folder / file).unlink(missing_ok=True)


def _name(stem: str, content: bytes) -> str:
    return f"{stem}-{hashlib.sha256(content).hexdigest()[:12]}.json"
