"""The third stage, which the paper lacks: the parts are corrected where they can see each other."""

import math
from typing import Any

from keras import ops

from opal_keras.layers import composition, noise
from opal_keras.layers.basic import Block, Tensor, serializable
from opal_keras.layers.canvas_networks import CANVAS, Discriminator, Refiner
from opal_keras.layers.parts import Parts
from opal_keras.losses import discriminator_loss, generator_loss
from opal_keras.models.engine import Tensors, frozen
from opal_keras.models.label_map_vae import LabelMapVAE, mask_rows
from opal_keras.models.trainable import per_object

_STRENGTH_STREAM = 21
_REPAIR_STRENGTH = 0.5  # at most, for an object that the refiner should restore
_ANCHOR = 0.05  # how firmly a drawn object is held to what the LabelMapVAE drew
_SOFTEN = 0.01
_NO_CONTACT, _ENOUGH_CONTACT = 0.05, 3.0  # in pairs of neighbouring pixels


@serializable
class CanvasStage(Block):
    """The refiner, and the discriminator that trains it.

    It trains on what the LabelMapVAE draws into real boxes. Half of those objects are disturbed copies of the real
    one, which the refiner learns to restore. The others are drawn from the prior, as in generation, and answer to the
    discriminator. It sees those alone, as the copies' smooth outlines would offset their ragged ones, and it sees hard
    labels, so that it judges shapes and not how soft their edges are. In both halves, parts that touch in the real
    object must touch.
    """

    def __init__(
        self,
        categories: int,
        names: int,
        channels: int,
        adversarial_weight: float,
        contact_weight: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.adversarial_weight, self.contact_weight = adversarial_weight, contact_weight
        self.refiner = Refiner(categories, names, channels)
        self.discriminator = Discriminator(categories, names, channels) if adversarial_weight else None
        self.term_names = ("canvas", "contact", *("generator", "discriminator") * bool(adversarial_weight))

    def objective(self, batch: Tensors, masks_from: LabelMapVAE, training: bool) -> Tensors:
        """The terms of `term_names`, and a `"loss"`. Only training counts the game, whose terms have no best value."""
        parts = masks_from.parts_of({**batch, "temperature": ops.ones_like(batch["warp"])})
        masks, rows = mask_rows(batch["masks"]), parts.valid * parts.spread(batch["has_masks"])
        draw = 2 * noise.uniform(batch["keys"], _STRENGTH_STREAM, (1,))
        is_drawn = ops.cast(draw > 1, "float32") * bool(self.discriminator)
        with frozen(masks_from):
            strength = ops.maximum(draw % 1 * _REPAIR_STRENGTH, is_drawn) * ops.ones_like(parts.present)
            code = masks_from.sample(parts, (masks_from.encode(masks, parts)[0], strength))
            fields = ops.stop_gradient(masks_from.fields(code, parts))
        logits, rough = self.refiner.refine(fields, parts)
        real, refined = _shown(masks, parts), _shown(ops.sigmoid(logits), parts)

        judged, is_drawn = 2 * batch["has_masks"] * is_drawn[:, 0], parts.spread(is_drawn)
        target = ops.where(is_drawn > 0, composition.visible(rough, parts), real)
        error = -target * ops.log(refined + _SOFTEN) - (1 - target) * ops.log(1 + _SOFTEN - refined)
        error = ops.mean(error, axis=1) + ops.log(1 + _SOFTEN)
        terms = {"canvas": per_object(error, rows * (1 - (1 - _ANCHOR) * is_drawn[:, 0]), batch)}
        had, has = (ops.log(composition.contacts(x, parts, CANVAS) + _NO_CONTACT) for x in (real, refined))
        lacking = ops.sum(ops.relu(ops.minimum(had, math.log(_ENOUGH_CONTACT)) - has), axis=-1)
        terms["contact"] = per_object(ops.reshape(lacking, (-1,)), rows, batch)
        terms["loss"] = terms["canvas"] + self.contact_weight * terms["contact"]
        if self.discriminator:
            judge = self.discriminator
            real, refined = composition.hard_labels(real, parts), composition.hard_labels(refined, parts)
            with frozen(judge):
                fooled = generator_loss(judge.score(refined, parts), target=0)
            caught = discriminator_loss(judge.score(real, parts), judge.score(ops.stop_gradient(refined), parts))
            terms["generator"] = per_object(fooled, judged, batch)
            terms["discriminator"] = per_object(caught, judged, batch)
            if training:
                terms["loss"] += self.adversarial_weight * terms["generator"] + terms["discriminator"]
        return terms


def _shown(masks: Tensor, parts: Parts) -> Tensor:
    return composition.visible(ops.reshape(composition.place(masks, parts.boxes, CANVAS), (-1, CANVAS**2)), parts)
