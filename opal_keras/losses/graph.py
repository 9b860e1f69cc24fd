"""How far a decoded graph of boxes is from the real one."""

from keras import ops

from opal_keras.losses.elbo import cross_entropy
from opal_keras.ops import Tensor, geometry

_IOU_WEIGHT, _GRAPH_WEIGHT = 0.1, 0.2


def _pairs(present: Tensor) -> Tensor:
    """Weights of the pairs of present parts, under which each part's pairs sum to 1."""
    pairs = present[:, None] * present[..., None] * (1 - ops.eye(present.shape[1], dtype="float32"))
    return pairs / ops.maximum(ops.sum(present, axis=1) - 1, 1.0)[:, None, None]


def adjacency_error(present: Tensor, adjacency: Tensor, logits: Tensor) -> Tensor:
    """`[B]`: the weighted cross-entropy of which parts touch."""
    return _GRAPH_WEIGHT * ops.sum(cross_entropy(adjacency, logits) * _pairs(present), axis=(1, 2))


def graph_errors(
    present: Tensor, boxes: Tensor, adjacency: Tensor, decoded: tuple[Tensor, Tensor, Tensor]
) -> dict[str, Tensor]:
    """The five weighted terms of the authors' release, each `[B]` and summed over an object's parts.

    Args:
        present: `[B, S]`.
        boxes: `[B, S, 4]`.
        adjacency: `[B, S, S]`.
        decoded: Presence logits, boxes and adjacency logits of those shapes.
    """
    presence, guess, links = decoded

    def distances(boxes: Tensor) -> Tensor:
        centre = geometry.centres(boxes)
        x, y = centre[..., 0], centre[..., 1]
        return ops.sqrt(ops.square(x[:, None] - x[..., None]) + ops.square(y[:, None] - y[..., None]) + 1e-6)

    # The constant keeps the logarithm finite for boxes that miss each other.
    overlap = -ops.log((geometry.iou(boxes, guess) + 0.05) / 1.05)
    return {
        "presence": _GRAPH_WEIGHT * ops.sum(cross_entropy(present, presence), axis=1),
        "corners": ops.sum(ops.sum(ops.abs(boxes - guess), axis=-1) * present, axis=1),
        "iou": _IOU_WEIGHT * ops.sum(overlap * present, axis=1),
        "distances": ops.sum(ops.abs(distances(boxes) - distances(guess)) * _pairs(present), axis=(1, 2)),
        "adjacency": adjacency_error(present, adjacency, links),
    }
