"""The first stage: where each part lies."""

from functools import partial
from typing import Any

from keras import ops

from opal_keras.layers import flow, geometry, noise
from opal_keras.layers.basic import Tensor, serializable
from opal_keras.layers.box_networks import BoxDecoder, BoxEncoder, BoxPrior
from opal_keras.losses import gaussian_kl, graph_errors
from opal_keras.models.engine import Tensors
from opal_keras.models.settings import Config
from opal_keras.models.trainable import Trainable, per_object
from opal_keras.taxonomy import Taxonomy

_POSTERIOR, _FLOW, _ANGLE, _SAMPLE = 1, 2, 3, 4  # noise streams
_DRAWS = 4  # the prior is cheap and slow to learn, so it sees each code at several angles
_REACH = 0.15


@serializable
class BoxVAE(Trainable):
    """A conditional VAE over an object's graph: which parts are present, their boxes, and which touch.

    It minimises `reconstruction + weight * KL`. With `box_prior_depth`, a flow learns alongside where the codes of
    each category and part list lie, and sampling draws from that instead of the standard normal.

    Example:
        ```python
        boxes = opal.BoxVAE(data.taxonomy)
        boxes.compile()
        boxes.fit(train, epochs=10)
        ```
    """

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        settings, counts = self.settings, (len(taxonomy), taxonomy.slot_count)
        self.encoder = BoxEncoder(*counts, settings.box_width, settings.box_latent)
        self.decoder = BoxDecoder(*counts, settings.box_width, settings.box_latent)
        self.prior = None
        if settings.box_prior_depth:
            self.prior = BoxPrior(*counts, settings.box_prior_width, settings.box_latent, settings.box_prior_depth)
        self.track(["box_reconstruction", "box_kl", *["box_prior"] * bool(self.prior), "kl_share"])

    def encode(self, objects: Tensors) -> tuple[Tensor, Tensor]:
        """The posterior's mean and log variance, `[B, latent]` each."""
        return self.encoder(objects["category"], objects["present"], objects["boxes"], objects["adjacency"])

    def decode(self, code: Tensor, objects: Tensors) -> tuple[Tensor, Tensor, Tensor]:
        """Presence logits `[B, S]`, boxes `[B, S, 4]` and adjacency logits `[B, S, S]`."""
        return self.decoder(code, objects["category"], objects["present"])

    def call(self, batch: Tensors) -> Tensors:
        """Reconstruct a batch from the posterior's mean."""
        mean, log_variance = self.encode(batch)
        presence, boxes, links = self.decode(mean, batch)
        return {
            "mean": mean,
            "log_variance": log_variance,
            "present": ops.sigmoid(presence),
            "boxes": boxes * batch["present"][..., None],
            "adjacency": ops.sigmoid(links),
        }

    def objective(self, batch: Tensors, step: Tensor | None) -> Tensors:
        keys, real, latent = self.keys_at(batch, step), ops.max(batch["present"], axis=1), self.settings.box_latent
        mean, log_variance = self.encode(batch)
        code = mean + ops.exp(log_variance / 2) * noise.normal(keys, _POSTERIOR, (latent,))
        errors = graph_errors(batch["present"], batch["boxes"], batch["adjacency"], self.decode(code, batch))
        terms = {
            "box_reconstruction": per_object(sum(errors.values()), real, batch),
            "box_kl": per_object(gaussian_kl(mean, log_variance), real, batch),
            "kl_share": self.kl_share(step),
        }
        terms["loss"] = terms["box_reconstruction"] + terms["kl_share"] * self.settings.box_kl * terms["box_kl"]
        if self.prior:
            start = ops.reshape(noise.normal(keys, _FLOW, (_DRAWS, latent)), (-1, latent))
            angle = (noise.uniform(keys, _ANGLE, (_DRAWS,)) + ops.arange(_DRAWS, dtype="float32")) * flow.END / _DRAWS
            context, code = (ops.repeat(x, _DRAWS, axis=0) for x in (self._context(batch), ops.stop_gradient(code)))
            error = flow.error(partial(self.prior, context=context), start, code, ops.reshape(angle, (-1, 1)))
            terms["box_prior"] = per_object(ops.mean(ops.reshape(error, (-1, _DRAWS)), axis=1), real, batch)
            terms["loss"] += terms["box_prior"]
        return terms

    def _context(self, objects: Tensors) -> Tensor:
        assert self.prior
        present = objects["present"]
        known = objects.get("known", ops.zeros_like(present))
        boxes = objects.get("boxes", ops.tile(known[..., None], (1, 1, 4)))
        return self.prior.context(objects["category"], present, known, boxes, objects["warp"])

    def sample(self, objects: Tensors, near: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """`[B, S, 4]` boxes for `category`, `present`, `warp`, `temperature` and `keys`.

        `near` is a code and a `[B]` strength: 0 gives that code's boxes, and 1 forgets it.
        """
        temperature = objects["temperature"][:, None]
        code = temperature * noise.normal(objects["keys"], _SAMPLE, (self.settings.box_latent,))
        start = ops.zeros_like(temperature)
        if near is not None:
            start = (1 - near[1][:, None]) * flow.END
            code = flow.between(code, near[0], start)
        if self.prior:
            code = flow.follow(
                partial(self.prior, context=self._context(objects)), code, start, self.settings.box_steps
            )
        return self.decode(code, objects)[1]

    def complete(self, objects: Tensors) -> Tensor:
        """Boxes for the present slots that are not `known`, in the frame of the known `boxes`, which stay.

        The known parts are encoded, the code is decoded with the longer part list, and only the new boxes are taken.
        A learned prior does the encoding, as it was trained on incomplete objects; else the encoder does.
        """
        known = objects["known"]
        centre, half = geometry.frame(objects["boxes"], known)
        given = geometry.normalise(objects["boxes"], known)
        if self.prior:
            drawn = self.sample(objects)
        else:
            mean, log_variance = self.encode({**objects, "present": known, "boxes": given})
            spread = objects["temperature"][:, None] * ops.exp(log_variance / 2)
            code = mean + spread * noise.normal(objects["keys"], _SAMPLE, (self.settings.box_latent,))
            drawn = self.decode(code, objects)[1]
        boxes = _follow_known(drawn, given, known) * half + centre
        return ops.where(known[..., None] > 0, objects["boxes"], boxes) * objects["present"][..., None]


def _follow_known(drawn: Tensor, given: Tensor, known: Tensor) -> Tensor:
    """Bend each axis so that the drawn copies of the known boxes land on the given ones, and the new boxes follow."""
    centre, half = geometry.frame(drawn, known)
    slots = known.shape[1]
    edges, targets = (ops.reshape(boxes, (-1, 2 * slots, 2)) for boxes in ((drawn - centre) / half, given))
    weights = ops.exp(-ops.abs(edges[:, :, None] - edges[:, None]) / _REACH) * ops.repeat(known, 2, 1)[:, None, :, None]
    shift = ops.sum(weights * (targets - edges)[:, None], axis=2) / (ops.sum(weights, axis=2) + 1e-6)
    boxes = ops.reshape(edges + shift, (-1, slots, 4))
    return geometry.from_centres(geometry.centres(boxes), ops.maximum(geometry.sides(boxes), 2 * geometry.MIN_SIDE))
