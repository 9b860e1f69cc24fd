"""A canvas stage that corrects the parts in one pass, where they can see each other. It is quick, but leaves gaps."""

import math
from typing import Any

from keras import ops

from opal_keras.engine.steps import frozen
from opal_keras.layers import composition
from opal_keras.losses import discriminator_loss, generator_loss, per_object
from opal_keras.models.canvas.composing import Composing, Earlier
from opal_keras.models.canvas.discriminators import CanvasDiscriminator, PartDiscriminator
from opal_keras.models.canvas.refiner import CANVAS, Refiner
from opal_keras.models.settings import Settings
from opal_keras.models.stage import trained_share
from opal_keras.ops import Tensor, Tensors, noise
from opal_keras.ops.packing import Rows
from opal_keras.ops.parts import Parts, part_names
from opal_keras.taxonomy import Taxonomy

_ROLE_STREAM = 21
_NEW_SHARE = 0.6  # of the objects, when there are discriminators
_ANCHOR = 0.05  # how firmly new masks are held to what the LabelMapVAE drew
_REPAIR_STRENGTH = 0.6  # at most, for an object that the refiner should restore
_SOFTEN = 0.01
_NO_CONTACT, _ENOUGH_CONTACT = 0.05, 3.0  # in pairs of neighbouring pixels
_PART_WEIGHT = 1 / 6  # so that a usual object's parts together count as much as its canvas


class Refining(Composing):
    """The refiner, and the discriminators that may train it.

    The refiner learns to restore real objects from the LabelMapVAE's disturbed copies of them, and to keep their parts
    touching. With discriminators, some objects get new masks instead, as in generation. Only these are judged:
    outlines made rough enough for the smooth copies are too rough for them. The stage then trains the mask decoder as
    well.
    """

    def __init__(self, taxonomy: Taxonomy, settings: Settings, earlier: Earlier, **kwargs: Any) -> None:
        super().__init__(taxonomy, settings, earlier, **kwargs)
        counts, channels = (len(taxonomy), len(part_names(taxonomy))), settings.discriminator_channels
        self.refiner, self.discriminators = Refiner(*counts, settings.refiner_channels), []
        if settings.adversarial_weight:
            self.discriminators = [
                CanvasDiscriminator(*counts, channels),
                PartDiscriminator(*counts, -(-channels // 2)),
            ]
        self.term_names = ("canvas", "contact", *("generator", "discriminator") * bool(self.discriminators))

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        parts = Parts(self.taxonomy, objects, rows)
        fixed = (parts.pack(objects["locked"]), parts.masks()) if "locked" in objects else None
        return {
            "masks": parts.unpack(composition.finish_masks(self.refiner.refine(objects["fields"], parts, fixed)[0]))
        }

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        """Only training counts the adversarial game, whose terms have no best value."""
        batch = trained_share(batch, self.settings.canvas_every, step)
        batch = {**batch, "temperature": ops.ones_like(batch["warp"])}
        role, strength = ops.unstack(noise.uniform(batch["keys"], _ROLE_STREAM, (2,)), axis=1)
        real_parts, strength = Parts(self.taxonomy, batch), strength * _REPAIR_STRENGTH
        real, rows = _shown(real_parts.masks(), real_parts), real_parts.valid * real_parts.spread(batch["mask_weight"])
        if not self.discriminators:
            fields = ops.stop_gradient(self._disturbed(batch, strength))
            shown = _shown(ops.sigmoid(self.refiner.refine(fields, real_parts)[0]), real_parts)
            return self._restoring(_error(real, shown), rows, _lost_contact(real, shown, real_parts), rows, batch)

        new, parts = ops.cast(role < _NEW_SHARE, "float32"), real_parts
        is_new, in_real_boxes = parts.spread(new), rows
        if self.settings.judge_drawn_boxes:
            unknown = {name: value for name, value in batch.items() if name != "known"}
            boxes = ops.stop_gradient(self.earlier.boxes.draw(unknown, Rows.of(batch))["boxes"])
            parts = Parts(self.taxonomy, {**batch, "boxes": ops.where(new[:, None, None] > 0, boxes, batch["boxes"])})
            in_real_boxes = rows * (1 - is_new)
        logits, rough = self.refiner.refine(self._disturbed(parts.objects, ops.maximum(strength, new)), parts)
        shown = _shown(ops.sigmoid(logits), parts)
        target = ops.where(is_new[:, None] > 0, ops.stop_gradient(composition.visible(rough, parts)), real)
        held = rows * (1 - (1 - _ANCHOR) * is_new)
        terms = self._restoring(_error(target, shown), held, _lost_contact(real, shown, parts), in_real_boxes, batch)
        terms |= self._game(real, real_parts, shown, parts, batch["mask_weight"] * new / _NEW_SHARE)
        if step is not None:
            terms["loss"] += self.settings.adversarial_weight * terms["generator"] + terms["discriminator"]
        return terms

    def _disturbed(self, batch: Tensors, strength: Tensor) -> Tensor:
        """The fields of the batch's masks, redrawn with a `[B]` strength. Gradients reach the decoder alone."""
        vae, rows = self.earlier.masks, Rows.of(batch)
        return vae.draw({**batch, **vae.codes(batch, rows), "strength": strength}, rows)["fields"]

    def _restoring(self, errors: Tensor, held: Tensor, lost: Tensor, joined: Tensor, batch: Tensors) -> Tensors:
        """The terms of each row's error and lost contact, where `held` and `joined` weigh the rows."""
        canvas, contact = per_object(errors, held, batch), per_object(lost, joined, batch)
        return {"canvas": canvas, "contact": contact, "loss": canvas + self.settings.contact_weight * contact}

    def _game(self, real: Tensor, real_parts: Parts, drawn: Tensor, parts: Parts, judged: Tensor) -> Tensors:
        """The discriminators see hard labels, so that they judge shapes and not how soft their edges are."""
        real, drawn = composition.hard_labels(real, real_parts), composition.hard_labels(drawn, parts)
        terms, by_row = {"generator": 0.0, "discriminator": 0.0}, _PART_WEIGHT * parts.valid * parts.spread(judged)
        for network, weights in zip(self.discriminators, (judged, by_row), strict=True):
            with frozen(network):
                fooled = generator_loss(network.score(drawn, parts))
            caught = discriminator_loss(network.score(real, real_parts), network.score(ops.stop_gradient(drawn), parts))
            terms["generator"] += per_object(fooled, weights, parts.objects)
            terms["discriminator"] += per_object(caught, weights, parts.objects)
        return terms


def _shown(masks: Tensor, parts: Parts) -> Tensor:
    return composition.visible(ops.reshape(composition.place(masks, parts.boxes, CANVAS), (-1, CANVAS**2)), parts)


def _error(target: Tensor, shown: Tensor) -> Tensor:
    error = -target * ops.log(shown + _SOFTEN) - (1 - target) * ops.log(1 + _SOFTEN - shown)
    return ops.mean(error, axis=1) + math.log(1 + _SOFTEN)


def _lost_contact(real: Tensor, shown: Tensor, parts: Parts) -> Tensor:
    had, has = (ops.log(composition.contacts(x, parts, CANVAS) + _NO_CONTACT) for x in (real, shown))
    return ops.reshape(ops.sum(ops.relu(ops.minimum(had, math.log(_ENOUGH_CONTACT)) - has), axis=-1), (-1,))
