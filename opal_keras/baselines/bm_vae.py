"""BM-VAE: boxes and masks from one code."""

from typing import Any, ClassVar

from keras import ops

from opal_keras.baselines.baseline import CONDITION, Baseline, Condition
from opal_keras.layers import composition
from opal_keras.layers.basic import FeedForward, Gaussian, dense, serializable
from opal_keras.layers.gate import gate
from opal_keras.losses import gaussian_kl, kl_share, mask_error, per_object
from opal_keras.models.masks.networks import MaskDecoder, MaskEncoder
from opal_keras.models.settings import Config
from opal_keras.ops import Tensor, Tensors, geometry, noise
from opal_keras.ops.packing import Packing, Rows
from opal_keras.ops.parts import Parts
from opal_keras.painting import MASK_SIZE
from opal_keras.pipeline import scores
from opal_keras.pipeline.likelihood import Autoencoder
from opal_keras.taxonomy import Taxonomy

_POSTERIOR, _SAMPLE = 41, 42  # noise streams
_SLOT = 32
_MASK_WEIGHT = 50.0  # box_kl / mask_kl of `config="paper"`, so each error stands to the KL term as it does there


@serializable
class BMVAE(Baseline):
    """One conditional VAE that encodes and decodes an object's boxes and masks together.

    The slots' boxes and mask features lie side by side in one vector, which is gated by category and part list.
    It minimises `corner error + 50 * mask cross-entropy + box_kl * KL`.
    """

    epochs = 110
    paper_settings: ClassVar = {"learning_rate": 1e-3, "batch_size": 8, "kl_cyclic": False}

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        settings, slots = self.settings, taxonomy.slot_count
        width, latent = settings.box_width, settings.box_latent
        self.condition = Condition(len(taxonomy), slots)
        self.read_box, self.join = dense(4, _SLOT, 3.0), dense(slots * _SLOT, width)
        self.read_gate, self.read = gate(CONDITION, width), FeedForward(width, width // 2)
        self.gaussian = Gaussian(width, latent)
        self.spread, self.write_gate = dense(latent, width), gate(CONDITION, width)
        self.write = [FeedForward(width, width // 2) for _ in range(2)]
        self.write_boxes = dense(width, slots * 4, 0.05)
        if self.draws_masks:
            self.read_mask = MaskEncoder(settings.mask_channels, _SLOT)
            self.write_shapes, self.write_mask = (
                dense(width, slots * _SLOT),
                MaskDecoder(settings.mask_channels, _SLOT),
            )
        self.track(["box_reconstruction", *["mask_reconstruction"] * self.draws_masks, "kl", "kl_share"])

    def _encode(self, objects: Tensors) -> tuple[Tensor, Tensor]:
        parts = Parts(self.taxonomy, objects)
        slots = self.read_box(objects["boxes"]) * objects["present"][..., None]
        if self.draws_masks:
            slots += parts.unpack(self.read_mask(parts.masks())) * objects["has_masks"][:, None, None]
        hidden = self.join(ops.reshape(slots, (-1, self.join.kernel.shape[0])))
        return self.gaussian(self.read(self.read_gate(hidden, self.condition(objects["category"], objects["present"]))))

    def _decode(self, code: Tensor, objects: Tensors, packing: Packing) -> Tensors:
        """`"boxes"` by slot, and `"masks"` as rows of logits."""
        hidden = self.write_gate(self.spread(code), self.condition(objects["category"], objects["present"]))
        for block in self.write:
            hidden = block(hidden)
        decoded = {"boxes": geometry.from_outputs(ops.reshape(self.write_boxes(hidden), (-1, packing.slots, 4)))}
        if self.draws_masks:
            shapes = packing.pack(ops.reshape(self.write_shapes(hidden), (-1, packing.slots, _SLOT)))
            decoded["masks"] = composition.enlarge(self.write_mask(shapes), MASK_SIZE)
        return decoded

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        packing, (mean, log_variance) = Parts(self.taxonomy, batch), self._encode(batch)
        present = batch["present"] * batch["weight"][:, None]
        draw = noise.normal(batch["keys"], _POSTERIOR, (self.settings.box_latent,))
        decoded = self._decode(mean + ops.exp(log_variance / 2) * draw, batch, packing)
        terms = {
            "box_reconstruction": per_object(ops.sum(ops.abs(decoded["boxes"] - batch["boxes"]), -1), present, batch),
            "kl": per_object(gaussian_kl(mean, log_variance), batch["weight"], batch),
            "kl_share": kl_share(step, self.settings.kl_ramp, self.settings.kl_cyclic),
        }
        terms["loss"] = terms["box_reconstruction"] + terms["kl_share"] * self.settings.box_kl * terms["kl"]
        if self.draws_masks:
            rows = packing.valid * packing.spread(batch["mask_weight"])
            terms["mask_reconstruction"] = per_object(mask_error(packing.masks(), decoded["masks"]), rows, batch)
            terms["loss"] += _MASK_WEIGHT * terms["mask_reconstruction"]
        return terms

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        code = objects["temperature"][:, None] * noise.normal(objects["keys"], _SAMPLE, (self.settings.box_latent,))
        decoded = self._decode(code, objects, packing := Packing(objects["present"], rows))
        masks = {"masks": packing.unpack(composition.finish_masks(decoded["masks"]))} if self.draws_masks else {}
        return {"boxes": geometry.finish_boxes(decoded["boxes"], objects["present"]), **masks}

    def autoencoders(self) -> dict[str, Autoencoder]:
        return {"BM-VAE": Autoencoder(self._encode, self._decode_slots)}

    def _decode_slots(self, code: Tensor, objects: Tensors) -> Tensors:
        packing = Packing(objects["present"], Rows.of(objects))
        decoded = self._decode(code, objects, packing)
        return {name: packing.unpack(value) if name == "masks" else value for name, value in decoded.items()}

    score = scores.score
