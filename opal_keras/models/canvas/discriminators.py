"""The two discriminators of the refiner. Each takes rows of `[64 * 64]` labels, and scores real objects high."""

from typing import Any

from keras import ops

from opal_keras.layers import composition
from opal_keras.layers.basic import Block, conv, dense, embedding, serializable
from opal_keras.layers.conditions import PartFeatures
from opal_keras.models.canvas.refiner import CANVAS, Colours
from opal_keras.ops import Tensor, geometry
from opal_keras.ops.parts import Parts
from opal_keras.ops.patches import to_patches

_COLOURS = 8
_VIEW, _VIEW_GROWTH, _VIEW_MARGIN = 32, 1.1, 0.08


@serializable
class CanvasDiscriminator(Block):
    """Judges the composed canvas, at three scales: `[B, 4, 4]` scores."""

    def __init__(self, categories: int, names: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        widths = channels, channels * 3 // 2, channels * 2
        self.colour = Colours(names, _COLOURS)
        self.category, self.warp = embedding(categories, channels, deviation=0.2), dense(1, channels, 0.2)
        self.first = conv(4 * _COLOURS, channels, 1.5)
        self.down = [dense(4 * widths[level], widths[level + 1], 1.3) for level in range(2)]
        self.hidden = [conv(width, width, 0.8) for width in widths]
        self.out = [dense(width, 1, 0.3) for width in widths]

    def score(self, labels: Tensor, parts: Parts) -> Tensor:
        canvas = ops.reshape(parts.collect(self.colour(parts.name), labels), (-1, _COLOURS, CANVAS, CANVAS))
        canvas = ops.transpose(canvas, (0, 2, 3, 1))
        context = self.category(parts.objects["category"]) + self.warp(parts.objects["warp"][:, None])
        x, scores = self.first(to_patches(canvas, 2)) + context[:, None, None], 0.0
        for level, (hidden, out) in enumerate(zip(self.hidden, self.out, strict=True)):
            x = ops.leaky_relu(self.down[level - 1](to_patches(x, 2)) if level else x)
            x = x + ops.leaky_relu(hidden(x))
            scores += ops.mean(to_patches(out(x), x.shape[1] // 4), axis=-1)
        return scores


@serializable
class PartDiscriminator(Block):
    """Judges each part in its own box, beside the silhouette of the others: `[rows, 1]` scores.

    On the canvas a small part is a few pixels among thousands. Here it counts as much as a large one.
    """

    def __init__(self, categories: int, names: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        wide, wider = 2 * channels, 4 * channels
        self.part, self.warp = PartFeatures(categories, names, channels), dense(1, channels, 0.2)
        self.first, self.to_eight = conv(8, channels, 1.5), dense(wider, wide, 1.3)
        self.hidden, self.outline = conv(wide, wide, 0.8), dense(wide, 1, 0.3)
        self.to_four, self.join = dense(4 * wide, wider, 1.3), dense(16 * wider, wider, 1.3)
        self.whole = dense(wider, 1, 0.3)

    def score(self, labels: Tensor, parts: Parts) -> Tensor:
        others = ops.minimum(parts.mix(parts.together, labels), 1) - labels
        sides = geometry.sides(parts.boxes) * _VIEW_GROWTH + _VIEW_MARGIN
        around = geometry.from_centres(geometry.centres(parts.boxes), sides)
        views = [composition.crop(ops.reshape(x, (-1, CANVAS, CANVAS)), around, _VIEW) for x in (labels, others)]
        context = 0.3 * self.part.of(parts) + self.warp(parts.warp[:, None])
        x = ops.leaky_relu(self.first(to_patches(2 * ops.stack(views, -1) - 1, 2)) + context[:, None, None])
        x = ops.leaky_relu(self.to_eight(to_patches(x, 2)))
        x = x + ops.leaky_relu(self.hidden(x))
        coarse = ops.reshape(ops.leaky_relu(self.to_four(to_patches(x, 2))), (-1, self.join.kernel.shape[0]))
        return ops.mean(self.outline(x), axis=(1, 2)) + self.whole(ops.leaky_relu(self.join(coarse)))
