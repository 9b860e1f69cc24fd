"""COCO JSON in three dialects: PACO's, PartImageNet's and the plain one that annotation tools export."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from opal_keras import layout_format
from opal_keras.data import limits
from opal_keras.data.annotations import (
    Skipped,
    Task,
    clean_name,
    is_background,
    naming,
)
from opal_keras.data.names import file_category
from opal_keras.data.readers.coco_objects import CocoObject, Entry, image_name, place_of, read_object
from opal_keras.errors import OpalError

INSTANCES_FLAG = "part_instances"  # in `info`: each annotation is one instance, even if it is in several pieces


def tasks(file: Path) -> list[Task]:
    """One task for each object."""
    with _document(file) as document:
        return [partial(read_object, entry) for entry in _CocoFile(file, document).objects()]


def instances(file: Path) -> list[tuple[Entry, str, Entry]]:
    """Each annotation as an object of its own, with its category's name and its image."""
    with _document(file) as document:
        names, images = (_by_id(_entries(document, field), field) for field in ("categories", "images"))
        found = []
        for annotation in _entries(document, "annotations"):
            category, image = (_key(annotation.get(field)) for field in ("category_id", "image_id"))
            if category not in names or image not in images:
                raise OpalError(f"The category_id or the image_id of {place_of(annotation)} is not in the file.")
            found.append((annotation, _name(names[category]), images[image]))
        return found


@contextmanager
def _document(file: Path) -> Iterator[Any]:
    with naming(file, "JSON", ValueError, RecursionError):
        limits.check_bytes("A JSON file", file.stat().st_size, limits.MAX_JSON_BYTES)
        document = json.loads(file.read_bytes())
        if isinstance(document, dict) and document.get("format") == layout_format.FORMAT:
            raise OpalError("This is one layout, not a COCO file. Name the folder of label maps that holds it.")
        yield document


