"""COCO JSON in three dialects: PACO's, PartImageNet's and the plain one that annotation tools export."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from opal_keras import layout_format
from opal_keras.data import coco_masks, limits
from opal_keras.data.annotations import (
    BODY,
    AnnotatedObject,
    AnnotatedPart,
    Reading,
    Skipped,
    Task,
    clean_name,
    is_background,
    naming,
    remainder,
)
from opal_keras.data.splitting import source_of
from opal_keras.errors import OpalError

UNCOVERED = 0.1  # where the parts leave this share of an object's mask, the rest is its body
INSTANCES_FLAG = "part_instances"  # in `info`: each annotation is one instance, even if it is in several pieces

Entry = dict[str, Any]


@dataclass(frozen=True)
class _Object:
    file: str
    place: str
    category: str
    labels: list[str]
    image: Entry
    whole: Entry | None
    parts: list[tuple[str, Entry]]
    instances: bool


def tasks(file: Path) -> list[Task]:
    """One task for each object."""
    with naming(file, "JSON", ValueError, RecursionError):
        limits.check_bytes("A JSON file", file.stat().st_size, limits.MAX_JSON_BYTES)
        document = json.loads(file.read_bytes())
        if isinstance(document, dict) and document.get("format") == layout_format.FORMAT:
            raise OpalError("This is one layout, not a COCO file. Name the folder of label maps that holds it.")
        found = _CocoFile(file, document).objects()
    return [partial(_read, entry) for entry in found]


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
        used = {_key(annotation.get("category_id")) for annotation in self.annotations}
        names = {key: clean_name(entry.get("name")) for key, entry in categories.items()}
        prefixes = {key: _prefix(names[key], entry.get("supercategory")) for key, entry in categories.items()}

        self.kinds: dict[str, tuple[str, str]]  # each id's category and part; no part for an object itself
        if self.paco:
            wholes = {names.get(_key(a.get("category_id"))) for a in self.annotations if _is_whole(a)} - {None}
            self.kinds = {key: _split_paco(name, wholes) for key, name in names.items()}
        elif all(prefixes[key] for key in used & set(names) if not is_background(names[key])):
            self.kinds = {
                key: (prefixes[key], name[len(prefixes[key]) :].lstrip(" _:-") or name) for key, name in names.items()
            }
        else:
            self.kinds = {key: (clean_name(path.stem), name) for key, name in names.items()}
        self.labels: dict[str, list[str]] = defaultdict(list)
        for category, part in self.kinds.values():
            self.labels[category] += [part] if part else [BODY]

    def objects(self) -> list[_Object | Skipped]:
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
                skipped.append(Skipped(self.file, _place(annotation), fault, category))
            elif self.paco and _is_whole(annotation):
                if wholes.setdefault(key, annotation) != annotation:
                    raise OpalError(f"Two objects of image {image} have the annotation id {annotation['id']!r}.")
                groups[key] += []
            else:
                groups[key].append((category, annotation))
        found: list[_Object | Skipped] = []
        for key, members in groups.items():
            found += self._assemble(self.images[key[0]], wholes.get(key), members)
        return found + skipped

    def _fault(self, annotation: Entry, category: str, image: str) -> str | None:
        if not category:
            return f"its category_id {annotation.get('category_id')!r} is not among the categories"
        if image not in self.images:
            return f"its image_id {annotation.get('image_id')!r} is not among the images"
        return None

    def _assemble(self, image: Entry, whole: Entry | None, members: list[tuple[str, Entry]]) -> list[_Object | Skipped]:
        category = self._kind(whole)[0] if whole else members[0][0]
        found: list[_Object | Skipped] = []
        parts = []
        for name, annotation in members:
            if self.paco and whole is None:
                reason = f"its object, annotation {annotation.get('obj_ann_id')!r}, is not in the same image or file"
            elif name != category or not self._kind(annotation)[1]:
                reason = f"it is labelled {':'.join(filter(None, self._kind(annotation)))}, which is no {category} part"
            else:
                parts.append((self._kind(annotation)[1], annotation))
                continue
            found.append(Skipped(self.file, _place(annotation), reason, category))
        if whole or parts:
            place = f"image {_image_name(image)}" + (f", {_place(whole)}" if whole else "")
            labels = self.labels[category]
            found.append(_Object(self.file, place, category, labels, image, whole, parts, self.instances))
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


def _prefix(name: str, supercategory: Any) -> str:
    """The supercategory, if the name starts with it as `Quadruped Head` does; Roboflow's are the project's name."""
    prefix = clean_name(supercategory) if isinstance(supercategory, str) and supercategory.strip() else ""
    starts = name.lower().startswith(tuple(prefix.lower() + mark for mark in " _:-"))
    return prefix if starts else ""


def _place(annotation: Entry) -> str:
    return f"annotation {annotation.get('id')}"


def _image_name(image: Entry) -> str:
    return str(image.get("file_name") or image.get("coco_url") or image["id"])


def _image_size(image: Entry) -> coco_masks.Size | None:
    try:
        height, width = int(image.get("height") or 0), int(image.get("width") or 0)
    except (TypeError, ValueError, OverflowError) as error:
        raise OpalError(f"its image's size is not in numbers: {image.get('width')} x {image.get('height')}") from error
    return (height, width) if height and width else None


def _read(entry: _Object | Skipped) -> list[Reading]:
    if isinstance(entry, Skipped):
        return [entry]
    skipped: list[Reading] = []
    try:
        size = _image_size(entry.image)
        if entry.whole and entry.whole.get("iscrowd") in (1, "1"):
            raise OpalError("it is a crowd, not one object")
        if len(entry.parts) > limits.MAX_PARTS:
            raise OpalError(f"an object has at most {limits.MAX_PARTS} parts, and it has {len(entry.parts)}")
        parts = _decode_parts(entry, size, skipped)
        if not parts:
            raise OpalError(f"the {entry.category} has no {'usable ' * bool(entry.parts)}parts")
    except OpalError as error:
        return [*skipped, Skipped(entry.file, entry.place, str(error), entry.category)]
    source = source_of(_image_name(entry.image), "{1}x{0}".format(*size) if size else "")
    return [*skipped, AnnotatedObject(source, entry.file, entry.place, entry.category, parts, entry.labels)]


def _decode_parts(entry: _Object, size: coco_masks.Size | None, skipped: list[Reading]) -> list[AnnotatedPart]:
    masked = any(coco_masks.has_outline(annotation) for _, annotation in entry.parts)
    repeats = Counter(name for name, _ in entry.parts)

    def skip(name: str, annotation: Entry, reason: object) -> None:
        place = f"image {_image_name(entry.image)}, {_place(annotation)} ({name})"
        skipped.append(Skipped(entry.file, place, str(reason), entry.category))

    def decode(name: str, annotation: Entry) -> AnnotatedPart | None:
        try:
            if masked and not coco_masks.has_outline(annotation):
                raise OpalError("its segmentation is empty")
            part = coco_masks.decode(name, annotation, size, merged=repeats[name] == 1 and not entry.instances)
        except OpalError as error:
            skip(name, annotation, error)
            return None
        if masked and isinstance(annotation["segmentation"], list):
            for fault in filter(None, map(coco_masks.polygon_fault, coco_masks.polygons(annotation["segmentation"]))):
                skip(name, annotation, f"{fault}; its other polygons are kept")
        return part

    parts = list(filter(None, (decode(name, annotation) for name, annotation in entry.parts)))
    # The place of a broken part is no body.
    if masked and len(parts) == len(entry.parts) and entry.whole and coco_masks.has_outline(entry.whole):
        whole = decode(entry.category, entry.whole)
        rest = whole and remainder(whole, parts)
        if whole and rest and rest.area >= UNCOVERED * whole.area:
            return _with_body(parts, whole)
    return parts


def _with_body(parts: list[AnnotatedPart], whole: AnnotatedPart) -> list[AnnotatedPart]:
    """Add the rest of the object's mask as its body, or to the body that it has."""
    bodies = [part for part in parts if part.name == BODY]
    others = [part for part in parts if part.name != BODY]
    return others + list(filter(None, [remainder(whole, others)])) if len(bodies) <= 1 else parts
