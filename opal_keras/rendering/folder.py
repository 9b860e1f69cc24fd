"""Stream objects of one category into a folder that is itself valid training input."""

import itertools
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from PIL import Image

from opal_keras import layout_format
from opal_keras.errors import OpalError
from opal_keras.layout import Layout, check_size
from opal_keras.rendering.coco import CocoWriter
from opal_keras.rendering.formats import FORMATS, format_name
from opal_keras.rendering.names import file_name, one_line
from opal_keras.rendering.rasters import SOFTWARE, layers, png, to_gif
from opal_keras.rendering.sheet import contact_sheet
from opal_keras.staging import check_writable, staged

SHEET_OBJECTS = 64
MAX_GIF_PIXELS = 1 << 29  # Pillow holds every frame in memory

_CHUNK = 256
_ALWAYS = ("labels", "layout")
_SUBFOLDERS = re.compile(r"color|instances|svg|layers(/\d{4,})?")
_FILES = re.compile(
    r"labels\.txt|coco\.json|\d{4,}\.(png|json)|(color|instances)/\d{4,}\.png|svg/\d{4,}\.svg|layers/\d{4,}/\d+-.*\.png"
)
_SIGNATURES = (SOFTWARE.encode(), f'{{"format": "{layout_format.FORMAT}"'.encode())


