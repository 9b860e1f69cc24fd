"""The second stage: what shape each part has."""

from functools import partial
from typing import Any

from keras import ops

from opal_keras.layers import composition, flow, geometry, noise
from opal_keras.layers.basic import Tensor, serializable
from opal_keras.layers.mask_coders import ObjectCoder, PartCoder
from opal_keras.layers.mask_networks import MaskDecoder, MaskEncoder
from opal_keras.layers.mask_prior import MaskPrior
from opal_keras.layers.packing import every_nth_group
from opal_keras.layers.parts import Parts, part_names
from opal_keras.losses import gaussian_kl, mask_error
from opal_keras.models.engine import Tensors
from opal_keras.models.settings import Config
from opal_keras.models.trainable import Trainable, per_object
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy

_POSTERIOR, _FLOW, _ANGLE, _SAMPLE, _SHAKE = 11, 12, 13, 14, 15  # noise streams
_BOX_NOISE = 0.025  # given exact boxes, the prior would learn to look its training objects up by them


def mask_rows(masks: Tensor) -> Tensor:
    """A batch's `[B, R, 64, 64]` `uint8` masks as `[B * R, 64, 64]` in [0, 1]."""
    if masks.shape[-1] != MASK_SIZE:  # boxes alone, which no mask term counts, or a step traced for either kind
        masks = ops.broadcast_to(masks, (*ops.shape(masks)[:2], MASK_SIZE, MASK_SIZE))
    return ops.cast(ops.reshape(masks, (-1, MASK_SIZE, MASK_SIZE)), "float32") / 255


