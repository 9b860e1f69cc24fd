"""Decode the annotations of one COCO object, leaving out and naming those that are broken."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from opal_keras.data import limits
from opal_keras.data.annotations import BODY, AnnotatedObject, AnnotatedPart, Reading, Skipped, remainder
from opal_keras.data.preparation.attributes import read_attributes
from opal_keras.data.preparation.outlines import UNCOVERED, infer_masks
from opal_keras.data.readers import coco_masks
from opal_keras.data.splitting import source_of
from opal_keras.errors import OpalError

Entry = dict[str, Any]


@dataclass(frozen=True)
class CocoObject:
    """The annotations of one object, not yet decoded. `whole` is its own, and `parts` have their names."""

    file: str
    place: str
    category: str
    labels: list[str]
    image: Entry
    whole: Entry | None
    parts: list[tuple[str, Entry]]
    instances: bool

    @property
    def has_part_masks(self) -> bool:
        """Whether any part has polygons or runs."""
        return any(coco_masks.has_outline(annotation) for _, annotation in self.parts)


def place_of(annotation: Entry) -> str:
    """How an annotation is named to the user."""
    return f"annotation {annotation.get('id')}"


def image_name(image: Entry) -> str:
    """An image's file name, or else its id."""
    return str(image.get("file_name") or image.get("coco_url") or image["id"])


def _image_size(image: Entry) -> coco_masks.Size | None:
    try:
        height, width = int(image.get("height") or 0), int(image.get("width") or 0)
    except (TypeError, ValueError, OverflowError) as error:
        raise OpalError(f"its image's size is not in numbers: {image.get('width')} x {image.get('height')}") from error
    return (height, width) if height and width else None


def read_object(entry: CocoObject | Skipped) -> list[Reading]:
    """The decoded object, after whatever had to be left out of it."""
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
    source = source_of(image_name(entry.image), "{1}x{0}".format(*size) if size else "")
    inferred = parts[0].mask is not None and not entry.has_part_masks
    stated = read_attributes([entry.whole] if entry.whole else [annotation for _, annotation in entry.parts])
    annotated = AnnotatedObject(source, entry.file, entry.place, entry.category, parts, entry.labels, inferred, stated)
    return [*skipped, annotated]


def _decode_parts(entry: CocoObject, size: coco_masks.Size | None, skipped: list[Reading]) -> list[AnnotatedPart]:
    masked = entry.has_part_masks
    repeats = Counter(name for name, _ in entry.parts)

    def skip(name: str, annotation: Entry, reason: object) -> None:
        place = f"image {image_name(entry.image)}, {place_of(annotation)} ({name})"
        skipped.append(Skipped(entry.file, place, str(reason), entry.category))

    def decode(name: str, annotation: Entry) -> AnnotatedPart | None:
        try:
            if masked and not coco_masks.has_outline(annotation):
                raise OpalError("its segmentation is empty")
            part = coco_masks.decode(name, annotation, size, merged=repeats[name] == 1 and not entry.instances)
        except OpalError as error:
            skip(name, annotation, error)
            return None
        if part.mask is not None and isinstance(annotation["segmentation"], list):
            for fault in filter(None, map(coco_masks.polygon_fault, coco_masks.polygons(annotation["segmentation"]))):
                skip(name, annotation, f"{fault}; its other polygons are kept")
        return part

    parts = list(filter(None, (decode(name, annotation) for name, annotation in entry.parts)))
    # The place of a broken part is no body.
    if parts and len(parts) == len(entry.parts) and entry.whole and coco_masks.has_outline(entry.whole):
        whole = decode(entry.category, entry.whole)
        if whole and not masked:
            return infer_masks(whole, parts)
        rest = whole and remainder(whole, parts)
        if whole and rest and rest.area >= UNCOVERED * whole.area:
            return _with_body(parts, whole)
    return parts


def _with_body(parts: list[AnnotatedPart], whole: AnnotatedPart) -> list[AnnotatedPart]:
    """Add the rest of the object's mask as its body, or to the body that it has."""
    bodies = [part for part in parts if part.name == BODY]
    others = [part for part in parts if part.name != BODY]
    return others + list(filter(None, [remainder(whole, others)])) if len(bodies) <= 1 else parts
