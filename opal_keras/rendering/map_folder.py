"""Write edited label maps as their sources were: with the same size, values, palette and list of names."""

import os
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.ownership import Inputs
from opal_keras.rendering.folder import SHEET_OBJECTS, sheet_of
from opal_keras.rendering.formats import encode
from opal_keras.rendering.labelling import Labelling, indexed
from opal_keras.rendering.names import file_name
from opal_keras.rendering.rasters import png, to_gif
from opal_keras.rendering.run_folder import LABELS, RunFolder, stamp


def numbered(stem: str, number: int) -> str:
    """The name of one of a map's several results. Readers take them all for one image, so they stay in one split."""
    _, at, ending = stem.rpartition("@")
    return f"{stem}{'' if at and ending.isdecimal() else '@'}{number:04d}"


class MapFolder:
    """`DIR/CATEGORY/` with a label map and a layout per object, and a contact sheet at `DIR/CATEGORY.png`.

    Args:
        legend: The `legend` of every object's source map.
        out, category, labels, overwrite, inputs: As for `OutputFolder`.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        category: str,
        legend: tuple[str, str],
        *,
        labels: Labelling | None = None,
        overwrite: bool = False,
        inputs: Inputs = (),
    ) -> None:
        self.folder, self._legend = Path(out).expanduser() / file_name(category), legend
        self.sheet, self.gif = (self.folder.parent / (self.folder.name + suffix) for suffix in (".png", ".gif"))
        self._labels, name = labels, LABELS if labels else legend[0]
        self._run = RunFolder(self.folder, ("", ""), (self.sheet, self.gif), overwrite, inputs, name)
        self._run.destination.check([self.sheet])

    def write(self, named: Iterable[tuple[str, Layout]], *, gif: bool = False) -> int:
        """Write each `(file stem, layout)`, all or none, and return how many there were."""
        labels = self._labels.text if self._labels else self._legend[1].encode()
        stems: set[str] = set()
        shown: list[Layout] = []
        with self._run.writing(labels) as draft:
            for stem, layout in named:
                if stem in stems:
                    raise OpalError(f"Two results would be called {stem}.png. Rename one of their maps.")
                if not layout.source_map or layout.source_map.legend != self._legend:
                    raise OpalError(f"{stem}.png does not use the {self._legend[0]} of the other maps. Edit it apart.")
                description = encode(layout, "layout")
                picture = png(self._picture(layout), stamp(stem, description, labels))
                draft.write({self.folder / f"{stem}.png": picture, self.folder / f"{stem}.json": description})
                stems.add(stem)
                if gif or len(shown) < SHEET_OBJECTS:
                    shown.append(layout)
            draft.write({self.sheet: png(sheet_of(shown, self._labels))})
            if gif:
                draft.write({self.gif: to_gif(shown, labels=self._labels)})
        return len(stems)

    def _picture(self, layout: Layout) -> Image.Image:
        if not (self._labels and layout.source_map):
            return layout.image()
        instances = layout.source_map.instance_map(layout.parts)
        return indexed(self._labels.values(layout.category, layout.names).take(instances), self._labels.colours)
