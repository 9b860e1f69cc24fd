"""Write scenes as a training set."""

import json
import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from opal_keras.errors import OpalError
from opal_keras.ownership import Inputs
from opal_keras.rendering.coco import CocoWriter, mask_shapes, writing_coco
from opal_keras.rendering.labelling import indexed
from opal_keras.rendering.rasters import indexed_png, png
from opal_keras.rendering.run_folder import RunFolder, stamp
from opal_keras.scenes.scene import Scene

_SUBFOLDERS = ("parts", "scenes", "objects", "instances", "color")


class SceneFolder:
    """`parts/`, `objects/`, `instances/` and `scenes/` with a file for each scene, `labels.txt` and `coco.json`.

    Creating one checks the destination, so a refusal comes before any scene is made.

    Args:
        out: The folder.
        color: Whether to write the part maps as RGB too, in `color/`.
        overwrite, inputs: As for `OutputFolder`.
    """

    def __init__(
        self, out: str | os.PathLike[str], *, color: bool = False, overwrite: bool = False, inputs: Inputs = ()
    ) -> None:
        self.folder, self._color = Path(out).expanduser(), color
        self.coco = self.folder / "coco.json"
        self._run = RunFolder(self.folder, _SUBFOLDERS, [self.coco], overwrite, inputs)
        self._run.destination.check([self.coco, self.folder / "parts" / "0000.png"])

    def write(self, scenes: Iterable[Scene]) -> int:
        """Write the scenes as they come, in constant memory, and return how many there were. All land, or none."""
        stream = iter(scenes)
        if (first := next(stream, None)) is None:
            raise OpalError("There are no scenes to write.")
        labels = first.labelling.text
        with self._run.writing(labels) as draft, draft.place(self.coco).open("w") as file, writing_coco(file) as coco:
            coco.add_categories((name, part) for name, parts in first.categories.items() for part in parts)
            coco.add_categories((name, None) for name in first.categories)
            for number, scene in enumerate(chain([first], stream)):
                if (scene.categories, scene.labelling.text) != (first.categories, labels):
                    raise OpalError(f"{self.folder} takes scenes with one list of labels. Scene {number} has another.")
                draft.write(self._files(f"{number:04d}", scene, labels))
                _annotate(coco, f"parts/{number:04d}.png", scene)
        return number + 1

    def _files(self, stem: str, scene: Scene, labels: bytes) -> dict[Path, bytes]:
        description = json.dumps(scene.to_dict()).encode()
        files = {
            f"parts/{stem}.png": png(
                indexed(scene.part_map(), scene.labelling.colours), stamp(stem, description, labels)
            ),
            f"scenes/{stem}.json": description,
            f"objects/{stem}.png": indexed_png(scene.object_map()),
            f"instances/{stem}.png": indexed_png(scene.instance_map()),
        }
        if self._color:
            files[f"color/{stem}.png"] = png(scene.image())
        return {self.folder / name: content for name, content in files.items()}


def _annotate(coco: CocoWriter, file_name: str, scene: Scene) -> None:
    """Each object and each part that shows, with its visible mask, and its whole one under `amodal_` names."""
    coco.add_image(file_name, scene.size)
    instances = scene.instance_map()
    for number, (placement, (window, own, is_cut)) in enumerate(
        zip(scene.objects, scene.whole_objects(), strict=True), 1
    ):
        whole, visible = np.zeros_like(instances, order="F"), np.zeros_like(instances, order="F")
        whole[window], visible[window] = own, own * (instances[window] == number)
        shown = np.flatnonzero(np.bincount(visible[window].ravel())[1:]).tolist()
        is_hidden = not np.array_equal(own, visible[window])
        seen = mask_shapes(visible, shown)
        shapes = [
            shape | {f"amodal_{key}": value for key, value in amodal.items()}
            for shape, amodal in zip(seen, mask_shapes(whole, shown) if is_hidden else seen, strict=True)
        ]
        described = shapes[0] | {"instance": number, "attributes": {"occluded": is_hidden, "truncated": is_cut}}
        names = [placement.layout.names[part] for part in shown]
        coco.add_object(placement.layout.category, described, zip(names, shapes[1:], strict=True))
