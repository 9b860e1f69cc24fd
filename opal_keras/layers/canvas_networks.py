"""Networks that see a whole object on one canvas.

Each part enters the canvas as a learned colour, and the refiner answers each part through a learned query, so neither
network has a channel for each slot, and both suit any taxonomy.
"""

from typing import Any

import numpy as np
from keras import ops

from opal_keras.layers import composition, noise
from opal_keras.layers.basic import (
    Block,
    Conv,
    Embedding,
    Linear,
    Tensor,
    from_patches,
    serializable,
    to_patches,
)
from opal_keras.layers.parts import Parts
from opal_keras.painting import MASK_SIZE

CANVAS = 64
_COLOURS, _PATCH, _NOISE, _NOISE_STREAM = 6, 4, 4, 20
_CELLS = CANVAS // _PATCH
_MAX_LOGIT, _TEXTURES = 6.0, 9


def _leak(x: Tensor) -> Tensor:
    return ops.maximum(x, 0.2 * x)


def _texture(canvas: Tensor) -> Tensor:
    """`[B, 16, 16, _TEXTURES]`: the energy of small differences in each patch, of the silhouette and of the colours.

    A seam one pixel wide looks different at each of a patch's 16 places, and a network on patches is slow to learn it.
    """
    x = ops.pad(canvas[:, :3], ((0, 0), (0, 0), (1, 1), (1, 1)))
    middle, left, right = x[..., 1:-1, 1:-1], x[..., 1:-1, :-2], x[..., 1:-1, 2:]
    above, below, corner = x[..., :-2, 1:-1], x[..., 2:, 1:-1], x[..., 2:, 2:]
    edges = ops.square(right - middle) + ops.square(below - middle)
    lines = (middle - left) * (middle - right) + (middle - above) * (middle - below)
    energy = ops.concatenate([edges / 4, lines, ops.square(middle - right - below + corner) / 2], axis=1)
    pool = np.repeat(np.eye(_CELLS, dtype="float32"), _PATCH, axis=0)
    return ops.transpose(ops.matmul(pool.T, ops.matmul(energy, pool)), (0, 2, 3, 1))


@serializable
class CanvasReader(Block):
    """Rows of `[64 * 64]` coverage -> `[B, 16, 16, channels]`, told the object's category and warp."""

    def __init__(self, categories: int, names: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.colour = Embedding(names, _COLOURS - 1, of="name", deviation=1.0)
        self.patches = Linear(_COLOURS * _PATCH**2, channels, 1.5)
        self.category, self.warp = Embedding(categories, channels, deviation=0.1), Linear(1, channels, 0.1)

    def paint(self, coverage: Tensor, parts: Parts) -> Tensor:
        """`[B, colours, 64, 64]`. The first colour is the silhouette."""
        colours = ops.pad(self.colour(parts.name), ((0, 0), (1, 0)), constant_values=1.0)
        return ops.reshape(parts.collect(colours, coverage), (-1, _COLOURS, CANVAS, CANVAS))

    def read(self, canvas: Tensor, parts: Parts) -> Tensor:
        """The features of a painted canvas."""
        canvas = ops.reshape(canvas, (-1, _COLOURS, _CELLS, _PATCH, _CELLS, _PATCH))
        patches = ops.reshape(ops.transpose(canvas, (0, 2, 4, 1, 3, 5)), (-1, _CELLS, _CELLS, self.patches.inputs))
        told = self.category(parts.objects["category"]) + self.warp(parts.objects["warp"][:, None])
        return self.patches(patches) + told[:, None, None]


@serializable
class Refiner(Block):
    """A small U-Net over the composed canvas. It corrects every part's mask so that joints meet and outlines live."""

    def __init__(self, categories: int, names: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        wide = channels * 3 // 2
        self.reader, self.noise = CanvasReader(categories, names, channels), Linear(_NOISE, channels, 0.5)
        self.before, self.down = Conv(channels, channels), Linear(4 * channels, wide)
        self.middle = [Conv(wide, wide), Conv(wide, wide)]
        self.up, self.after = Linear(wide, 4 * channels, 0.5), Conv(channels, channels)
        self.out = Linear(channels, _COLOURS * _PATCH**2, 0.05)
        self.query = Embedding(names, _COLOURS - 1, of="name", deviation=1.0)

    def refine(self, fields: Tensor, parts: Parts, fixed: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """The decoder's fields -> `[rows, 64, 64]` mask logits, and the coverage that the network saw.

        `fixed` is `[rows]` flags and `[rows, 64, 64]` masks that the canvas shows instead of those rows' fields.
        """
        logits = composition.enlarge(_MAX_LOGIT * ops.tanh(fields / _MAX_LOGIT), MASK_SIZE)
        masks = ops.sigmoid(logits)
        if fixed is not None:
            masks = ops.where(fixed[0][:, None, None] > 0, fixed[1], masks)
        coverage = ops.reshape(composition.place(masks, parts.boxes, CANVAS), (-1, CANVAS**2))
        grain = noise.uniform(parts.objects["keys"], _NOISE_STREAM, (_CELLS, _CELLS, _NOISE)) - 0.5
        x = self.reader.read(self.reader.paint(coverage, parts), parts) + self.noise(grain)
        x = x + self.before(_leak(x))
        low = self.down(to_patches(_leak(x), 2))
        for conv in self.middle:
            low = low + conv(_leak(low))
        x = x + from_patches(self.up(_leak(low)), 2)
        x = x + self.after(_leak(x))
        answer = ops.reshape(self.out(_leak(x)), (-1, _CELLS, _CELLS, _COLOURS, _PATCH, _PATCH))
        answer = ops.reshape(ops.transpose(answer, (0, 3, 1, 4, 2, 5)), (-1, _COLOURS, CANVAS**2))
        queries = ops.pad(self.query(parts.name), ((0, 0), (1, 0)), constant_values=1.0)
        correction = ops.reshape(parts.look_up(queries, answer), (-1, CANVAS, CANVAS))
        return logits + composition.crop(correction, parts.boxes, MASK_SIZE), coverage


@serializable
class Discriminator(Block):
    """Scores each patch of a canvas, at two scales: high for real objects."""

    def __init__(self, categories: int, names: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        wide = channels * 3 // 2
        self.reader, self.fine = CanvasReader(categories, names, channels), Conv(channels, channels, 1.3)
        self.down, self.coarse = Linear(4 * channels, wide, 1.3), Conv(wide, wide, 1.3)
        self.texture = Linear(_TEXTURES, channels)
        self.fine_score, self.coarse_score = Linear(channels, 1, 0.3), Linear(wide, 1, 0.3)

    def score(self, labels: Tensor, parts: Parts) -> Tensor:
        """Rows of `[64 * 64]` labels -> `[B, 8, 8]`."""
        canvas = self.reader.paint(labels, parts)
        fine = _leak(self.fine(_leak(self.reader.read(canvas, parts) + self.texture(_texture(canvas)))))
        coarse = _leak(self.coarse(_leak(self.down(to_patches(fine, 2)))))
        return ops.mean(to_patches(self.fine_score(fine), 2), axis=-1) + self.coarse_score(coarse)[..., 0]