class OutputFolder:
    """`DIR/CATEGORY/` with a label map and a layout per object, and a contact sheet at `DIR/CATEGORY.png`.

    Creating one checks the arguments and the destination, so a refusal comes before any object is made.

    Args:
        out: `DIR`.
        category: The category of the objects to come.
        formats: Names in `FORMATS` to write as well. Each gets a subfolder; `coco` is one file, `coco.json`.
        size: The side of every picture in pixels.
        overwrite: Whether to replace an earlier run. It goes only once the new one is complete, and files
            that this package did not write stay unless the new run needs their names.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        category: str,
        *,
        formats: str | Iterable[str] = (),
        size: int = 256,
        overwrite: bool = False,
    ) -> None:
        check_size(size)
        typed = (formats if isinstance(formats, str) else ",".join(formats)).split(",")
        self.formats = list(dict.fromkeys([*_ALWAYS, *(format_name(name) for name in typed if name.strip())]))
        self.category, self.size, self._overwrite = category, size, overwrite
        self.folder = Path(out).expanduser() / file_name(category)
        self.sheet, self.gif = (self.folder.parent / (self.folder.name + suffix) for suffix in (".png", ".gif"))
        self._is_taken()

    def _is_taken(self) -> bool:
        check_writable(self.folder)
        candidates = itertools.chain(
            (self.folder / name for name in _run_files(self.folder)), filter(os.path.lexists, (self.sheet, self.gif))
        )
        taken = next(candidates, None)
        if taken and not self._overwrite:
            raise OpalError(f"{taken} already exists. Choose another folder, or use --overwrite to replace that run.")
        return taken is not None

    def write(self, layouts: Iterable[Layout], *, gif: bool = False) -> int:
        """Write the objects as they come, in constant memory, and return how many there were.

        Args:
            layouts: Objects of the folder's category.
            gif: Whether to animate them too, at `DIR/CATEGORY.gif`. That holds them all in memory.
        """
        stream = iter(layouts)
        first = list(itertools.islice(stream, None if gif else SHEET_OBJECTS))
        if not first:
            raise OpalError("There are no objects to write.")
        if gif and len(first) * self.size**2 > MAX_GIF_PIXELS:
            raise OpalError(f"A GIF of {len(first)} frames of {self.size} pixels is too large. Lower either.")
        replacing = self._is_taken()
        self._protect_other_maps(first)
        pictures = {self.sheet: png(_sheet(first[:SHEET_OBJECTS]))}
        if gif:
            pictures[self.gif] = to_gif(first, self.size)
        self.folder.mkdir(parents=True, exist_ok=True)
        if replacing:
            with tempfile.TemporaryDirectory(dir=self.folder, prefix=".opal-") as scratch:
                count = self._write_objects(Path(scratch), first, stream)
                self._replace_run(Path(scratch))
        else:
            count = self._write_objects(self.folder, first, stream)
        for path, content in pictures.items():
            with staged(path) as scratch_file:
                scratch_file.write_bytes(content)
        return count

    def _write_objects(self, root: Path, first: list[Layout], rest: Iterator[Layout]) -> int:
        labels = first[0].labels
        _write(f"{root}/labels.txt", _labels_text(labels))
        stream, count = itertools.chain(first, rest), 0
        with ExitStack() as stack:
            coco = None
            if "coco" in self.formats:
                scratch = stack.enter_context(staged(root / "coco.json"))
                coco = CocoWriter(stack.enter_context(scratch.open("w")), self.size)
            # One chunk is written while the model makes the next. An interrupt lets that chunk finish.
            writer = stack.enter_context(ThreadPoolExecutor(1))
            pending: Future[None] = writer.submit(lambda: None)
            while chunk := list(itertools.islice(stream, _CHUNK)):
                if stray := next((x for x in chunk if (x.category, x.labels) != (self.category, labels)), None):
                    raise OpalError(f"{self.folder} takes one category with one list of labels. Received: {stray}.")
                pending.result()
                pending = writer.submit(self._write_chunk, root, count, chunk, coco)
                count += len(chunk)
            pending.result()
            if coco:
                coco.finish()
        return count

    def _write_chunk(self, root: Path, start: int, chunk: list[Layout], coco: CocoWriter | None) -> None:
        for number, layout in enumerate(chunk, start):
            for name, content in self._files(f"{number:04d}", layout):
                if "/" in name:
                    (root / name).parent.mkdir(parents=True, exist_ok=True)
                _write(f"{root}/{name}", content)
            if coco:
                coco.add(layout)

    def _files(self, stem: str, layout: Layout) -> Iterator[tuple[str, bytes]]:
        for name in self.formats:
            if name == "layers":
                yield from ((f"layers/{stem}/{key}.png", png(x)) for key, x in layers(layout, self.size).items())
            elif name != "coco":
                subfolder = "" if name in _ALWAYS else f"{name}/"
                yield subfolder + stem + FORMATS[name].suffix, FORMATS[name].encode(layout, self.size)

    def _replace_run(self, new: Path) -> None:
        if _is_ours(self.gif):
            self.gif.unlink()
        for name in _run_files(self.folder):
            if _is_ours(self.folder / name):
                (self.folder / name).unlink()
                for subfolder in Path(name).parents[:-1]:
                    with suppress(OSError):  # it is not empty yet
                        (self.folder / subfolder).rmdir()
        for name in _run_files(new):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).replace(self.folder / name)

    def _protect_other_maps(self, first: list[Layout]) -> None:
        """Someone's own label maps would change their meaning under a different `labels.txt`."""
        file = self.folder / "labels.txt"
        if not file.is_file() or file.read_bytes().split() == _labels_text(first[0].labels).split():
            return
        replaced = {f"{number:04d}.png" for number in range(len(first))}
        staying = (path for path in self.folder.glob("*.png") if path.name not in replaced and not _is_ours(path))
        if other := next(staying, None):
            raise OpalError(f"{other} may depend on {file}, which this run would change. Choose another folder.")


def _labels_text(labels: tuple[str, ...]) -> bytes:
    return "".join(f"{one_line(name)}\n" for name in ("background", *labels)).encode()


def _sheet(layouts: list[Layout]) -> Image.Image:
    return contact_sheet(layouts, columns=8, size=128 if len(layouts) > 4 else 256)


def _run_files(root: Path, prefix: str = "") -> Iterator[str]:
    """The files under `root` that are named as a run's are, without listing a huge folder into memory."""
    if not (root / prefix).is_dir():
        return
    with os.scandir(root / prefix) as entries:
        for entry in entries:
            name = prefix + entry.name
            if _FILES.fullmatch(name):
                yield name
            elif _SUBFOLDERS.fullmatch(name):
                yield from _run_files(root, f"{name}/")


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1024)
    return any(signature in head for signature in _SIGNATURES)


def _write(path: str, content: bytes) -> None:
    """Staging every small file would double the time, so one that fails halfway is removed instead."""
    with open(path, "xb") as file:
        try:
            file.write(content)
            file.flush()
        except BaseException:
            os.unlink(path)
            raise
