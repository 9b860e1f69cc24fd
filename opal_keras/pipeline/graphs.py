"""A model's stages joined into graphs from tensors to tensors. Python compiles them, and the SavedModel holds them.

Those of edits take the entries of `pipeline.entries`. All return tensors by slot.
"""

from typing import TYPE_CHECKING

import numpy as np
from keras import ops

from opal_keras.layers import composition, maps, seams
from opal_keras.ops import Tensor, Tensors, geometry, noise, slots
from opal_keras.ops.packing import Rows
from opal_keras.ops.parts import slot_table
from opal_keras.painting import MASK_SIZE

if TYPE_CHECKING:
    from opal_keras.models import OpalNet
    from opal_keras.models.generator import Generator

_HEALING_STRENGTH = 0.5


def _begin(model: "Generator", objects: Tensors) -> Tensors:
    return model.add_conditions({**objects, "keys": noise.for_attempt(objects["keys"], objects["attempt"])})


def choose(model: "Generator", asked: Tensors) -> Tensors:
    """`PartLists.choose`."""
    return model.part_lists.choose(asked)


def draw(model: "Generator", objects: Tensors, rows: Rows) -> Tensors:
    """`boxes`, and `masks` if the model draws any, for `category`, `present`, `attributes`, `temperature`, `keys` and
    `attempt`. Objects that carry the results of `encode` are drawn near those, by their `strength`."""
    return model.draw(_begin(model, objects), rows)


def paint(model: "Generator", objects: Tensors, rows: Rows, size: int, with_masks: bool) -> Tensors:
    """`draw`, with the arrays that `Generator.stream_arrays` gives. The masks stay on the device unless asked for."""
    drawn, present = draw(model, objects, rows), objects["present"]
    has_masks = model.add_conditions(objects)["has_masks"][:, None, None, None] > 0
    full = ops.ones_like(present)[..., None, None] * np.full((MASK_SIZE, MASK_SIZE), 255, "float32")
    masks = ops.where(has_masks, ops.cast(drawn.get("masks", full), "float32"), full)
    instances = maps.instance_maps(masks, drawn["boxes"], present, size)
    values = (slot_table(model.taxonomy, "part", objects["category"]) + 1) * ops.cast(present, "int32")
    labels = ops.take_along_axis(ops.pad(values, ((0, 0), (1, 0))), ops.reshape(instances, (-1, size * size)), axis=1)
    arrays = {"label_maps": ops.reshape(labels, (-1, size, size)), "instance_maps": instances, "values": values}
    arrays = {name: ops.cast(array, "uint8") for name, array in arrays.items()}
    return (drawn if with_masks else {}) | arrays | {"boxes": drawn["boxes"] * present[..., None]}


def slotted(model: "Generator", entries: Tensors) -> Tensors:
    """The objects as training shows them: by slot, fitted to [-1, 1], and with their `adjacency`."""
    objects = model.add_conditions(slots.to_slots(model.taxonomy, entries))
    present, boxes = objects["present"], geometry.normalise(objects["boxes"], objects["present"])
    has_masks = objects["has_masks"] * ops.min(objects["has_mask"] + 1 - present, axis=1)
    return {**objects, "boxes": boxes, "adjacency": _touching(objects, present), "has_masks": has_masks}


def _touching(objects: Tensors, chosen: Tensor) -> Tensor:
    masks = ops.cast(objects["masks"], "float32") / 255
    return composition.touching(masks, geometry.normalise(objects["boxes"], chosen), chosen)


def encode(model: "OpalNet", entries: Tensors) -> Tensors:
    """`category`, `present`, and each stage's `codes`."""
    objects = slotted(model, entries)
    codes = {name: code for stage in model.stages() for name, code in stage.codes(objects, Rows.of(objects)).items()}
    return {"category": objects["category"], "present": objects["present"], **codes}


def complete(model: "OpalNet", entries: Tensors) -> Tensors:
    """Add the parts of a `request` `[B, part_count]`, and draw all parts that are not `known`."""
    objects = slots.to_slots(model.taxonomy, entries)
    present, known = model.part_lists.grow(objects), objects["known"]
    order = slots.paint_order(objects, present)
    objects = _begin(model, {**objects, "present": present, "adjacency": _touching(objects, known)})
    objects |= model.box_vae.draw(objects, Rows.of(objects))
    has_mask = known * objects["has_mask"]
    drawn = _with_masks(model, {**objects, "has_mask": has_mask, "locked": has_mask})
    return {**drawn, "present": present, "order": order, "entry": objects["entry"], "known": known}


def redraw(model: "OpalNet", entries: Tensors) -> Tensors:
    """Draw the masks that are missing. Where none is, let the masks grow across the gaps between an object's pieces."""
    objects = _begin(model, slots.to_slots(model.taxonomy, entries))
    present, has_mask = objects["present"], objects["has_mask"]
    is_bare = ops.max(present - has_mask, axis=1)
    strength = ops.maximum(is_bare, _HEALING_STRENGTH)
    drawn = _with_masks(model, {**objects, "locked": has_mask * is_bare[:, None], "strength": strength})
    if "masks" in drawn:
        healed = seams.heal(objects, drawn["masks"])
        drawn["masks"] = ops.where(is_bare[:, None, None, None] > 0, drawn["masks"], healed)
    return {**drawn, "present": present, "order": objects["entry"], "entry": objects["entry"], "known": present}


def segment(model: "OpalNet", objects: Tensors, drawn: bool) -> Tensors:
    """`shares` for a `category`, a `silhouette` and `keys`, as `Denoising.segment` gives them."""
    return {"shares": model.canvas.segment(objects, drawn)}


def _with_masks(model: "OpalNet", objects: Tensors) -> Tensors:
    """`boxes` and `masks`, in the objects' own frame. A part that has a mask keeps its character, or all if locked."""
    boxes, present, rows = objects["boxes"], objects["present"], Rows.of(objects)
    if not model.label_map_vae:
        return {"boxes": boxes}
    centre, half = geometry.frame(boxes, present)
    drawn = {**objects, "boxes": geometry.normalise(boxes, present), "mask_strength": 1 - objects["has_mask"]}
    drawn |= model.label_map_vae.codes(drawn, rows)
    for stage in model.stages()[1:]:
        drawn |= stage.draw(drawn, rows)
    return {
        "boxes": ops.where(
            objects["known"][..., None] > 0, boxes, (drawn["boxes"] * half + centre) * present[..., None]
        ),
        "masks": ops.where(objects["locked"][..., None, None] > 0, objects["masks"], drawn["masks"]),
    }
