"""The network that sees a whole object on one canvas.

Each part enters the canvas as a learned colour and is answered through a learned query, so the network has no channel
for each slot, and suits any taxonomy.
"""

from typing import Any

import keras
from keras import ops

from opal_keras.layers import composition
from opal_keras.layers.basic import Block, conv, dense, embedding, serializable
from opal_keras.layers.initializers import HostNormal
from opal_keras.ops import Tensor, noise
from opal_keras.ops.parts import Parts
from opal_keras.ops.patches import from_patches, to_patches
from opal_keras.painting import MASK_SIZE

CANVAS = 64
_COLOURS, _PATCH, _NOISE, _NOISE_STREAM = 6, 4, 4, 20
_CELLS = CANVAS // _PATCH
_MAX_LOGIT = 6.0


class Colours(keras.layers.Embedding):
    """A colour for each part name. Its first channel is always 1, so that channel of a canvas is the silhouette."""

    def __init__(self, names: int, channels: int) -> None:
        super().__init__(names, channels - 1, HostNormal(1.0), dtype="float32", name="part_embedding")
        self.build()

    def call(self, indices: Tensor) -> Tensor:
        return ops.pad(super().call(indices), ((0, 0), (1, 0)), constant_values=1.0)


@serializable
class CanvasReader(Block):
    """Rows of `[64 * 64]` coverage -> `[B, 16, 16, channels]`, given the object's category and warp."""

    def __init__(self, categories: int, names: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.colour = Colours(names, _COLOURS)
        self.patches = dense(_COLOURS * _PATCH**2, channels, 1.5)
        self.category, self.warp = embedding(categories, channels, deviation=0.1), dense(1, channels, 0.1)

    def read(self, coverage: Tensor, parts: Parts) -> Tensor:
        canvas = parts.collect(self.colour(parts.name), coverage)
        canvas = ops.reshape(canvas, (-1, _COLOURS, _CELLS, _PATCH, _CELLS, _PATCH))
        patches = ops.reshape(
            ops.transpose(canvas, (0, 2, 4, 1, 3, 5)), (-1, _CELLS, _CELLS, self.patches.kernel.shape[0])
        )
        context = self.category(parts.objects["category"]) + self.warp(parts.objects["warp"][:, None])
        return self.patches(patches) + context[:, None, None]


@serializable
class Refiner(Block):
    """A small U-Net over the composed canvas. It corrects every part's mask so that joints meet and outlines live."""

    def __init__(self, categories: int, names: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        wide = channels * 3 // 2
        self.reader, self.noise = CanvasReader(categories, names, channels), dense(_NOISE, channels, 0.5)
        self.before, self.down = conv(channels, channels), dense(4 * channels, wide)
        self.middle = [conv(wide, wide), conv(wide, wide)]
        self.up, self.after = dense(wide, 4 * channels, 0.5), conv(channels, channels)
        self.out = dense(channels, _COLOURS * _PATCH**2, 0.05)
        self.query = Colours(names, _COLOURS)

    def refine(self, fields: Tensor, parts: Parts, fixed: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """The decoder's fields -> `[rows, 64, 64]` mask logits, and the coverage that the network saw.

        `fixed` is `[rows]` flags and `[rows, 64, 64]` masks that the canvas shows instead of those rows' fields.
        """
        fields = _MAX_LOGIT * ops.tanh(fields / _MAX_LOGIT)
        masks = ops.sigmoid(fields)
        if fixed is not None:
            shrunk = ops.mean(to_patches(fixed[1][..., None], MASK_SIZE // fields.shape[-1]), axis=-1)
            masks = ops.where(fixed[0][:, None, None] > 0, shrunk, masks)
        coverage = ops.reshape(composition.place(masks, parts.boxes, CANVAS), (-1, CANVAS**2))
        grain = noise.uniform(parts.objects["keys"], _NOISE_STREAM, (_CELLS, _CELLS, _NOISE)) - 0.5
        x = self.reader.read(coverage, parts) + self.noise(grain)
        x = x + self.before(ops.leaky_relu(x))
        low = self.down(to_patches(ops.leaky_relu(x), 2))
        for layer in self.middle:
            low = low + layer(ops.leaky_relu(low))
        x = x + from_patches(self.up(ops.leaky_relu(low)), 2)
        x = x + self.after(ops.leaky_relu(x))
        answer = ops.reshape(self.out(ops.leaky_relu(x)), (-1, _CELLS, _CELLS, _COLOURS, _PATCH, _PATCH))
        answer = ops.reshape(ops.transpose(answer, (0, 3, 1, 4, 2, 5)), (-1, _COLOURS, CANVAS**2))
        correction = ops.reshape(parts.look_up(self.query(parts.name), answer), (-1, CANVAS, CANVAS))
        return composition.enlarge(fields, MASK_SIZE) + composition.crop(correction, parts.boxes, MASK_SIZE), coverage
