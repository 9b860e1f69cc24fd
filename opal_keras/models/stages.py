"""OpalNet's stages joined into graphs: its objective, drawing, and the steps from which edits are made."""

from typing import Any

import numpy as np
from keras import ops

from opal_keras.data.batches import GROUP
from opal_keras.layers import composition, geometry, noise
from opal_keras.layers.basic import Tensor
from opal_keras.layers.packing import every_nth_group
from opal_keras.layers.parts import Parts, part_names
from opal_keras.models.box_vae import BoxVAE
from opal_keras.models.canvas_stage import CanvasStage
from opal_keras.models.engine import Tensors
from opal_keras.models.generator import Generator, finish_boxes, finish_masks
from opal_keras.models.label_map_vae import LabelMapVAE, mask_rows
from opal_keras.models.settings import Config
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy

_PLENTY = 3000  # objects, from which a category is drawn unbent


class Stages(Generator):
    """The graphs of `OpalNet`.

    The editing graphs take and return tensors by slot: `category` `[B]`, `present` `[B, S]`, `boxes` `[B, S, 4]` in
    any frame, `masks` `[B, S, 64, 64]` `uint8`, `temperature` `[B]`, `keys` `[B, 3]`, and what each of them names.
    """

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        settings = self.settings
        self.box_vae = BoxVAE(taxonomy, settings, name="box_vae")
        self.label_map_vae = LabelMapVAE(taxonomy, settings, name="label_map_vae") if self.draws_masks else None
        self.canvas = None
        if self.draws_masks and settings.refiner_channels:
            self.canvas = CanvasStage(len(taxonomy), len(part_names(taxonomy)), settings)
        names = [term.name for vae in (self.box_vae, self.label_map_vae) if vae for term in vae.terms]
        self.track(dict.fromkeys([*names, *(self.canvas.term_names if self.canvas else ())]))

    def objective(self, batch: Tensors, step: Tensor | None) -> Tensors:
        stages = [vae.objective(batch, step) for vae in (self.box_vae, self.label_map_vae) if vae]
        if self.canvas and self.label_map_vae:
            some = every_nth_group({**batch, "keys": self.keys_at(batch, step)}, self.settings.canvas_every)
            stages.append(self.canvas.objective(some, self.box_vae, self.label_map_vae, training=step is not None))
        terms = {name: value for stage in stages for name, value in stage.items()}
        return {**terms, "loss": sum(stage["loss"] for stage in stages)}

    def call(self, batch: Tensors) -> Tensors:
        """Reconstruct a batch through both VAEs."""
        masks = {"masks": self.label_map_vae(batch)["masks"]} if self.label_map_vae else {}
        return {"boxes": self.box_vae(batch)["boxes"], **masks}

    def _told(self, objects: Tensors) -> Tensors:
        """Add the `warp` to draw with: the fewer objects a category had, the more it borrows from their bent copies.

        The category enters the keys too, or one seed's cat, dog and horse would strike the same pose.
        """
        counts = np.array([max(category.objects, 1) for category in self.taxonomy])
        warp = np.clip((1 - np.log(counts) / np.log(_PLENTY)) * self.settings.variety, 0, 1).astype("float32")
        category = objects["category"]
        keys = objects["keys"] + noise.scramble(category)[:, None] * np.array([0, 1, 0], "int32")
        return {**objects, "keys": keys, "warp": ops.take(warp * (self.settings.augment is True), category, axis=0)}

    def _masks(self, code: Tensor, parts: Parts, fixed: tuple[Tensor, Tensor] | None = None) -> Tensor:
        assert self.label_map_vae
        if self.canvas:
            return finish_masks(self.canvas.refiner.refine(self.label_map_vae.fields(code, parts), parts, fixed)[0])
        return finish_masks(self.label_map_vae.decode(code, parts))

    def draw(self, objects: Tensors, rows: Tensor, group: int = GROUP) -> Tensors:
        objects = self._told(objects)
        boxes = finish_boxes(self.box_vae.sample(objects), objects["present"])
        if not self.label_map_vae:
            return {"boxes": boxes}
        parts = Parts(self.taxonomy, {**objects, "boxes": boxes}, rows, group)
        return {"boxes": boxes, "masks": self._masks(self.label_map_vae.sample(parts), parts)}

    def _rows_of(self, objects: Tensors) -> tuple[Parts, Tensor]:
        boxes, slots = geometry.normalise(objects["boxes"], objects["present"]), self.taxonomy.slot_count
        parts = Parts(self.taxonomy, {**self._told(objects), "boxes": boxes}, slots, group=1)
        return parts, parts.pack(ops.reshape(mask_rows(objects["masks"]), (-1, slots, MASK_SIZE, MASK_SIZE)))

    def _with_adjacency(self, objects: Tensors, present: Tensor) -> Tensors:
        masks = ops.cast(objects["masks"], "float32") / 255
        return {
            **objects,
            "adjacency": composition.touching(masks, geometry.normalise(objects["boxes"], present), present),
        }

    def grow_list(self, objects: Tensors) -> Tensors:
        """`present` with the parts of `request` `[B, part_count]` added."""
        names = ("category", "present", "request", "keys")
        return {"present": self.part_lists.grow(*(objects[name] for name in names))}

    def complete_boxes(self, objects: Tensors) -> Tensors:
        """`boxes`, new for the present slots that are not `known` `[B, S]`."""
        return {"boxes": self.box_vae.complete(self._told(self._with_adjacency(objects, objects["known"])))}

    def redraw_masks(self, objects: Tensors) -> Tensors:
        """`masks` for the boxes. By `strength` `[B, S]`, 0 keeps a mask's character and 1 draws it anew; `locked`
        `[B, S]` masks stay exactly."""
        assert self.label_map_vae
        parts, masks = self._rows_of(objects)
        code = self.label_map_vae.sample(parts, (self.label_map_vae.encode(masks, parts)[0], objects["strength"]))
        drawn = parts.unpack(self._masks(code, parts, (parts.pack(objects["locked"]), masks)))
        return {"masks": ops.where(objects["locked"][..., None, None] > 0, objects["masks"], drawn)}

    def encode_objects(self, objects: Tensors) -> Tensors:
        """The posteriors' means: `box_code` with its `box_offset`, and `mask_code` (by slot, if each part has one)."""
        present = objects["present"]
        graph = {**self._with_adjacency(objects, present), "boxes": geometry.normalise(objects["boxes"], present)}
        codes = dict(zip(("box_code", "box_offset"), self.box_vae.remember(graph), strict=True))
        if self.label_map_vae:
            parts, masks = self._rows_of(objects)
            code = self.label_map_vae.encode(masks, parts)[0]
            codes["mask_code"] = parts.unpack(code) if self.settings.latent_per_part else code
        return codes

    def decode_objects(self, objects: Tensors) -> Tensors:
        """`boxes` and `masks` from the codes of `encode_objects`, disturbed by `strength` `[B]`."""
        objects, present, strength = self._told(objects), objects["present"], objects["strength"]
        boxes = finish_boxes(
            self.box_vae.sample(objects, (objects["box_code"], objects["box_offset"], strength)), present
        )
        if not self.label_map_vae:
            return {"boxes": boxes}
        parts = Parts(self.taxonomy, {**objects, "boxes": boxes}, self.taxonomy.slot_count, group=1)
        code = parts.pack(objects["mask_code"]) if self.settings.latent_per_part else objects["mask_code"]
        code = self.label_map_vae.sample(parts, (code, strength[:, None] * ops.ones_like(present)))
        return {"boxes": boxes, "masks": parts.unpack(self._masks(code, parts))}
