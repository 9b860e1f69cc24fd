"""The LabelMapVAE."""

from functools import partial
from typing import Any

from keras import ops

from opal_keras.layers import composition
from opal_keras.layers.basic import serializable
from opal_keras.losses import gaussian_kl, kl_share, mask_error, per_object
from opal_keras.models.masks.coders import ObjectCoder, PartCoder
from opal_keras.models.masks.networks import MaskDecoder, MaskEncoder
from opal_keras.models.masks.prior import MaskPrior
from opal_keras.models.settings import Config
from opal_keras.models.stage import in_training, trained_share
from opal_keras.models.trainable import Trainable
from opal_keras.ops import Tensor, Tensors, flow, geometry, noise
from opal_keras.ops.packing import Rows
from opal_keras.ops.parts import Parts, part_names
from opal_keras.painting import MASK_SIZE
from opal_keras.pipeline.likelihood import Autoencoder
from opal_keras.taxonomy import Taxonomy

_POSTERIOR, _FLOW, _ANGLE, _SAMPLE, _SHAKE = 11, 12, 13, 14, 15  # noise streams
_BOX_NOISE = 0.025  # given exact boxes, the prior would learn to look its training objects up by them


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
        self.output_shape = (None, taxonomy.slot_count, MASK_SIZE, MASK_SIZE)
        self.track(["mask_reconstruction", "mask_kl", *["mask_prior"] * bool(self.prior), "kl_share"])

    def encode(self, objects: Tensors, rows: Rows | None = None) -> tuple[Tensor, Tensor]:
        """A batch -> the posterior's mean and log variance: `[B, S, latent]`, or the paper's `[B, latent]`."""
        parts = Parts(self.taxonomy, objects, rows)
        mean, log_variance = self._posterior(parts)
        return self.coder.unpack(mean, parts), self.coder.unpack(log_variance, parts)

    def decode(self, code: Tensor, objects: Tensors) -> Tensor:
        """Such a code, and a batch's categories and boxes -> `[B, S, 64, 64]` mask logits."""
        parts = Parts(self.taxonomy, objects)
        return parts.unpack(composition.enlarge(self._fields(self.coder.pack(code, parts), parts), MASK_SIZE))

    def _posterior(self, parts: Parts) -> tuple[Tensor, Tensor]:
        return self.coder.encode(self.encoder(parts.masks()), parts)

    def _fields(self, code: Tensor, parts: Parts) -> Tensor:
        return self.decoder(self.coder.decode(code, parts))

    def _velocity(self, parts: Parts) -> flow.Velocity:
        rows, bias = self.prior.context(parts)
        return partial(self.prior, rows=rows, bias=bias)

    def reconstruct(self, batch: Tensors) -> Tensors:
        mean, log_variance = self.encode(batch)
        masks = ops.sigmoid(self.decode(mean, batch)) * batch["present"][..., None, None]
        return {"mean": mean, "log_variance": log_variance, "masks": masks}

    def autoencoder(self) -> Autoencoder:
        """Its two halves, for likelihoods, which are conditional on the object's own boxes."""
        return Autoencoder(self.encode, lambda code, objects: {"masks": self.decode(code, objects)})

    def _drawn_code(self, parts: Parts) -> tuple[Tensor, Tensor]:
        """A draw from the posterior, and its KL divergence."""
        mean, log_variance = self._posterior(parts)
        return mean + ops.exp(log_variance / 2) * self.coder.normal(parts, _POSTERIOR), gaussian_kl(mean, log_variance)

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        settings, some = self.settings, trained_share(batch, self.settings.masks_every, step)
        parts = Parts(self.taxonomy, some)
        (code, kl), weights = self._drawn_code(parts), some["mask_weight"][:, None] * some["present"]
        errors = mask_error(parts.masks(), composition.enlarge(self._fields(code, parts), MASK_SIZE))
        terms = {
            "mask_reconstruction": per_object(errors, parts.pack(weights) * parts.valid, some),
            "mask_kl": per_object(kl, self.coder.least(weights, parts), some),
            "kl_share": kl_share(step, settings.kl_ramp, settings.kl_cyclic),
        }
        terms["loss"] = terms["mask_reconstruction"] + terms["kl_share"] * settings.mask_kl * terms["mask_kl"]
        if self.prior:
            terms["mask_prior"] = self._prior_error(batch, shaken=step is not None)
            terms["loss"] += in_training(terms["mask_prior"], step)
        return terms

    def _prior_error(self, batch: Tensors, shaken: bool) -> Tensor:
        parts, keys = Parts(self.taxonomy, batch), batch["keys"]
        code = ops.stop_gradient(self._drawn_code(parts)[0])
        if shaken:
            shake = _BOX_NOISE * parts.normal(keys, _SHAKE, 4) * ops.tile(ops.sqrt(geometry.sides(parts.boxes)), (1, 2))
            parts = Parts(self.taxonomy, {**batch, "boxes": batch["boxes"] + parts.unpack(shake)})
        known = parts.pack(batch["known"])
        angle = ops.maximum(parts.spread(noise.uniform(keys, _ANGLE, (1,))), known[:, None])
        error = flow.error(self._velocity(parts), self.coder.normal(parts, _FLOW), code, angle * flow.END)
        return per_object(error, parts.valid * parts.spread(batch["mask_weight"]) * (1 - known), batch)

    def codes(self, objects: Tensors, rows: Rows) -> Tensors:
        """`mask_code`, the posterior's mean."""
        return {"mask_code": self.encode(objects, rows)[0]}

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        """`fields`: `[B * R, 32, 32]` spline coefficients of the mask logits, for the stage that follows.

        The `strength` of a `mask_code` may be given for each part, as `mask_strength` `[B, S]`.
        """
        parts, ones = Parts(self.taxonomy, objects, rows), ops.ones_like(objects["present"])
        code = self.coder.least(objects["temperature"][:, None] * ones, parts)[:, None] * self.coder.normal(
            parts, _SAMPLE
        )
        start = ops.zeros_like(code[:, :1])
        if "mask_code" in objects:
            strength = objects["mask_strength"] if "mask_strength" in objects else objects["strength"][:, None] * ones
            start = (1 - self.coder.least(strength, parts)[:, None]) * flow.END
            code = flow.between(code, self.coder.pack(objects["mask_code"], parts), start)
        if self.prior:
            code = flow.follow(self._velocity(parts), code, start, self.settings.mask_steps)
        return {"fields": self._fields(ops.stop_gradient(code), parts)}
