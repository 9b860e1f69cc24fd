"""The third stage, which the paper lacks: the parts are corrected where they can see each other."""

import math
from typing import Any

from keras import ops

from opal_keras.layers import composition, noise
from opal_keras.layers.basic import Block, Tensor, serializable
from opal_keras.layers.discriminators import CanvasDiscriminator, PartDiscriminator
from opal_keras.layers.parts import Parts
from opal_keras.layers.refiner import CANVAS, Refiner
from opal_keras.losses import discriminator_loss, generator_loss
from opal_keras.models.box_vae import BoxVAE
from opal_keras.models.engine import Tensors, frozen
from opal_keras.models.generator import finish_boxes
from opal_keras.models.label_map_vae import LabelMapVAE, mask_rows
from opal_keras.models.settings import Settings
from opal_keras.models.trainable import per_object

_ROLE_STREAM = 21
_NEW_SHARE = 0.6  # of the objects, when there are discriminators
_ANCHOR = 0.05  # how firmly new masks are held to what the LabelMapVAE drew
_REPAIR_STRENGTH = 0.6  # at most, for an object that the refiner should restore
_SOFTEN = 0.01
_NO_CONTACT, _ENOUGH_CONTACT = 0.05, 3.0  # in pairs of neighbouring pixels
_PART_WEIGHT = 1 / 6  # so that a usual object's parts together count as much as its canvas


@serializable
class CanvasStage(Block):
    """The refiner, and the discriminators that may train it.

    The refiner learns to restore real objects from the LabelMapVAE's disturbed copies of them, and to keep their parts
    touching. With discriminators, some objects get new masks instead, as in generation. Only these are judged:
    outlines made rough enough for the smooth copies are too rough for them. The stage then trains the mask decoder as
    well.
    """

    def __init__(self, categories: int, names: int, settings: Settings, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.settings, self.refiner = settings, Refiner(categories, names, settings.refiner_channels)
        self.judges = []
        if settings.adversarial_weight:
            channels = settings.discriminator_channels
            self.judges = [
                CanvasDiscriminator(categories, names, channels),
                PartDiscriminator(categories, names, -(-channels // 2)),
            ]
        self.term_names = ("canvas", "contact", *("generator", "discriminator") * bool(self.judges))

    def objective(self, batch: Tensors, boxes_from: BoxVAE, masks_from: LabelMapVAE, training: bool) -> Tensors:
        """The terms of `term_names`, and a `"loss"`. Only training counts the game, whose terms have no best value."""
        batch = {**batch, "temperature": ops.ones_like(batch["warp"])}
        role, strength = ops.unstack(noise.uniform(batch["keys"], _ROLE_STREAM, (2,)), axis=1)
        real_parts, strength = masks_from.parts_of(batch), strength * _REPAIR_STRENGTH
        real = _shown(mask_rows(batch["masks"]), real_parts)
        rows = real_parts.valid * real_parts.spread(batch["has_masks"])
        if not self.judges:
            fields = ops.stop_gradient(_disturbed(masks_from, real_parts, strength))
            shown = _shown(ops.sigmoid(self.refiner.refine(fields, real_parts)[0]), real_parts)
            return self._restoring(_error(real, shown), rows, _lost_contact(real, shown, real_parts), rows, batch)

        new, parts = ops.cast(role < _NEW_SHARE, "float32"), real_parts
        is_new, in_real_boxes = parts.spread(new), rows
        if self.settings.judge_drawn_boxes:
            boxes = ops.stop_gradient(finish_boxes(boxes_from.sample(batch), batch["present"]))
            parts = masks_from.parts_of({**batch, "boxes": ops.where(new[:, None, None] > 0, boxes, batch["boxes"])})
            in_real_boxes = rows * (1 - is_new)
        logits, rough = self.refiner.refine(_disturbed(masks_from, parts, ops.maximum(strength, new)), parts)
        shown = _shown(ops.sigmoid(logits), parts)
        target = ops.where(is_new[:, None] > 0, ops.stop_gradient(composition.visible(rough, parts)), real)
        held = rows * (1 - (1 - _ANCHOR) * is_new)
        terms = self._restoring(_error(target, shown), held, _lost_contact(real, shown, parts), in_real_boxes, batch)
        terms |= self._game(real, real_parts, shown, parts, batch["has_masks"] * new / _NEW_SHARE)
        if training:
            terms["loss"] += self.settings.adversarial_weight * terms["generator"] + terms["discriminator"]
        return terms

    def _restoring(self, errors: Tensor, held: Tensor, lost: Tensor, joined: Tensor, batch: Tensors) -> Tensors:
        """The terms of each row's error and lost contact, where `held` and `joined` weigh the rows."""
        canvas, contact = per_object(errors, held, batch), per_object(lost, joined, batch)
        return {"canvas": canvas, "contact": contact, "loss": canvas + self.settings.contact_weight * contact}

    def _game(self, real: Tensor, real_parts: Parts, drawn: Tensor, parts: Parts, judged: Tensor) -> Tensors:
        """The judges see hard labels, so that they judge shapes and not how soft their edges are."""
        real, drawn = composition.hard_labels(real, real_parts), composition.hard_labels(drawn, parts)
        terms, by_row = {"generator": 0.0, "discriminator": 0.0}, _PART_WEIGHT * parts.valid * parts.spread(judged)
        for judge, weights in zip(self.judges, (judged, by_row), strict=True):
            with frozen(judge):
                fooled = generator_loss(judge.score(drawn, parts))
            caught = discriminator_loss(judge.score(real, real_parts), judge.score(ops.stop_gradient(drawn), parts))
            terms["generator"] += per_object(fooled, weights, parts.objects)
            terms["discriminator"] += per_object(caught, weights, parts.objects)
        return terms


def _disturbed(vae: LabelMapVAE, parts: Parts, strength: Tensor) -> Tensor:
    """The fields of the batch's masks, redrawn with a `[B]` strength. Gradients reach the decoder alone."""
    code = vae.encode(mask_rows(parts.objects["masks"]), parts)[0]
    code = vae.sample(parts, (code, strength[:, None] * ops.ones_like(parts.present)))
    return vae.fields(ops.stop_gradient(code), parts)


def _shown(masks: Tensor, parts: Parts) -> Tensor:
    return composition.visible(ops.reshape(composition.place(masks, parts.boxes, CANVAS), (-1, CANVAS**2)), parts)


def _error(target: Tensor, shown: Tensor) -> Tensor:
    error = -target * ops.log(shown + _SOFTEN) - (1 - target) * ops.log(1 + _SOFTEN - shown)
    return ops.mean(error, axis=1) + math.log(1 + _SOFTEN)


def _lost_contact(real: Tensor, shown: Tensor, parts: Parts) -> Tensor:
    had, has = (ops.log(composition.contacts(x, parts, CANVAS) + _NO_CONTACT) for x in (real, shown))
    return ops.reshape(ops.sum(ops.relu(ops.minimum(had, math.log(_ENOUGH_CONTACT)) - has), axis=-1), (-1,))
