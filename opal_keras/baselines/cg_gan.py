"""CG-GAN: the whole label map at once."""

from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from opal_keras.baselines.baseline import CONDITION, Baseline, Condition
from opal_keras.data.batches import GROUP
from opal_keras.engine.steps import frozen
from opal_keras.errors import OpalError
from opal_keras.layers import composition
from opal_keras.layers.basic import Block, conv, dense, serializable, unit_size
from opal_keras.layers.gate import gate
from opal_keras.layers.gumbel_softmax import gumbel_softmax
from opal_keras.losses import per_object
from opal_keras.losses.elbo import cross_entropy
from opal_keras.models.settings import Config
from opal_keras.ops import Tensor, Tensors, geometry, noise
from opal_keras.ops.packing import Packing, Rows
from opal_keras.ops.parts import Parts
from opal_keras.ops.patches import from_patches, to_patches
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
        self.condition, self.start = Condition(categories, slots), dense(latent + CONDITION, 32 * channels)
        self.double = [dense(2 * channels, 8 * channels, 1.4), dense(2 * channels, 4 * channels, 1.4)]
        self.blend = [conv(width, width, 1.4) for width in (2 * channels, channels)]
        self.gates = [gate(CONDITION, width) for width in (2 * channels, channels)]
        self.out = dense(channels, 4 * (1 + slots), 0.3)

    def call(self, code: Tensor, category: Tensor, present: Tensor) -> Tensor:
        condition = self.condition(category, present)
        x = ops.reshape(self.start(ops.concatenate([code, condition], -1)), (-1, 4, 4, self.double[0].kernel.shape[0]))
        for double, blend, modulate in zip(self.double, self.blend, self.gates, strict=True):
            x = blend(ops.leaky_relu(from_patches(double(ops.leaky_relu(x)), 2)))
            x = modulate(unit_size(x), condition[:, None, None])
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
        self.condition, self.gate = Condition(categories, slots), gate(CONDITION, channels)
        self.read, self.blend = dense(16 * (1 + slots), channels, 2.0), conv(channels, channels, 1.3)
        self.halve = [dense(4 * channels, 2 * channels, 1.3), dense(8 * channels, 2 * channels, 1.3)]
        self.variety, self.out = dense(1 + slots, channels, 2.0), dense(32 * channels, 1, 0.3)

    def call(self, maps: Tensor, category: Tensor, present: Tensor) -> Tensor:
        x = self.gate(self.read(to_patches(maps, 4)), self.condition(category, present)[:, None, None])
        x = self.blend(ops.leaky_relu(x + self.variety(_spread_in_groups(maps, present))))
        for halve in self.halve:
            x = halve(to_patches(ops.leaky_relu(unit_size(x)), 2))
        return self.out(ops.reshape(ops.leaky_relu(x), (-1, self.out.kernel.shape[0])))[:, 0]


def _spread_in_groups(maps: Tensor, present: Tensor) -> Tensor:
    """`[B, 16, 16, labels]`: the standard deviation, among a group's objects, of each label's share of each patch."""
    side, labels = CANVAS // 4, maps.shape[-1]
    shares = ops.reshape(
        ops.mean(ops.reshape(to_patches(maps, 4), (-1, side**2, 16, labels)), axis=2), (-1, side**2 * labels)
    )
    group = ops.arange(ops.shape(present)[0], dtype="int32") // GROUP
    peers = ops.cast(group[:, None] == group, "float32") * ops.max(present, axis=1)
    peers /= ops.maximum(ops.sum(peers, axis=1, keepdims=True), 1.0)
    variance = ops.matmul(peers, ops.square(shares - ops.matmul(peers, shares)))
    return ops.reshape(ops.sqrt(variance + 1e-3), (-1, side, side, labels))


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
        self.track(["generator", "discriminator"])

    def default_optimizer(self) -> keras.Optimizer:
        return keras.optimizers.Adagrad(self.settings.learning_rate)

    def _logits(self, objects: Tensors, keys: Tensor, temperature: Tensor) -> Tensor:
        code = temperature * noise.normal(keys, _CODE, (self.settings.mask_latent,))
        return self.generator(code, objects["category"], objects["present"])

    def real_maps(self, batch: Tensors) -> Tensor:
        """A batch as one-hot `[B, 64, 64, 1 + slots]` maps."""
        packing = Parts(self.taxonomy, batch)
        placed = composition.place(packing.masks(), packing.boxes, CANVAS)
        shares = packing.unpack(composition.visible(ops.reshape(placed, (-1, CANVAS**2)), packing))
        values = ops.where(ops.sum(shares, axis=1) > 0.5, ops.argmax(shares, axis=1) + 1, 0)
        return ops.one_hot(ops.reshape(values, (-1, CANVAS, CANVAS)), 1 + packing.slots, dtype="float32")

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        keys, condition = batch["keys"], (batch["category"], batch["present"])
        logits = self._logits(batch, keys, 1.0)
        drawn = gumbel_softmax(logits, noise.uniform(keys, _GUMBEL, tuple(logits.shape[1:])))
        with frozen(self.discriminator):
            fooled = cross_entropy(1.0, self.discriminator(drawn, *condition))
        caught = cross_entropy(1.0, self.discriminator(self.real_maps(batch), *condition))
        caught += cross_entropy(0.0, self.discriminator(ops.stop_gradient(drawn), *condition))
        terms = {"generator": fooled, "discriminator": caught}
        terms = {name: per_object(values, batch["mask_weight"], batch) for name, values in terms.items()}
        return {**terms, "loss": sum(terms.values())}

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        packing = Packing(objects["present"], rows)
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
        masks = packing.unpack(composition.finish_masks(composition.crop(lead, boxes, MASK_SIZE)))
        return {"boxes": geometry.finish_boxes(packing.unpack(boxes), objects["present"]), "masks": masks}
