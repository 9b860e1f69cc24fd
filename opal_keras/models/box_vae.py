"""The first stage: where each part lies."""

from functools import partial
from typing import Any

from keras import ops

from opal_keras.layers import flow, geometry, noise
from opal_keras.layers.basic import Tensor, serializable
from opal_keras.layers.box_networks import BoxDecoder, BoxEncoder, BoxPrior
from opal_keras.losses import adjacency_error, gaussian_kl, graph_errors
from opal_keras.models.engine import Tensors
from opal_keras.models.settings import Config
from opal_keras.models.trainable import Trainable, per_object
from opal_keras.taxonomy import Taxonomy

_POSTERIOR, _FLOW, _ANGLE, _SAMPLE, _SETTLE = 1, 2, 3, 4, 5  # noise streams
_DRAWS = 4  # the prior is cheap and slow to learn, so it sees each object at several angles
_HANDOVER = 0.3  # the angle at which the flow takes over the decoder's boxes
_BLURRED = flow.END - 0.25  # the angle at which the prior says which parts touch: small gaps do not show there
_REACH = 0.15


@serializable
class BoxVAE(Trainable):
    """A conditional VAE over an object's graph: which parts are present, their boxes, and which touch.

    It minimises `reconstruction + weight * KL`. A decoder gives the mean of all layouts that fit a code, whose parts
    do not quite meet. So with `box_prior_depth` a flow over the boxes learns alongside; sampling passes the decoded
    boxes through it, and closes the gaps between parts that should touch.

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
        self.prior: Any = None
        if settings.box_prior_depth:
            self.prior = BoxPrior(*counts, settings.box_prior_width, settings.box_prior_depth)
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
            terms["box_prior"] = per_object(self._prior_error(batch, keys), real, batch)
            terms["loss"] += self.in_training(terms["box_prior"], step)
        return terms

    def _prior_error(self, batch: Tensors, keys: Tensor) -> Tensor:
        present, context = batch["present"], self._context(batch)
        boxes, slots = _flat(geometry.to_standard(batch["boxes"]), present), present.shape[1]
        starts = noise.normal(keys, _FLOW, (_DRAWS, slots, 4))
        angle = (noise.uniform(keys, _ANGLE, (_DRAWS,)) + ops.arange(_DRAWS, dtype="float32")) * flow.END / _DRAWS
        each = [ops.repeat(x, _DRAWS, axis=0) for x in (boxes, context, present)]
        velocity = partial(self.prior, context=each[1], present=each[2])
        error = flow.error(velocity, _flat(starts, each[2]), each[0], ops.reshape(angle, (-1, 1)))
        blurred = ops.full_like(context[:, :1], _BLURRED)
        links = self.prior.links(flow.between(_flat(starts[:, 0], present), boxes, blurred), blurred, context)
        moved = ops.mean(ops.reshape(error, (-1, _DRAWS)), axis=1) * slots
        return moved + adjacency_error(present, batch["adjacency"], links)

    def _context(self, objects: Tensors) -> Tensor:
        return self.prior.context(*(objects[name] for name in ("category", "present", "known", "boxes", "warp")))

    def _settle(self, rough: Tensor, objects: Tensors, strength: Tensor) -> tuple[Tensor, Tensor]:
        """Standardised decoded boxes -> boxes, and `[B, S, S]` flags of the parts that should touch."""
        present, slots = objects["present"], self.taxonomy.slot_count
        if not self.prior:
            return geometry.from_standard(rough), ops.zeros_like(present[:, None] * present[..., None])
        context, start = self._context(objects), flow.END - strength * (flow.END - _HANDOVER)
        shake = objects["temperature"][:, None] * _flat(noise.normal(objects["keys"], _SETTLE, (slots, 4)), present)
        x = flow.between(shake, _flat(rough, present), start)
        x = flow.follow(partial(self.prior, context=context, present=present), x, start, self.settings.box_steps)
        blurred = ops.full_like(start, _BLURRED)
        joined = ops.cast(self.prior.links(x * ops.sin(blurred), blurred, context) > 0, "float32")
        joined *= present[:, None] * present[..., None] * (1 - ops.eye(slots, dtype="float32"))
        return geometry.from_standard(ops.reshape(x, (-1, slots, 4))), joined

    def _noise(self, objects: Tensors) -> Tensor:
        return objects["temperature"][:, None] * noise.normal(objects["keys"], _SAMPLE, (self.settings.box_latent,))

    def remember(self, objects: Tensors) -> tuple[Tensor, Tensor]:
        """The posterior's mean, and `[B, S, 4]` offsets for what it loses of the boxes."""
        code = self.encode(objects)[0]
        lost = geometry.to_standard(objects["boxes"]) - geometry.to_standard(self.decode(code, objects)[1])
        return code, lost * objects["present"][..., None]

    def sample(self, objects: Tensors, near: tuple[Tensor, Tensor, Tensor] | None = None) -> Tensor:
        """`[B, S, 4]` boxes for `category`, `present`, `warp`, `temperature` and `keys`.

        `near` is the two results of `remember` and a `[B]` strength: 0 gives that object back, and 1 forgets it.
        """
        present, code, offset = objects["present"], self._noise(objects), 0.0
        strength = ops.ones_like(code[:, :1])
        if near is not None:
            strength = near[2][:, None]
            code, offset = flow.between(code, near[0], (1 - strength) * flow.END), near[1] * (1 - strength[..., None])
        rough = geometry.to_standard(self.decode(code, objects)[1]) + offset
        unknown = {**objects, "known": ops.zeros_like(present), "boxes": rough}
        return geometry.close_gaps(*self._settle(rough, unknown, strength), present)

    def complete(self, objects: Tensors) -> Tensor:
        """Boxes for the present slots that are not `known`, in the frame of the known `boxes`, which stay.

        The known parts are encoded, the code is decoded with the longer part list, and only the new boxes are taken.
        """
        known, present = objects["known"], objects["present"]
        centre, half = geometry.frame(objects["boxes"], known)
        given = geometry.normalise(objects["boxes"], known)
        mean, log_variance = self.encode({**objects, "present": known, "boxes": given})
        decoded = self.decode(mean + ops.exp(log_variance / 2) * self._noise(objects), objects)[1]
        drawn, joined = self._settle(geometry.to_standard(decoded), objects, ops.ones_like(mean[:, :1]))
        boxes = ops.where(known[..., None] > 0, given, _follow_known(drawn, given, known))
        boxes = geometry.close_gaps(boxes, joined, present - known) * half + centre
        return ops.where(known[..., None] > 0, objects["boxes"], boxes) * present[..., None]


def _flat(boxes: Tensor, present: Tensor) -> Tensor:
    """`[..., S, 4]` -> `[n, S * 4]`, zero in the absent slots."""
    return ops.reshape(boxes, (-1, 4 * present.shape[1])) * ops.repeat(present, 4, axis=1)


def _follow_known(drawn: Tensor, given: Tensor, known: Tensor) -> Tensor:
    """Bend each axis so that the drawn copies of the known boxes land on the given ones, and the new boxes follow."""
    centre, half = geometry.frame(drawn, known)
    slots = known.shape[1]
    edges, targets = (ops.reshape(boxes, (-1, 2 * slots, 2)) for boxes in ((drawn - centre) / half, given))
    weights = ops.exp(-ops.abs(edges[:, :, None] - edges[:, None]) / _REACH) * ops.repeat(known, 2, 1)[:, None, :, None]
    shift = ops.sum(weights * (targets - edges)[:, None], axis=2) / (ops.sum(weights, axis=2) + 1e-6)
    boxes = ops.reshape(edges + shift, (-1, slots, 4))
    return geometry.from_centres(geometry.centres(boxes), ops.maximum(geometry.sides(boxes), 2 * geometry.MIN_SIDE))
