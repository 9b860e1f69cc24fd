"""Find out what a path holds, and which reader it needs."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

from opal_keras.data.annotations import Skipped, Task, clean_name, is_clutter, naming
from opal_keras.data.readers import coco, label_maps, pascal_part
from opal_keras.errors import OpalError
from opal_keras.source_map import LEGEND_FILES

PathLike = str | os.PathLike[str]

_VOC_MAPS = ("SegmentationClassPNG", "SegmentationClass")  # where labelme and CVAT put the maps
_OTHER_VIEWS = ("color", "instances", "layers")  # of the same objects, which `opal generate` adds beside the maps
_PREVIEWS = ("img.png", "label_viz.png")  # which labelme writes beside label.png
_ARCHIVES = (".tar.gz", ".tgz", ".tar")
_FORMATS = "a folder of PNG label maps with labels.txt, a COCO .json file, or PASCAL-Part .mat files or their .tar.gz"


@dataclass(frozen=True)
class Source:
    """Files that are read, and cached, together.

    Args:
        path: The file or folder.
        files: Every file that the result depends on.
        tasks: Opens the source, and returns the work of reading it.
        category: The category, where it is known without reading.
        cost: About how many milliseconds a task takes, if it is worth sending to another process.
    """

    path: Path
    files: list[Path]
    tasks: Callable[[], Sequence[Task]]
    category: str = ""
    cost: float = 0


def discover(paths: Sequence[PathLike]) -> tuple[list[Source], list[Skipped]]:
    """The sources at `paths`, each once however often it is named, and what was passed over."""
    if not paths:
        raise OpalError(f"Name the data to read: {_FORMATS}.")
    sources: dict[Path, Source] = {}
    skipped: list[Skipped] = []
    for path in paths:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise OpalError(f"Data is named by its path. Received: {path!r}.")
        for found in _search(Path(path).expanduser()):
            if isinstance(found, Skipped):
                skipped.append(found)
            else:
                sources.setdefault(found.path.resolve(), found)
    return list(sources.values()), [entry for entry in skipped if Path(entry.file).resolve() not in sources]


def home_of(label_map: Path) -> Path:
    """The folder that holds a map's list of names, and is called after its category."""
    folder = Path(os.path.abspath(label_map)).parent
    if label_map.name.lower() in label_maps.NAMELESS and not _lists(_list(folder)[0]):
        folder = folder.parent
    return next((above.parent for above in (folder, *folder.parents) if above.name in _VOC_MAPS), folder)


def _search(path: Path) -> list[Source | Skipped]:
    if not path.exists():
        raise OpalError(f"{path}: No such file or folder.")
    if not path.is_dir():
        if source := _file_source(path):
            return [source]
        in_folder = path.suffix.lower() in (".png", ".txt")
        hint = "Name the folder that holds it" if in_folder else "Unpack it" if path.suffix == ".zip" else "Not data"
        raise OpalError(f"{path}: {hint}. Data is {_FORMATS}.")
    maps, mats, loose, unlabelled = [], [], [], []
    for folder, files in _walk(path, set()):
        if source := _map_source(folder, files):
            maps.append(source)
            continue
        if mat_files := [file for file in files if file.suffix.lower() == ".mat"]:
            mats.append(Source(folder, mat_files, partial(pascal_part.tasks, mat_files), cost=15))
        loose += [found for file in files if file.suffix.lower() != ".mat" and (found := _file_source(file))]
        # A sheet beside its category's folder is what `opal generate` writes.
        if any(file.suffix.lower() == ".png" and not file.with_suffix("").is_dir() for file in files):
            unlabelled.append(folder)
    # One format to a folder: the others are often the same objects again, exported or packed.
    chosen = maps or mats or [source for source in loose if source.path.suffix.lower() == ".json"] or loose
    if not chosen:
        if unlabelled:
            raise OpalError(f"{unlabelled[0]}: There are PNGs, but no labels.txt that names their values, one a line.")
        raise OpalError(f"{path}: Nothing here can be read. Data is {_FORMATS}.")
    others = [source.path for source in mats + loose if source not in chosen]
    return [
        *chosen,
        *(Skipped(str(other), "", "it is in another format than the rest; name it to read it too") for other in others),
        *(Skipped(str(folder), "", "there are PNGs, but no labels.txt") for folder in unlabelled if maps),
    ]


def _walk(folder: Path, visited: set[Path]) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, through links, leaving out other pictures of the same label maps."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    files, folders = _list(folder)
    lists = _lists(files)
    voc = next((folder / name for name in _VOC_MAPS if folder / name in folders), None)
    if lists and voc:
        files, folders = lists + [file for _, found in _walk(voc, visited) for file in found], []
    elif lists and folder / "coco.json" in files and folder / "scenes" in folders:  # as `opal scenes` writes them
        files, folders = [folder / "coco.json"], []
    elif images := _image_folders(folders, lists):
        files, folders = files + [f for own in images.values() for f in own], [f for f in folders if f not in images]
    elif lists and any(file.suffix.lower() == ".png" for file in files):
        folders = [child for child in folders if child.name not in _OTHER_VIEWS]
    yield folder, files
    for child in folders:
        yield from _walk(child, visited)


def _image_folders(folders: list[Path], lists: list[Path]) -> dict[Path, list[Path]]:
    """Those of `folders` that hold one image each, as labelme writes them, with their maps and lists of names."""
    found = {}
    for folder in folders:
        if maps := [folder / name for name in label_maps.NAMELESS if (folder / name).is_file()]:
            files = _list(folder)[0]
            others = {file.name for file in files if file.suffix.lower() == ".png"} - {maps[0].name, *_PREVIEWS}
            if not others and (lists or _lists(files)):
                found[folder] = maps[:1] + _lists(files)
    # One such folder with an ordinary list of its own is a category that has one map.
    alone = len(found) == 1 and any(file.name.lower() == "labels.txt" for own in found.values() for file in own)
    return {} if alone else found


def _lists(files: list[Path]) -> list[Path]:
    return [file for file in files if file.name.lower() in LEGEND_FILES]


def _list(folder: Path) -> tuple[list[Path], list[Path]]:
    with os.scandir(folder) as listing:
        entries = sorted((entry for entry in listing if not is_clutter(entry.name)), key=lambda entry: entry.name)
    return [folder / e.name for e in entries if not e.is_dir()], [folder / e.name for e in entries if e.is_dir()]


def _map_source(folder: Path, files: list[Path]) -> Source | None:
    lists: dict[Path, list[Path]] = defaultdict(list)
    for file in _lists(files):
        lists[file.parent].append(file)
    pictures: dict[Path, list[Path]] = defaultdict(list)  # by the folder whose lists name their values
    for file in files:
        home = file.parent if file.parent in lists else folder
        if file.suffix.lower() in label_maps.PICTURES and home in lists:
            pictures[home].append(file)
    if not pictures:
        return None
    with naming(folder):
        category = clean_name(PurePath(os.path.abspath(folder)).name)
    groups = [(lists[home], own) for home, own in pictures.items()]
    read = [file for own_lists, own in groups for file in own_lists + own]
    return Source(folder, read, partial(label_maps.tasks, category, groups), category, cost=2)


def _file_source(file: Path) -> Source | None:
    name = file.name.lower()
    if name.endswith(".json"):
        return Source(file, [file], partial(coco.tasks, file))
    if name.endswith(".mat"):
        return Source(file, [file], partial(pascal_part.tasks, [file]))
    if name.endswith(_ARCHIVES):
        return Source(file, [file], partial(pascal_part.archive_tasks, file), cost=15)
    return None
