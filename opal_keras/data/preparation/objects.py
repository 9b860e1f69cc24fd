"""Turn one annotated object into normalised boxes, packed masks, and which parts touch or cover which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from opal_keras.data.annotations import AnnotatedObject, AnnotatedPart, Note, Task, locate
from opal_keras.data.copies import fingerprint
from opal_keras.data.part_table import pack_masks
from opal_keras.data.preparation.contact import Pairs, reach_of, relate
from opal_keras.data.preparation.instances import separate
from opal_keras.painting import MASK_SIZE
from opal_keras.part import MIN_SIDE


@dataclass(frozen=True, eq=False)
class PreparedObject:
    """One object as n pieces, which become part instances once the slots are known.

    Args:
        source: Identifies the source image.
        origin: The file and place, for the user.
        category: The category's name.
        labels: Every part name that its file lists.
        names: Each piece's part.
        merged: For each piece, whether it was cut from a merged mask rather than annotated as an instance.
        boxes: `[n, 4]`, centred, spanning [-1, 1] on the longer side.
        areas: `[n]`, in the units of the boxes.
        masks: `[n, 1024]` packed masks, or `None`.
        contacts: The pairs of pieces that touch.
        covers: `(top, bottom)` pairs of pieces that overlap.
        inferred: Whether the masks were inferred from an outline.
        length: Its longer side in its image's pixels; 0 if it has a file to itself, which may have been resized.
        attributes: What else the annotation states.
        aliases: The sources that other formats give its image.
        fingerprint: The same for identical objects.
    """

    source: str
    origin: str
    category: str
    labels: Sequence[str]
    names: list[str]
    merged: list[bool]
    boxes: np.ndarray
    areas: np.ndarray
    masks: np.ndarray | None
    contacts: Pairs
    covers: Pairs
    inferred: bool
    length: float
    attributes: Mapping[str, str]
    aliases: Sequence[str]
    fingerprint: str


def prepare_all(tasks: Sequence[Task]) -> list[PreparedObject | Note]:
    """Read and prepare, holding one task's full-size masks at a time."""
    return [read if isinstance(read, Note) else prepare(read) for task in tasks for read in task()]


def prepare(annotated: AnnotatedObject) -> PreparedObject:
    """Separate instances, crop, centre and normalise."""
    has_masks, reach = annotated.has_masks, reach_of(annotated)
    if has_masks:
        pieces = [piece for part in annotated.parts for piece in separate(part, annotated.parts, reach)]
    else:
        pieces = [AnnotatedPart(part.name, part.box) for part in annotated.parts]
    boxes, zoom = normalise(np.array([piece.box for piece in pieces], "float64"))
    areas = [piece.area for piece in pieces]
    contacts, covers = relate(pieces, areas, reach)
    masks = pack_masks(np.stack([_resample(p.mask) for p in pieces if p.mask is not None])) if has_masks else None
    return PreparedObject(
        source=annotated.source,
        origin=locate(annotated.file, annotated.place),
        category=annotated.category,
        labels=annotated.labels,
        names=[piece.name for piece in pieces],
        merged=[piece.merged for piece in pieces],
        boxes=boxes,
        areas=(np.array(areas) * zoom**2).astype("float32"),
        masks=masks,
        contacts=contacts,
        covers=covers,
        inferred=annotated.inferred,
        length=2 / zoom if annotated.place else 0,
        attributes=annotated.attributes,
        aliases=annotated.aliases,
        fingerprint=fingerprint(annotated),
    )


def normalise(boxes: np.ndarray) -> tuple[np.ndarray, float]:
    """`[n, 4]` boxes, centred together and spanning [-1, 1] on their longer side, and the zoom that took."""
    low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    zoom = 2 / float((high - low).max())
    boxes = ((boxes.reshape(-1, 2) - (low + high) / 2) * zoom).reshape(-1, 4)
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 2 * MIN_SIDE)
    return boxes.astype("float32"), zoom


def _resample(mask: np.ndarray) -> np.ndarray:
    coverage = mask.view("uint8") * np.uint8(255)
    height, width = mask.shape
    if max(height, width) > MASK_SIZE:
        coverage = cv2.resize(coverage, (min(width, MASK_SIZE), min(height, MASK_SIZE)), interpolation=cv2.INTER_AREA)
    coverage = cv2.resize(coverage, (MASK_SIZE, MASK_SIZE), interpolation=cv2.INTER_LINEAR)
    if (peak := coverage.max()) < 128:  # a wire across a large box would fade to nothing
        return (coverage * (255 / max(peak, 1))).astype("uint8")
    return coverage
