"""Decode the annotations of one COCO object, leaving out and naming those that are broken."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opal_keras.data import limits
from opal_keras.data.annotations import BODY, AnnotatedObject, AnnotatedPart, Doubt, Reading, Skipped, remainder
from opal_keras.data.preparation.attributes import read_attributes
from opal_keras.data.preparation.outlines import UNCOVERED, infer_masks
from opal_keras.data.readers import coco_masks
from opal_keras.data.splitting import source_of, sources_of
from opal_keras.errors import OpalError

OVERSHOOT = 0.02  # annotators click this far outside the image, as a share of its length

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


def image_size(image: Entry) -> coco_masks.Size | None:
    """An image's height and width, if it states them."""
    try:
        height, width = int(image.get("height") or 0), int(image.get("width") or 0)
    except (TypeError, ValueError, OverflowError) as error:
        raise OpalError(f"its image's size is not in numbers: {image.get('width')} x {image.get('height')}") from error
    return (height, width) if height and width else None


def read_object(entry: CocoObject | Skipped) -> list[Reading]:
    """The decoded object, after whatever had to be left out of it."""
    if isinstance(entry, Skipped):
        return [entry]
    notes: list[Reading] = []
    try:
        stated_size = image_size(entry.image)
        if entry.whole and entry.whole.get("iscrowd") in (1, "1"):
            raise OpalError("it is a crowd, not one object")
        if len(entry.parts) > limits.MAX_PARTS:
            raise OpalError(f"an object has at most {limits.MAX_PARTS} parts, and it has {len(entry.parts)}")
        size = stated_size and _true_size(entry, stated_size, notes)
        parts = _decode_parts(entry, size, notes)
        if not parts:
            raise OpalError(f"the {entry.category} has no {'usable ' * bool(entry.parts)}parts")
    except OpalError as error:
        return [*notes, Skipped(entry.file, entry.place, str(error), entry.category)]
    source = source_of(image_name(entry.image), "{1}x{0}".format(*stated_size) if stated_size else "")
    inferred = parts[0].mask is not None and not entry.has_part_masks
    stated = read_attributes([entry.whole] if entry.whole else [annotation for _, annotation in entry.parts])
    annotated = AnnotatedObject(source, entry.file, entry.place, entry.category, parts, entry.labels, inferred, stated)
    return [*notes, replace(annotated, aliases=_aliases(annotated, image_name(entry.image), size))]


def _true_size(entry: CocoObject, size: coco_masks.Size, notes: list[Reading]) -> coco_masks.Size:
    """The image's size, turned if only that holds the masks. Masks that reach far outside it are doubted."""
    x0, y0, x1, y1 = coco_masks.extent([entry.whole or {}, *(annotation for _, annotation in entry.parts)])

    def fits(height: int, width: int) -> bool:
        return max(-x0, -y0, x1 - width, y1 - height) <= OVERSHOOT * max(size) + 1

    if fits(*size):
        return size
    turned = fits(*size[::-1])
    reason = f"its masks reach from ({x0:g}, {y0:g}) to ({x1:g}, {y1:g}), outside its {size[1]} x {size[0]} image; "
    reason += "width and height are read as swapped by EXIF rotation" if turned else "what lies outside is left out"
    notes.append(Doubt(entry.file, entry.place, reason, entry.category))
    return size[::-1] if turned else size


def _aliases(annotated: AnnotatedObject, name: str, size: coco_masks.Size | None) -> tuple[str, ...]:
    marked = annotated.source != source_of(name)
    if not (size and marked and annotated.has_masks) or size[0] * size[1] > limits.MAX_PIXELS:
        return (source_of(name),)
    foreground = np.zeros(size, bool)
    for part in annotated.parts:
        x0, y0, x1, y1 = part.box
        foreground[y0:y1, x0:x1] |= part.within(part.box)
    return sources_of(name, foreground)


def _decode_parts(entry: CocoObject, size: coco_masks.Size | None, notes: list[Reading]) -> list[AnnotatedPart]:
    masked = entry.has_part_masks
    repeats = Counter(name for name, _ in entry.parts)

    def skip(name: str, annotation: Entry, reason: object) -> None:
        place = f"image {image_name(entry.image)}, {place_of(annotation)} ({name})"
        notes.append(Skipped(entry.file, place, str(reason), entry.category))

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
