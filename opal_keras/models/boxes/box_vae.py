"""The BoxVAE."""

from typing import Any

from keras import ops

from opal_keras.layers.basic import serializable
from opal_keras.losses import gaussian_kl, graph_errors, kl_share, per_object
from opal_keras.models.boxes.networks import BoxDecoder, BoxEncoder
from opal_keras.models.boxes.part_flow import PartFlow
from opal_keras.models.boxes.settling import AsDecoded, JointFlow
from opal_keras.models.generator import Generator
from opal_keras.models.settings import Config
from opal_keras.models.stage import in_training
from opal_keras.ops import Tensor, Tensors, flow, geometry, noise
from opal_keras.ops.packing import Rows
from opal_keras.pipeline.likelihood import Autoencoder
from opal_keras.taxonomy import Taxonomy

_POSTERIOR, _SAMPLE = 1, 4  # noise streams


@serializable
class BoxVAE(Generator):
    """A conditional VAE over an object's graph: which parts are present, their boxes, and which touch.

    It minimises `reconstruction + weight * KL`. A decoder gives the mean of all layouts that fit a code, whose parts
    do not quite meet. So with `box_prior_depth` a flow over the boxes learns alongside, and sampling passes the decoded
    boxes through it.

    Example:
        ```python
        boxes = opal.BoxVAE(data.taxonomy)
        boxes.compile()
        boxes.fit(train, epochs=10)
        boxes.generate("horse", count=8)  # layouts of boxes
        ```
    """

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        settings, counts = self.settings, (len(taxonomy), taxonomy.slot_count)
        self.encoder = BoxEncoder(*counts, settings.box_width, settings.box_latent)
        self.decoder = BoxDecoder(*counts, settings.box_width, settings.box_latent)
        prior = AsDecoded if not settings.box_prior_depth else PartFlow if settings.box_attention else JointFlow
        self.prior: Any = prior(taxonomy, settings)
        self.learns_attributes, self.output_shape = self.prior.learns_attributes, self.decoder.output_shape
        self.track(["box_reconstruction", "box_kl", *self.prior.term_names, "kl_share"])

    def encode(self, objects: Tensors) -> tuple[Tensor, Tensor]:
        """A batch -> the posterior's mean and log variance, `[B, latent]` each."""
        return self.encoder(objects["category"], objects["present"], objects["boxes"], objects["adjacency"])

    def decode(self, code: Tensor, objects: Tensors) -> tuple[Tensor, Tensor, Tensor]:
        """Presence logits `[B, S]`, boxes `[B, S, 4]` and adjacency logits `[B, S, S]`."""
        return self.decoder(code, objects["category"], objects["present"])

    def reconstruct(self, batch: Tensors) -> Tensors:
        mean, log_variance = self.encode(batch)
        presence, boxes, links = self.decode(mean, batch)
        return {
            "mean": mean,
            "log_variance": log_variance,
            "present": ops.sigmoid(presence),
            "boxes": boxes * batch["present"][..., None],
            "adjacency": ops.sigmoid(links),
        }

    def autoencoder(self) -> Autoencoder:
        """Its two halves, for likelihoods."""
        return Autoencoder(self.encode, lambda code, objects: {"boxes": self.decode(code, objects)[1]})

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        settings, (mean, log_variance) = self.settings, self.encode(batch)
        code = mean + ops.exp(log_variance / 2) * noise.normal(batch["keys"], _POSTERIOR, (settings.box_latent,))
        errors = graph_errors(batch["present"], batch["boxes"], batch["adjacency"], self.decode(code, batch))
        terms = {
            "box_reconstruction": per_object(sum(errors.values()), batch["weight"], batch),
            "box_kl": per_object(gaussian_kl(mean, log_variance), batch["weight"], batch),
            "kl_share": kl_share(step, settings.kl_ramp, settings.kl_cyclic),
        }
        prior = self.prior.loss_terms(batch)
        loss = terms["box_reconstruction"] + terms["kl_share"] * settings.box_kl * terms["box_kl"]
        return {**terms, **prior, "loss": loss + in_training(sum(prior.values()), step)}

    def codes(self, objects: Tensors, rows: Rows) -> Tensors:
        """`box_code`, the posterior's mean, and `box_offset` `[B, S, 4]` for what that loses of the boxes."""
        code = self.encode(objects)[0]
        lost = geometry.to_standard(objects["boxes"]) - geometry.to_standard(self.decode(code, objects)[1])
        return {"box_code": code, "box_offset": lost * objects["present"][..., None]}

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        """`boxes`, fitted to [-1, 1], or around `known` ones in their frame."""
        code = objects["temperature"][:, None] * noise.normal(objects["keys"], _SAMPLE, (self.settings.box_latent,))
        if "known" in objects:
            return {"boxes": self._complete(code, objects, rows)}
        present, strength, offset = objects["present"], ops.ones_like(code[:, :1]), 0.0
        if "box_code" in objects:
            strength = objects["strength"][:, None]
            code = flow.between(code, objects["box_code"], (1 - strength) * flow.END)
            offset = objects["box_offset"] * (1 - strength[..., None])
        rough = geometry.to_standard(self.decode(code, objects)[1]) + offset
        unknown = {**objects, "known": ops.zeros_like(present), "boxes": rough}
        return {"boxes": geometry.finish_boxes(self.prior.sample(rough, unknown, strength, rows), present)}

    def _complete(self, draw: Tensor, objects: Tensors, rows: Rows) -> Tensor:
        """The known parts are encoded, the code is decoded with the longer part list, and the new boxes are taken."""
        known, present = objects["known"], objects["present"]
        centre, half = geometry.frame(objects["boxes"], known)
        given = {**objects, "boxes": geometry.normalise(objects["boxes"], known)}
        mean, log_variance = self.encode({**given, "present": known})
        rough = geometry.to_standard(self.decode(mean + ops.exp(log_variance / 2) * draw, objects)[1])
        boxes = self.prior.complete(rough, given, rows) * half + centre
        return ops.where(known[..., None] > 0, objects["boxes"], boxes) * present[..., None]
