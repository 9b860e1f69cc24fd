"""The network that guesses an object's picture from a noisy one and its boxes.

The noisy state is a silhouette at full resolution, and at half that a colour for the part that shows in each pixel.
Parts enter through their boxes and are answered through queries, so nothing here has a channel for each slot.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from opal_keras.layers.basic import Block, conv, dense, silu
from opal_keras.layers.conditions import ObjectFeatures, PartFeatures
from opal_keras.models.canvas.pictures import Picture, spans
from opal_keras.models.canvas.unet import UNet, per_cell
from opal_keras.ops import Tensor, Tensors, flow, geometry, noise
from opal_keras.ops.parts import part_names, slot_table
from opal_keras.ops.patches import from_patches, to_patches
from opal_keras.taxonomy import Taxonomy

CELL = 4  # pixels along a side of the network's finest cells
_COLOURS, _ANSWER = 4, 12  # a pixel answers with a colour, and more that the parts' queries read
_COLOUR_NOISE = 1 / 3  # of the silhouette's: with a quarter of the pixels, borders then settle when outlines do
_STATE = CELL**2 + 4 * _COLOURS
_ABSENT = -1e4
_TO_ANSWERS = np.pad(np.kron(np.eye(4), np.eye(_COLOURS, _ANSWER)), ((CELL**2, 0), (0, 0))).astype("float32")
# A slot's colour is a corner of the 24-cell. Those of the first slots, the largest parts, lie furthest apart.
_CORNERS = np.array([*np.eye(4), *-np.eye(4), *itertools.product((0.5, -0.5), repeat=4)], "float32")


class Context(NamedTuple):
    """All that stays the same from step to step."""

    object: Tensor  # [B, width]
    boxes: Tensor  # [B, cells, cells, channels]: the boxes as a picture
    queries: Tensor  # [B, S, _ANSWER]
    bias: Tensor  # [B, S, 2, n / 2]: how each part's odds fall off along x and y, away from its box


class Denoiser(Block):
    """A U-Net over cells of 4 x 4 pixels. A state is `[B, cells, cells, 32]`: a cell's silhouette, then its colours."""

    def __init__(self, taxonomy: Taxonomy, channels: int, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.taxonomy, self.size, width, names = taxonomy, size, 4 * channels, len(part_names(taxonomy))
        self.object, self.task = ObjectFeatures(taxonomy, width), dense(2, width, 0.5)
        self.level, self.condition = dense(flow.ANGLE_FEATURES + 1, width), dense(width, width, 1.3)
        self.colours = np.resize(_CORNERS, (taxonomy.slot_count, _COLOURS))
        self.colour, self.part = dense(_COLOURS, width, 1.5), PartFeatures(len(taxonomy), names, width)
        self.paints, self.query, self.falloff = (
            dense(width, 4 * channels, 0.7),
            dense(width, _ANSWER - _COLOURS),
            dense(width, 2, 0.1),
        )
        self.read, self.unet = dense(_STATE + 2, channels, 1.0, None), UNet(channels, width)
        self.silhouette, self.labels = (
            conv(channels, CELL**2, 0.1, None),
            dense(channels, 4 * _ANSWER, 0.1, None),
        )

    def context(self, objects: Tensors, slack: Tensor, boxless: Tensor) -> Context:
        """For `boxes` on the canvas. `[B]` `slack` says how loose they are, and `boxless` that they mean nothing."""
        present, boxes, cells = objects["present"], objects["boxes"], self.size // CELL
        names = slot_table(self.taxonomy, "name", objects["category"])
        colours = self.colours * present[..., None]
        part = silu(self.part(objects["category"][:, None], names, boxes) + self.colour(colours))

        # Each box paints four vectors: one flat, two that slope across it, and one that peaks in its middle.
        cover, place = spans(boxes, cells)
        slope, peak = cover * place, cover * (1 - ops.square(place))
        across = ops.stack([cover[:, :, 0], slope[:, :, 0], cover[:, :, 0], peak[:, :, 0]], axis=2)
        down = ops.stack([cover[:, :, 1], cover[:, :, 1], slope[:, :, 1], peak[:, :, 1]], axis=2)
        count = 4 * present.shape[1]
        patterns = ops.reshape(down[..., None] * across[..., None, :], (-1, count, cells**2))
        paints = ops.reshape(self.paints(part) * present[..., None], (-1, count, self.read.units))
        picture = ops.reshape(ops.einsum("bkp,bkc->bpc", patterns, paints), (-1, cells, cells, self.read.units))

        offset, steepness = ops.split(self.falloff(part)[..., None], 2, axis=2)
        distance = ops.minimum(ops.square(ops.square(spans(boxes, self.size // 2)[1])), 12.0)
        falloff = -ops.log(geometry.sides(boxes))[..., None] - 2 * ops.exp(steepness) * distance
        bias = 2 * offset + falloff * (1 - boxless)[:, None, None, None] + _ABSENT * (1 - present)[..., None, None]
        condition = self.object.of(objects) + self.task(ops.stack([slack, 2 * boxless], axis=-1))
        return Context(condition, picture, ops.concatenate([colours, self.query(part)], -1), bias)

    def state(self, picture: Picture) -> Tensor:
        """A picture as a state without noise."""
        half = self.size // 2
        colours = ops.swapaxes(ops.matmul(self.colours.T, picture.shares), 1, 2)
        colours = ops.reshape(colours, (-1, half, half, _COLOURS))
        return ops.concatenate([to_patches(picture.silhouette[..., None], CELL), to_patches(colours, 2)], axis=-1)

    def noise(self, keys: Tensor, stream: Tensor) -> Tensor:
        """What a state gains at a level of 1."""
        cells = self.size // CELL
        return noise.normal(keys, stream, (cells, cells, _STATE)) * by_channel(1.0, _COLOUR_NOISE)

    def call(self, x: Tensor, level: Tensor, given: Tensor, context: Context) -> tuple[Tensor, Tensor]:
        """Logits of the silhouette `[B, n, n]`, and of the slot that shows in each pixel `[B, S, n * n / 4]`.

        Args:
            x: A state.
            level: `[B]`: the standard deviation of its noise.
            given: `[B, cells, cells, 2]`: 1 where its silhouette, and where its colours, have none.
        """
        variance = ops.square(level[:, None, None, None] * by_channel(1.0, _COLOUR_NOISE))
        scale = ops.where(clean(given) > 0, 1.0, ops.rsqrt(variance + by_channel(1.0, 0.15)))
        log_level = ops.log(level)[:, None] / 4
        condition = context.object + self.level(
            ops.concatenate([flow.angle_features(log_level), 3 * log_level - 1.5], -1)
        )
        cells = per_cell(self.read, ops.concatenate([x * scale, given], -1))
        features = self.unet(cells + ops.cast(context.boxes, ops.dtype(cells)), silu(self.condition(silu(condition))))

        # Bayes' rule adds what each pixel says of itself, so the network only has to supply what the rest says.
        evidence = x / variance
        silhouette = 4 * ops.cast(self.silhouette(features), "float32") + 2 * evidence[..., : CELL**2]
        colours = ops.reshape(
            ops.matmul(ops.reshape(evidence, (-1, _STATE)), _TO_ANSWERS), (-1, *x.shape[1:3], 4 * _ANSWER)
        )
        answers = from_patches(2 * ops.cast(per_cell(self.labels, features), "float32") + colours, 2)
        pixels, slots = (self.size // 2) ** 2, context.bias.shape[1]
        labels = ops.einsum("bsk,bpk->bsp", context.queries, ops.reshape(answers, (-1, pixels, _ANSWER)))
        across, down = ops.unstack(context.bias, axis=2)
        bias = ops.reshape(ops.expand_dims(down, 3) + ops.expand_dims(across, 2), (-1, slots, pixels))
        return ops.squeeze(from_patches(silhouette, CELL), -1), labels + bias


def by_channel(silhouette: float, colours: float) -> Tensor:
    """A number for each channel of a state."""
    return ops.convert_to_tensor([silhouette] * CELL**2 + [colours] * (4 * _COLOURS), "float32")


def clean(given: Tensor) -> Tensor:
    """The flags `given` for each channel of a state."""
    return ops.matmul(given, np.repeat(np.eye(2, dtype="float32"), _STATE // 2, axis=1))
