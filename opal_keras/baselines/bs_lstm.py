"""BS-LSTM: boxes one after another, then their shapes."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import keras
from keras import ops

from opal_keras.baselines.baseline import CONDITION, Baseline, Condition
from opal_keras.layers import composition
from opal_keras.layers.basic import Block, built, dense, embedding, serializable
from opal_keras.layers.gumbel_softmax import gumbel_softmax
from opal_keras.losses import mask_error, per_object
from opal_keras.models.masks.networks import MaskDecoder, recurrent_options
from opal_keras.models.settings import Config
from opal_keras.ops import Tensor, Tensors, geometry, noise
from opal_keras.ops.packing import Packing, Rows
from opal_keras.ops.parts import Parts
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy

HIDDEN, COMPONENTS = 32, 8
_COMPONENT, _SAMPLE = 51, 52  # noise streams
_LEAST_DEVIATION = 0.01  # boxes that touch the frame would let a component shrink without end


@serializable
class BoxMixture(Block):
    """Features -> a mixture of diagonal Gaussians over a box's centre and the logarithms of its sides."""

    def __init__(self, inputs: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.out = dense(inputs, COMPONENTS * 9)

    def call(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Log weights `[..., COMPONENTS]`, and means and deviations `[..., COMPONENTS, 4]`."""
        outputs = ops.reshape(self.out(features), (*ops.shape(features)[:-1], COMPONENTS, 9))
        return (
            ops.log_softmax(outputs[..., 0]),
            outputs[..., 1:5],
            ops.softplus(2 * outputs[..., 5:]) + _LEAST_DEVIATION,
        )

    def log_density(self, features: Tensor, boxes: Tensor) -> Tensor:
        """`[...]`, of `[..., 4]` boxes."""
        weights, means, deviations = self(features)
        point = ops.concatenate([geometry.centres(boxes), ops.log(geometry.sides(boxes))], -1)[..., None, :]
        each = -ops.square((point - means) / deviations) / 2 - ops.log(deviations * math.sqrt(2 * math.pi))
        return ops.logsumexp(weights + ops.sum(each, axis=-1), axis=-1)

    def sample(self, features: Tensor, uniform: Tensor, normal: Tensor) -> Tensor:
        """`[B, 4]` boxes, by `[B, COMPONENTS]` uniform and `[B, 4]` normal noise."""
        weights, means, deviations = self(features)
        point = ops.sum(gumbel_softmax(weights, uniform)[..., None] * (means + deviations * normal[:, None]), axis=1)
        return geometry.from_centres(point[:, :2], ops.exp(ops.minimum(point[:, 2:], 1.0)))


@serializable
class BSLSTM(Baseline):
    """An LSTM that emits boxes part by part from a Gaussian mixture, then a bidirectional LSTM that draws their shapes.

    Both step over the slots in paint order. It minimises the boxes' negative
    log-likelihood plus the masks' cross-entropy, each stage given the real boxes.
    """

    epochs = 300
    paper_settings: ClassVar = {"learning_rate": 1e-5, "batch_size": 32}

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        self.condition = Condition(len(taxonomy), taxonomy.slot_count)
        self.slot = embedding(len(taxonomy) * taxonomy.slot_count, CONDITION)
        self.box_cell = built(keras.layers.LSTMCell(HIDDEN, **recurrent_options(0.1, 0.15)), (None, CONDITION + 4))
        self.mixture = BoxMixture(HIDDEN)
        if self.draws_masks:
            self.shape_slot = embedding(len(taxonomy) * taxonomy.slot_count, CONDITION)
            options, shape = (
                {"return_sequences": True, "use_cudnn": False},
                (None, None, CONDITION + geometry.BOX_FEATURES),
            )
            self.shape_lstms = [
                built(keras.layers.LSTM(HIDDEN, **options, **recurrent_options(0.1, 0.15)), shape) for _ in range(2)
            ]
            self.write_mask = MaskDecoder(self.settings.mask_channels, 2 * HIDDEN)
        self.track(["box_surprise", *["mask_reconstruction"] * self.draws_masks])

    def _slot_numbers(self, objects: Tensors) -> Tensor:
        return objects["category"][:, None] * self.taxonomy.slot_count + ops.arange(
            self.taxonomy.slot_count, dtype="int32"
        )

    def _walk(self, objects: Tensors, emit: Callable[[int, Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """The LSTM's outputs `[B, S, HIDDEN]`, and the `[B, S, 4]` boxes that `emit` made of each and it read next."""
        context = (
            self.slot(self._slot_numbers(objects)) + self.condition(objects["category"], objects["present"])[:, None]
        )
        zeros = ops.zeros_like(context[:, 0, :HIDDEN])
        carried, outputs, boxes = [zeros[:, :4], zeros, zeros], [], []
        for slot in range(self.taxonomy.slot_count):
            state = self.box_cell(ops.concatenate([context[:, slot], 2 * carried[0]], -1), carried[1:])[1]
            outputs.append(state[0])
            boxes.append(emit(slot, state[0]))
            present = objects["present"][:, slot, None] > 0
            carried = [ops.where(present, new, old) for new, old in zip([boxes[-1], *state], carried, strict=True)]
        return ops.stack(outputs, axis=1), ops.stack(boxes, axis=1)

    def _mask_logits(self, objects: Tensors, boxes: Tensor, packing: Packing) -> Tensor:
        sequence = ops.concatenate([self.shape_slot(self._slot_numbers(objects)), geometry.features(boxes)], -1)
        sequence, (forward, backward) = sequence * objects["present"][..., None], self.shape_lstms
        shapes = ops.cast(ops.concatenate([forward(sequence), backward(sequence[:, ::-1])[:, ::-1]], -1), "float32")
        return composition.enlarge(self.write_mask(2 * packing.pack(shapes)), MASK_SIZE)

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        boxes, present = batch["boxes"], batch["present"] * batch["weight"][:, None]
        outputs = self._walk(batch, lambda slot, _: boxes[:, slot])[0]
        terms = {"box_surprise": per_object(-self.mixture.log_density(outputs, boxes), present, batch)}
        if self.draws_masks:
            packing = Parts(self.taxonomy, batch)
            error = mask_error(packing.masks(), self._mask_logits(batch, boxes, packing))
            terms["mask_reconstruction"] = per_object(
                error, packing.valid * packing.spread(batch["mask_weight"]), batch
            )
        return {**terms, "loss": sum(terms.values())}

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        keys, slots = objects["keys"], self.taxonomy.slot_count
        uniform = noise.uniform(keys, _COMPONENT, (slots, COMPONENTS))
        normal = noise.normal(keys, _SAMPLE, (slots, 4)) * objects["temperature"][:, None, None]
        boxes = self._walk(
            objects, lambda slot, output: self.mixture.sample(output, uniform[:, slot], normal[:, slot])
        )[1]
        boxes = geometry.finish_boxes(boxes, objects["present"])
        if not self.draws_masks:
            return {"boxes": boxes}
        logits = self._mask_logits(objects, boxes, packing := Packing(objects["present"], rows))
        return {"boxes": boxes, "masks": packing.unpack(composition.finish_masks(logits))}