def _key(value: Any) -> str:
    """Ids compare as text, since some tools quote them."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _entries(document: Any, field: str) -> list[Entry]:
    entries = document.get(field) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise OpalError(f'This is no COCO file: it needs "{field}", a list of objects.')
    return entries


def _by_id(entries: list[Entry], field: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for entry in entries:
        if entry.get("id") is None:
            raise OpalError(f'An entry of "{field}" has no "id".')
        if found.setdefault(_key(entry["id"]), entry) != entry:
            raise OpalError(f'Two entries of "{field}" have the id {entry["id"]!r}.')
    return found


class _CocoFile:
    def __init__(self, path: Path, document: Any) -> None:
        self.file = str(path)
        self.annotations = _entries(document, "annotations")
        self.images = _by_id(_entries(document, "images"), "images")
        categories = _by_id(_entries(document, "categories"), "categories")
        self.instances = isinstance(document.get("info"), dict) and document["info"].get(INSTANCES_FLAG) is True
        self.paco = any("obj_ann_id" in annotation for annotation in self.annotations)
        names = {key: _name(entry) for key, entry in categories.items()}
        groups = {key: _supercategory(entry) for key, entry in categories.items() if not is_background(names[key])}

        self.kinds: dict[str, tuple[str, str]]  # each id's category and part; no part for an object itself
        if self.paco:
            wholes = {names.get(_key(a.get("category_id"))) for a in self.annotations if _is_whole(a)} - {None}
            self.kinds = {key: _split_paco(name, wholes) for key, name in names.items()}
        elif self._supercategories_are_objects(names, groups):
            self.kinds = {key: (groups.get(key, ""), _unprefixed(n, groups.get(key, ""))) for key, n in names.items()}
        else:
            self.kinds = {key: (clean_name(file_category(path)), name) for key, name in names.items()}
        self.labels: dict[str, list[str]] = defaultdict(list)
        for category, part in self.kinds.values():
            if part and not is_background(part):
                self.labels[category].append(part)

    def _supercategories_are_objects(self, names: dict[str, str], groups: dict[str, str]) -> bool:
        """True for `Quadruped Head` under `Quadruped`, and for several that never share an image.

        Roboflow's one supercategory is the project's name, and other tools' group the parts of one object.
        """
        uses = {(_key(a.get("image_id")), _key(a.get("category_id"))) for a in self.annotations}
        used = {key for _, key in uses if key in groups}
        if not all(groups[key] for key in used):
            return False
        if all(_unprefixed(names[key], groups[key]) != names[key] for key in used):
            return True
        by_image = {(image, groups[key]) for image, key in uses if key in used}
        return len({groups[key] for key in used}) > 1 and len(dict(by_image)) == len(by_image)

    def objects(self) -> list[CocoObject | Skipped]:
        skipped: list[Skipped] = []
        wholes: dict[tuple[str, str], Entry] = {}
        groups: dict[tuple[str, str], list[tuple[str, Entry]]] = defaultdict(list)
        for annotation in self.annotations:
            category, part = self.kinds.get(_key(annotation.get("category_id")), ("", ""))
            image = _key(annotation.get("image_id"))
            key = image, _key(annotation.get("obj_ann_id")) if self.paco else category
            if is_background(part):
                continue
            if fault := self._fault(annotation, category, image):
                skipped.append(Skipped(self.file, place_of(annotation), fault, category))
            elif self.paco and _is_whole(annotation):
                if wholes.setdefault(key, annotation) != annotation:
                    raise OpalError(f"Two objects of image {image} have the annotation id {annotation['id']!r}.")
                groups[key] += []
            else:
                groups[key].append((category, annotation))
        found: list[CocoObject | Skipped] = []
        for key, members in groups.items():
            found += self._assemble(self.images[key[0]], wholes.get(key), members)
        if not self.paco:  # an image is an object
            annotated = {image for image, _ in groups}
            bare = (image for key, image in self.images.items() if key not in annotated)
            skipped += [Skipped(self.file, f"image {image_name(image)}", "it has no parts") for image in bare]
        return found + skipped

    def _fault(self, annotation: Entry, category: str, image: str) -> str | None:
        if not category:
            return f"its category_id {annotation.get('category_id')!r} is not among the categories"
        if image not in self.images:
            return f"its image_id {annotation.get('image_id')!r} is not among the images"
        return None

    def _assemble(
        self, image: Entry, whole: Entry | None, members: list[tuple[str, Entry]]
    ) -> list[CocoObject | Skipped]:
        category = self._kind(whole)[0] if whole else members[0][0]
        found: list[CocoObject | Skipped] = []
        parts = []
        for name, annotation in members:
            if self.paco and whole is None:
                reason = f"its object, annotation {annotation.get('obj_ann_id')!r}, is not in the same image or file"
            elif name != category or not self._kind(annotation)[1]:
                reason = f"it is labelled {':'.join(filter(None, self._kind(annotation)))}, which is no {category} part"
            else:
                parts.append((self._kind(annotation)[1], annotation))
                continue
            found.append(Skipped(self.file, place_of(annotation), reason, category))
        if whole or parts:
            place = f"image {image_name(image)}" + (f", {place_of(whole)}" if whole else "")
            labels = self.labels[category]
            found.append(CocoObject(self.file, place, category, labels, image, whole, parts, self.instances))
        return found

    def _kind(self, annotation: Entry) -> tuple[str, str]:
        return self.kinds[_key(annotation["category_id"])]


def _is_whole(annotation: Entry) -> bool:
    return "id" in annotation and _key(annotation["id"]) == _key(annotation.get("obj_ann_id"))


def _split_paco(name: str, wholes: set[Any]) -> tuple[str, str]:
    if name in wholes or ":" not in name:
        return name, ""
    # A category's own name may hold a colon.
    cuts = [i for i, letter in enumerate(name) if letter == ":"]
    cut = next((i for i in reversed(cuts) if name[:i].strip() in wholes), cuts[0])
    return name[:cut].strip(), name[cut + 1 :].strip()


def _name(category: Entry) -> str:
    with naming(f"category {category['id']}"):
        return clean_name(category.get("name"))


def _supercategory(category: Entry) -> str:
    name = category.get("supercategory")
    return clean_name(name) if isinstance(name, str) and name.strip() else ""


def _unprefixed(name: str, prefix: str) -> str:
    return re.sub(rf"^{re.escape(prefix)}[ _:-]+(?=.)", "", name, flags=re.IGNORECASE) if prefix else name