@serializable
class LabelMapVAE(Trainable):
    """A conditional VAE over the 64x64 masks of an object's parts, given its category and boxes.

    It minimises `reconstruction + weight * KL`. The paper's has one code for the object, read and written by
    bidirectional GRUs. With `latent_per_part` each part has its own, and with `mask_prior_depth` a flow learns
    alongside which codes go together. Objects that have only boxes count in no term.

    Example:
        ```python
        masks = opal.LabelMapVAE(data.taxonomy)
        masks.compile()
        masks.fit(train, epochs=10)
        ```
    """

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        settings, counts = self.settings, (len(taxonomy), len(part_names(taxonomy)))
        self.encoder = MaskEncoder(settings.mask_channels, settings.mask_width)
        self.decoder = MaskDecoder(settings.mask_channels, settings.mask_width)
        self.coder: PartCoder | ObjectCoder = (
            PartCoder(*counts, settings.mask_width, settings.mask_latent)
            if settings.latent_per_part
            else ObjectCoder(len(taxonomy), taxonomy.slot_count, settings.mask_width, settings.mask_latent)
        )
        self.prior: Any = None
        if settings.mask_prior_depth:
            self.prior = MaskPrior(*counts, settings.mask_prior_width, settings.mask_latent, settings.mask_prior_depth)
        self.track(["mask_reconstruction", "mask_kl", *["mask_prior"] * bool(self.prior), "kl_share"])

    def parts_of(self, batch: Tensors) -> Parts:
        """The rows of a batch."""
        return Parts(self.taxonomy, batch, ops.shape(batch["masks"])[1])

    def encode(self, masks: Tensor, parts: Parts) -> tuple[Tensor, Tensor]:
        """`[rows, 64, 64]` -> the posterior's mean and log variance: `[rows, latent]`, or the paper's `[B, latent]`."""
        return self.coder.encode(self.encoder(masks), parts)

    def fields(self, code: Tensor, parts: Parts) -> Tensor:
        """A code -> `[rows, 32, 32]` spline coefficients of the mask logits."""
        return self.decoder(self.coder.decode(code, parts))

    def decode(self, code: Tensor, parts: Parts) -> Tensor:
        """A code -> `[rows, 64, 64]` mask logits."""
        return composition.enlarge(self.fields(code, parts), MASK_SIZE)

    def call(self, batch: Tensors) -> Tensors:
        """Reconstruct a batch from the posterior's mean. The masks come by slot, `[B, S, 64, 64]`."""
        parts = self.parts_of(batch)
        mean, log_variance = self.encode(mask_rows(batch["masks"]), parts)
        masks = parts.unpack(ops.sigmoid(self.decode(mean, parts)))
        if self.settings.latent_per_part:
            mean, log_variance = parts.unpack(mean), parts.unpack(log_variance)
        return {"mean": mean, "log_variance": log_variance, "masks": masks}

    def _normal(self, parts: Parts, stream: int) -> Tensor:
        keys, latent = parts.objects["keys"], self.settings.mask_latent
        if self.settings.latent_per_part:
            return parts.normal(keys, stream, latent)
        return noise.normal(keys, stream, (latent,))

    def _velocity(self, parts: Parts) -> flow.Velocity:
        rows, bias = self.prior.context(parts)
        return partial(self.prior, rows=rows, bias=bias)

    def _posterior(self, batch: Tensors) -> tuple[Parts, Tensor, Tensor, Tensor]:
        """The rows, those of them that have a mask, a draw from the posterior, and its KL divergence."""
        parts = self.parts_of(batch)
        mean, log_variance = self.encode(mask_rows(batch["masks"]), parts)
        code = mean + ops.exp(log_variance / 2) * self._normal(parts, _POSTERIOR)
        return parts, parts.valid * parts.spread(batch["has_masks"]), code, gaussian_kl(mean, log_variance)

    def objective(self, batch: Tensors, step: Tensor | None) -> Tensors:
        batch, every = {**batch, "keys": self.keys_at(batch, step)}, self.settings.masks_every
        some = batch if every == 1 else every_nth_group(batch, every)
        parts, rows, code, kl = self._posterior(some)
        errors = mask_error(mask_rows(some["masks"]), self.decode(code, parts))
        terms = {
            "mask_reconstruction": per_object(errors, rows, some),
            "mask_kl": per_object(kl, rows if self.settings.latent_per_part else some["has_masks"], some),
            "kl_share": self.kl_share(step),
        }
        terms["loss"] = terms["mask_reconstruction"] + terms["kl_share"] * self.settings.mask_kl * terms["mask_kl"]
        if self.prior:
            if some is not batch:
                parts, rows, code, _ = self._posterior(batch)
            if step is not None:
                shake = (
                    _BOX_NOISE
                    * parts.normal(batch["keys"], _SHAKE, 4)
                    * ops.tile(ops.sqrt(geometry.sides(parts.boxes)), (1, 2))
                )
                parts = self.parts_of({**batch, "boxes": batch["boxes"] + parts.unpack(shake)})
            known = parts.pack(batch["known"])
            angle = ops.maximum(parts.spread(noise.uniform(batch["keys"], _ANGLE, (1,))), known[:, None])
            start, code = self._normal(parts, _FLOW), ops.stop_gradient(code)
            error = flow.error(self._velocity(parts), start, code, angle * flow.END)
            terms["mask_prior"] = per_object(error, rows * (1 - known), batch)
            terms["loss"] += self.in_training(terms["mask_prior"], step)
        return terms

    def sample(self, parts: Parts, near: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """A code for the parts' boxes, by the objects' `warp`, `temperature` and `keys`.

        `near` is a code and a `[B, S]` strength: a part with 0 keeps its code, and one with 1 forgets it.
        """
        temperature, strength = parts.objects["temperature"], ops.ones_like(parts.present) if near is None else near[1]
        if self.settings.latent_per_part:
            temperature, strength = parts.spread(temperature), parts.pack(strength)
        else:
            strength = ops.min(ops.maximum(strength, 1 - parts.present), axis=1)
        code, start = temperature[:, None] * self._normal(parts, _SAMPLE), (1 - strength[:, None]) * flow.END
        if near is not None:
            code = flow.between(code, near[0], start)
        return flow.follow(self._velocity(parts), code, start, self.settings.mask_steps) if self.prior else code
