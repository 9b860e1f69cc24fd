"""Stream objects of one category into a folder that is itself valid training input."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from PIL import Image

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.ownership import Inputs
from opal_keras.rendering.coco import CocoWriter, writing_coco
from opal_keras.rendering.formats import FORMATS, encode, format_name, label_png
from opal_keras.rendering.labelling import Labelling, labelling_for
from opal_keras.rendering.names import file_name
from opal_keras.rendering.rasters import layers, png, to_gif
from opal_keras.rendering.run_folder import LABELS, Draft, RunFolder, stamp
from opal_keras.rendering.sheet import contact_sheet
from opal_keras.rendering.sizes import Size, read_size

SHEET_OBJECTS = 64
MAX_GIF_PIXELS = 1 << 29  # Pillow holds every frame in memory

_CHUNK = 256
_ALWAYS = ("labels", "layout")
_SUBFOLDERS = ("", "", "color", "instances", "svg", "layers")


class OutputFolder:
    """`DIR/CATEGORY/` with a label map and a layout per object, and a contact sheet at `DIR/CATEGORY.png`.

    Creating one checks the arguments and the destination, so a refusal comes before any object is made.

    Args:
        out: `DIR`.
        category: The category of the objects to come.
        formats: Names in `FORMATS` to write as well. Each gets a subfolder; `coco` is one file, `coco.json`.
        size: The side of every picture in pixels, `(width, height)`, or `"640x360"`.
        labels: The user's ids and colours, in place of the objects' own.
        overwrite: Whether to replace an earlier run. It goes only once the new one is complete, and any other
            file stays: if the new run needs its name, the run is refused.
        inputs: The files that the objects are made from. A run that would replace one is refused.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        category: str,
        *,
        formats: str | Iterable[str] = (),
        size: Size = 256,
        labels: Labelling | None = None,
        overwrite: bool = False,
        inputs: Inputs = (),
    ) -> None:
        typed = (formats if isinstance(formats, str) else ",".join(formats)).split(",")
        self.formats = list(dict.fromkeys([*_ALWAYS, *(format_name(name) for name in typed if name.strip())]))
        self.category, self.size, self.labels = category, read_size(size), labels
        self.folder = Path(out).expanduser() / file_name(category)
        self.sheet, self.gif = (self.folder.parent / (self.folder.name + suffix) for suffix in (".png", ".gif"))
        self._coco = self.folder / "coco.json"
        self._run = RunFolder(self.folder, _SUBFOLDERS, (self.sheet, self.gif, self._coco), overwrite, inputs)
        self._run.destination.check([self.sheet, self.folder / "0000.png", self.folder / "0000.json"])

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
        if gif and len(first) * math.prod(self.size) > MAX_GIF_PIXELS:
            raise OpalError(f"A GIF of {len(first)} frames of this size is too large. Lower either.")
        labelling = labelling_for(first[0], self.labels)
        labelling.values(first[0].category, first[0].labels)  # refuses a part without an id before any lands
        with self._run.writing(labelling.text) as draft:
            draft.write({self.sheet: png(sheet_of(first, self.labels))})
            if gif:
                draft.write({self.gif: to_gif(first, self.size, labels=self.labels)})
            return self._write_objects(draft, itertools.chain(first, stream), first[0].labels)

    def _write_objects(self, draft: Draft, stream: Iterator[Layout], labels: tuple[str, ...]) -> int:
        count, coco = 0, None
        with ExitStack() as stack:
            if "coco" in self.formats:
                coco = stack.enter_context(writing_coco(stack.enter_context(draft.place(self._coco).open("w"))))
            # One chunk is written while the model makes the next. An interrupt lets that chunk finish.
            writer = stack.enter_context(ThreadPoolExecutor(1))
            pending: Future[None] = writer.submit(lambda: None)
            while chunk := list(itertools.islice(stream, _CHUNK)):
                if stray := next((x for x in chunk if (x.category, x.labels) != (self.category, labels)), None):
                    raise OpalError(f"{self.folder} takes one category with one list of labels. Received: {stray}.")
                pending.result()
                pending = writer.submit(self._write_chunk, draft, count, chunk, coco)
                count += len(chunk)
            pending.result()
        return count

    def _write_chunk(self, draft: Draft, start: int, chunk: list[Layout], coco: CocoWriter | None) -> None:
        for number, layout in enumerate(chunk, start):
            files = {self.folder / name: content for name, content in self._files(f"{number:04d}", layout)}
            draft.write(files)
            draft.show([*files, self.folder / LABELS])
            if coco:
                coco.add_layout(layout, self.size)

    def _files(self, stem: str, layout: Layout) -> Iterator[tuple[str, bytes]]:
        description, labels = encode(layout, "layout"), labelling_for(layout, self.labels)
        yield f"{stem}.png", label_png(layout, self.size, labels, stamp(stem, description, labels.text))
        yield f"{stem}.json", description
        for name in self.formats:
            if name == "layers":
                for key, picture in layers(layout, self.size, labels).items():
                    yield f"layers/{stem}/{key}.png", png(picture)
            elif name not in (*_ALWAYS, "coco"):
                yield f"{name}/{stem}{FORMATS[name].suffix}", FORMATS[name].encode(layout, self.size, labels)


def sheet_of(layouts: list[Layout], labels: Labelling | None = None) -> Image.Image:
    """The contact sheet of a run's first objects."""
    return contact_sheet(layouts[:SHEET_OBJECTS], columns=8, size=128 if len(layouts) > 4 else 256, labels=labels)
