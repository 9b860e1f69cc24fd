"""CG-GAN: the whole label map at once."""

from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from opal_keras.baselines.baseline import CONDITION, Baseline, Condition
from opal_keras.data.batches import GROUP
from opal_keras.errors import OpalError
from opal_keras.layers import Gate, GumbelSoftmax, Packing, composition, noise
from opal_keras.layers.basic import Block, Conv, Linear, Tensor, from_patches, serializable, to_patches, unit_size
from opal_keras.losses.elbo import cross_entropy
from opal_keras.models.engine import Tensors, frozen
from opal_keras.models.generator import finish_boxes, finish_masks
from opal_keras.models.label_map_vae import mask_rows
from opal_keras.models.settings import Config
from opal_keras.models.trainable import per_object
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy

CANVAS = 64
_CODE, _GUMBEL = 61, 62  # noise streams
_ABSENT_LOGIT = -1e4
_EDGES = np.linspace(-1, 1, CANVAS + 1, dtype="float32")


@serializable
class MapGenerator(Block):
    """A code and a condition -> `[B, 64, 64, 1 + slots]` logits, by three doublings from 4x4 and a smooth fourth."""

    def __init__(self, categories: int, slots: int, latent: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.condition, self.start = Condition(categories, slots), Linear(latent + CONDITION, 32 * channels)
        self.double = [Linear(2 * channels, 8 * channels, 1.4), Linear(2 * channels, 4 * channels, 1.4)]
        self.blend = [Conv(width, width, 1.4) for width in (2 * channels, channels)]
        self.gates = [Gate(CONDITION, width) for width in (2 * channels, channels)]
        self.out = Linear(channels, 4 * (1 + slots), 0.3)

    def call(self, code: Tensor, category: Tensor, present: Tensor) -> Tensor:
        condition = self.condition(category, present)
        x = ops.reshape(self.start(ops.concatenate([code, condition], -1)), (-1, 4, 4, self.double[0].inputs))
        for double, blend, gate in zip(self.double, self.blend, self.gates, strict=True):
            x = blend(ops.leaky_relu(from_patches(double(ops.leaky_relu(x)), 2)))
            x = gate(unit_size(x), condition[:, None, None])
        fields = ops.transpose(4 * from_patches(self.out(ops.leaky_relu(x)), 2), (0, 3, 1, 2))
        logits = composition.enlarge(ops.reshape(fields, (-1, *fields.shape[2:])), CANVAS)
        logits = ops.transpose(ops.reshape(logits, (-1, fields.shape[1], CANVAS, CANVAS)), (0, 2, 3, 1))
        return ops.where(
            ops.pad(present, ((0, 0), (1, 0)), constant_values=1)[:, None, None] > 0, logits, _ABSENT_LOGIT
        )


@serializable
class MapDiscriminator(Block):
    """One-hot `[B, 64, 64, 1 + slots]` maps and their condition -> `[B]` logits that they are real.

    It also sees how much the labels vary within a group of eight, without which the generator ignores its code.
    """

    def __init__(self, categories: int, slots: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.condition, self.gate = Condition(categories, slots), Gate(CONDITION, channels)
        self.read, self.blend = Linear(16 * (1 + slots), channels, 2.0), Conv(channels, channels, 1.3)
        self.halve = [Linear(4 * channels, 2 * channels, 1.3), Linear(8 * channels, 2 * channels, 1.3)]
        self.variety, self.out = Linear(1 + slots, channels, 2.0), Linear(32 * channels, 1, 0.3)

    def call(self, maps: Tensor, category: Tensor, present: Tensor) -> Tensor:
        x = self.gate(self.read(to_patches(maps, 4)), self.condition(category, present)[:, None, None])
        x = self.blend(ops.leaky_relu(x + self.variety(_spread_in_groups(maps, present))))
        for halve in self.halve:
            x = halve(to_patches(ops.leaky_relu(unit_size(x)), 2))
        return self.out(ops.reshape(ops.leaky_relu(x), (-1, self.out.inputs)))[:, 0]


def _spread_in_groups(maps: Tensor, present: Tensor) -> Tensor:
    """`[B, 16, 16, labels]`: the standard deviation, among a group's objects, of each label's share of each patch."""
    side, labels = CANVAS // 4, maps.shape[-1]
    shares = ops.mean(ops.reshape(to_patches(maps, 4), (-1, GROUP, side, side, 16, labels)), axis=4)
    weights = ops.reshape(ops.max(present, axis=1), (-1, GROUP, 1, 1, 1))
    weights = weights / ops.maximum(ops.sum(weights, axis=1, keepdims=True), 1.0)
    variance = ops.sum(weights * ops.square(shares - ops.sum(weights * shares, axis=1, keepdims=True)), axis=1)
    return ops.repeat(ops.sqrt(variance + 1e-3), GROUP, axis=0)


@serializable
class CGGAN(Baseline):
    """A generator, conditioned on category and parts, that draws the whole label map, against a discriminator.

    A pixel chooses between the background and the present slots, in training through straight-through
    `GumbelSoftmax`. The losses are the conventional cross-entropies. Adagrad treats each weight on its own, so one
    optimizer is the paper's two. A sample is each pixel's likeliest label, cut into a box and a mask for each part.
    """

    epochs = 110
    paper_settings: ClassVar = {"learning_rate": 1e-2, "batch_size": 8}
    has_best_epoch = False

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        if bare := [category.name for category in taxonomy if not category.has_masks]:
            raise OpalError(f"cg-gan learns label maps, so it needs masks. Received: only boxes for {', '.join(bare)}.")
        counts, channels = (len(taxonomy), taxonomy.slot_count), self.settings.mask_channels
        self.generator = MapGenerator(*counts, self.settings.mask_latent, channels)
        self.discriminator = MapDiscriminator(*counts, channels)
        self.labels = GumbelSoftmax(straight_through=True)
        self.track(["generator", "discriminator"])

    def default_optimizer(self) -> keras.Optimizer:
        return keras.optimizers.Adagrad(self.settings.learning_rate)

    def _logits(self, objects: Tensors, keys: Tensor, temperature: Tensor) -> Tensor:
        code = temperature * noise.normal(keys, _CODE, (self.settings.mask_latent,))
        return self.generator(code, objects["category"], objects["present"])

    def real_maps(self, batch: Tensors) -> Tensor:
        """A batch as one-hot `[B, 64, 64, 1 + slots]` maps."""
        packing = Packing(batch["present"], ops.shape(batch["masks"])[1])
        placed = composition.place(mask_rows(batch["masks"]), packing.pack(batch["boxes"]), CANVAS)
        shares = packing.unpack(composition.visible(ops.reshape(placed, (-1, CANVAS**2)), packing))
        values = ops.where(ops.sum(shares, axis=1) > 0.5, ops.argmax(shares, axis=1) + 1, 0)
        return ops.one_hot(ops.reshape(values, (-1, CANVAS, CANVAS)), 1 + packing.slots, dtype="float32")

    def objective(self, batch: Tensors, step: Tensor | None) -> Tensors:
        keys, condition = self.keys_at(batch, step), (batch["category"], batch["present"])
        logits = self._logits(batch, keys, 1.0)
        drawn = self.labels(logits, noise.uniform(keys, _GUMBEL, tuple(logits.shape[1:])))
        with frozen(self.discriminator):
            fooled = cross_entropy(1.0, self.discriminator(drawn, *condition))
        caught = cross_entropy(1.0, self.discriminator(self.real_maps(batch), *condition))
        caught += cross_entropy(0.0, self.discriminator(ops.stop_gradient(drawn), *condition))
        terms = {"generator": fooled, "discriminator": caught}
        terms = {name: per_object(values, batch["has_masks"], batch) for name, values in terms.items()}
        return {**terms, "loss": sum(terms.values())}

    def draw(self, objects: Tensors, rows: Tensor, group: int = GROUP) -> Tensors:
        packing = Packing(objects["present"], rows, group)
        logits = self._logits(objects, objects["keys"], objects["temperature"][:, None])
        own = packing.pack(ops.transpose(logits[..., 1:], (0, 3, 1, 2)))
        first = ops.max(logits, axis=-1, keepdims=True)
        second = ops.max(ops.where(logits < first, logits, _ABSENT_LOGIT), axis=-1)
        first, second = packing.spread(first[..., 0]), packing.spread(second)
        lead = own - ops.where(own < first, first, second)  # over the best other label
        # A part that wins no pixel gets its likeliest, as every generator shows the parts that were asked for.
        inside = lead >= ops.minimum(ops.max(lead, axis=(1, 2), keepdims=True), 0.0)
        spans = ops.stack([ops.any(inside, axis=1), ops.any(inside, axis=2)], axis=1)  # [rows, x and y, 64]
        low, high = ops.min(ops.where(spans, _EDGES[:-1], 1.0), -1), ops.max(ops.where(spans, _EDGES[1:], -1.0), -1)
        boxes = ops.concatenate([low, high], -1)
        masks = finish_masks(composition.crop(lead, boxes, MASK_SIZE))
        return {"boxes": finish_boxes(packing.unpack(boxes), objects["present"]), "masks": masks}
