"""A folder of label maps and what goes with them: which files an earlier run wrote, and how a new run lands."""

import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.ownership import Destination, Inputs, head, is_signed, tidy
from opal_keras.rendering.labelling import labelling_for
from opal_keras.source_map import LEGEND_FILES
from opal_keras.staging import LOCK, check_free, check_writable, locked, move_files

LABELS = "labels.txt"
_NUMBER = re.compile(r"\d{4,}")
_STAMP = re.compile(rb"tEXtComment\0(\[\d+, \d+, \d+\])")


def stamp(stem: str, description: bytes, labels: bytes) -> str:
    """The comment of a label map: checksums by which it vouches for its own name, its JSON and `labels.txt`."""
    return json.dumps([zlib.crc32(content) for content in (os.fsencode(stem), description, labels)])


class Draft:
    """The files of a run that have not landed yet. Paths are those that they will have."""

    def __init__(self, destination: Destination, scratch: Path, is_first: bool) -> None:
        self._destination, self._scratch, self._is_first = destination, scratch, is_first

    def place(self, path: Path) -> Path:
        """Where to write a file for now."""
        self._destination.check([path])
        place = self._scratch / path.relative_to(self._destination.folder)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    def write(self, files: Mapping[Path, bytes]) -> None:
        """Add whole files."""
        for path, content in files.items():
            self.place(path).write_bytes(content)

    def show(self, paths: Iterable[Path]) -> None:
        """Let these files land at once, unless there is an earlier run, which has to stay whole until the end."""
        if self._is_first:
            folder = self._destination.folder
            move_files((path.relative_to(folder) for path in paths), self._scratch, folder)


class RunFolder:
    """Creating one refuses a folder that the run could not finish in, before any work is done.

    Args:
        folder: Where `labels.txt` goes.
        subfolders: Where a run puts files that are named after its label maps. The first holds the maps, and the
            second their JSON. The empty name is `folder` itself.
        extras: The other files that a run may have, in `folder` or beside it.
        overwrite, inputs: As for `Destination`.
        labels_file: The name that takes the place of `labels.txt`.
    """

    def __init__(
        self,
        folder: Path,
        subfolders: Iterable[str],
        extras: Iterable[Path],
        overwrite: bool,
        inputs: Inputs,
        labels_file: str = LABELS,
    ) -> None:
        self._folder, self._extras, self._labels = folder, list(extras), folder / labels_file
        self._subfolders = [folder / name for name in subfolders]
        self._maps, self._descriptions = self._subfolders[:2]
        check_writable(folder)
        check_free(folder / LOCK, folder)
        root = folder if all(path.parent == folder for path in self._extras) else folder.parent
        self.destination = Destination(root, self._is_ours, overwrite, inputs)
        tidy(folder)
        self._earlier_run()

    @contextmanager
    def writing(self, labels: bytes) -> Iterator[Draft]:
        """Once the block has succeeded, the draft and these `labels` take the place of the earlier run."""
        if self._labels.is_file() and self._labels.read_bytes() != labels:
            theirs = (path for path in self._maps.glob("*.[pP][nN][gG]") if not self._is_ours(path))
            if other := next(theirs, None):
                raise OpalError(f"{other} may depend on {self._labels}, which would change. Choose another --out.")
        new_folders = [path for path in (self._folder, *self._folder.parents) if not path.exists()]
        try:
            with locked(self._folder / LOCK, self._folder):
                earlier = self._earlier_run()
                with self.destination.replacing(earlier) as scratch:
                    draft = Draft(self.destination, scratch, is_first=not earlier)
                    draft.write({self._labels: labels})
                    yield draft
        finally:
            with suppress(OSError):  # they are not empty
                for folder in new_folders:
                    folder.rmdir()

    def _earlier_run(self) -> list[Path]:
        """The files that must go, or an error if they may not."""
        for path in self._folder.glob("*.[tT][xX][tT]"):
            if path != self._labels and path.name.lower() in LEGEND_FILES:
                raise OpalError(f"{path} names parts that {self._labels.name} would rename. Choose another --out.")
        self.destination.check([self._labels])
        if not self.destination.overwrite:
            self.destination.check(self._named_as_ours())
        earlier = list(filter(self.destination.owns, self._named_as_ours()))
        self.destination.check(earlier)
        return earlier

    def _named_as_ours(self) -> Iterator[Path]:
        yield from (self._labels, *self._extras)
        for subfolder in dict.fromkeys(self._subfolders):
            for path in subfolder.glob("*"):
                is_folder = subfolder != self._folder and path.is_dir()  # of one object's layers
                stem = path.name if is_folder else path.stem
                if _NUMBER.fullmatch(stem) or self._stamp(stem):
                    if is_folder:
                        yield from path.glob("[0-9]*-*.png")
                    elif path.suffix in (".png", ".json", ".svg"):
                        yield path

    def _stamp(self, stem: str) -> list[int] | None:
        """A label map's checksums: none from 0.1.0, and `None` unless a run wrote that map under that name."""
        label_map = self._maps / f"{stem}.png"
        if found := _STAMP.search(head(label_map)):
            checksums = json.loads(found[1])
            return checksums if checksums[0] == zlib.crc32(os.fsencode(stem)) and is_signed(label_map) else None
        return [] if _NUMBER.fullmatch(stem) and is_signed(label_map) else None

    def _is_ours(self, path: Path) -> bool:
        if path == self._labels:
            return any(self._vouches_for_labels(label_map.stem) for label_map in self._maps.glob("*.png"))
        if _NUMBER.fullmatch(path.stem) and path.is_file() and not path.stat().st_size:  # 0.1.0 was killed there
            return self._labels.is_file() and any(self._stamp(x.stem) == [] for x in self._maps.glob("*.png"))
        if path == self._maps / f"{path.stem}.png":
            return self._stamp(path.stem) is not None
        if path == self._descriptions / f"{path.stem}.json" and path not in self._extras:
            checksums = self._stamp(path.stem)
            return checksums[1] == zlib.crc32(path.read_bytes()) if checksums else checksums == [] and is_signed(path)
        return is_signed(path)

    def _vouches_for_labels(self, stem: str) -> bool:
        checksums = self._stamp(stem)
        if checksums == []:
            with suppress(OpalError):
                layout = Layout.load(self._descriptions / f"{stem}.json")
                return self._labels.read_bytes() == labelling_for(layout).text
        return bool(checksums and checksums[2] == zlib.crc32(self._labels.read_bytes()))
