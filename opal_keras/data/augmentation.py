"""Random changes to the objects of a batch, on all their parts at once."""

from dataclasses import dataclass

import cv2
import numpy as np

from opal_keras.painting import MASK_SIZE

HULL_POINTS = 32

# A warp at full strength. An object spans [-1, 1].
_MAX_TURN, _MAX_SHEAR, _MAX_LOG_STRETCH = 0.25, 0.15, 0.22
_WAVES, _WAVE_NUMBERS, _WAVE_SLOPE = 4, (1.2, 2.8), 0.13
# The paper's independent changes of each part, and of the whole.
_PART_SHIFT, _PART_LOG_STRETCH, _OBJECT_SHIFT, _OBJECT_LOG_STRETCH = 0.04, 0.1, 0.05, 0.15

_ANGLES = np.arange(HULL_POINTS) * 2 * np.pi / HULL_POINTS
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).round(6).astype("float32")
ELLIPSE = ((_DIRECTIONS + 1) * MASK_SIZE / 2).round().astype("uint8")

# A warp is inverted exactly on a 5 x 5 grid over each box, and by a polynomial through that grid elsewhere.
_KNOTS = (1 - np.cos(np.arange(5) * np.pi / 4)) / 2
_GRID = np.stack(np.meshgrid(_KNOTS, _KNOTS), axis=-1).reshape(-1, 2).astype("float32")
_SPREAD = (np.vander((np.arange(MASK_SIZE) + 0.5) / MASK_SIZE, 5) @ np.linalg.inv(np.vander(_KNOTS))).astype("float32")
_SPREAD_ACROSS = np.ascontiguousarray(_SPREAD.T)
_CHUNK, _MARGIN = 128, 2  # few large calls, as each one hands the interpreter lock back and forth


def hull_points(masks: np.ndarray) -> np.ndarray:
    """`[n, 64, 64]` masks -> `[n, 32, 2]` `(x, y)` pixel corners: how far each mask reaches in 32 directions."""
    inside = masks > 0
    x = np.concatenate([inside.argmax(2), MASK_SIZE - 1 - inside[..., ::-1].argmax(2)], axis=1)
    y = np.broadcast_to(np.tile(np.arange(MASK_SIZE), 2), x.shape)
    ends, filled = np.stack([x, y], axis=-1).astype("float32"), np.tile(inside.any(2), 2)
    reach = _DIRECTIONS @ ends.transpose(0, 2, 1) - np.float32(1e3) * ~filled[:, None]
    points = np.take_along_axis(ends, reach.argmax(2)[..., None], axis=1) + (_DIRECTIONS > 0)
    return np.where(filled[..., None].any(1, keepdims=True), points, ELLIPSE).astype("uint8")


def normalise(boxes: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Centre each object's boxes and fit them to [-1, 1]. `owner` counts the objects up from 0, in runs."""
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    low, high = np.minimum.reduceat(boxes[:, :2], starts), np.maximum.reduceat(boxes[:, 2:], starts)
    return (boxes - np.tile((low + high) / 2, 2)[owner]) * (2 / (high - low).max(1))[owner, None]


def mirror_boxes(boxes: np.ndarray) -> np.ndarray:
    """Reflect boxes about x = 0."""
    return boxes[:, [2, 1, 0, 3]] * np.array([-1, 1, -1, 1], "float32")


def mirror_masks(masks: np.ndarray) -> np.ndarray:
    """Reflect `[n, 64, 64]` masks."""
    return cv2.flip(masks.reshape(-1, MASK_SIZE), 1).reshape(masks.shape)


def jitter(boxes: np.ndarray, owner: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The paper's augmentation: shift and stretch each part on its own, then each object as a whole."""

    def uniform(limit: float, count: int) -> np.ndarray:
        return random.uniform(-limit, limit, (count, 2)).astype("float32")

    centre = (boxes[:, :2] + boxes[:, 2:]) / 2 + uniform(_PART_SHIFT, len(boxes))
    half = (boxes[:, 2:] - boxes[:, :2]) / 2 * np.exp(uniform(_PART_LOG_STRETCH, len(boxes)))
    stretch, shift = np.exp(uniform(_OBJECT_LOG_STRETCH, owner[-1] + 1)), uniform(_OBJECT_SHIFT, owner[-1] + 1)
    boxes = np.hstack([centre - half, centre + half]) * np.tile(stretch, 2)[owner]
    return normalise(boxes, owner) + np.tile(shift, 2)[owner]


@dataclass(frozen=True)
class Warp:
    """A smooth, invertible bending of the plane, one for each part: `p -> (p + sum a sin(k.p + phase)) M`.

    The parts of an object share one warp, so each moves and stretches in its own way while the joints stay together.
    """

    wave: np.ndarray  # k: [n, 2, waves]
    phase: np.ndarray  # [n, 1, waves]
    amplitude: np.ndarray  # a: [n, waves, 2]
    matrix: np.ndarray  # M: [n, 2, 2]

    @classmethod
    def draw(cls, strength: np.ndarray, owner: np.ndarray, random: np.random.Generator) -> "Warp":
        """A warp for each object, of a strength from 0 (none) to 1, handed to the parts that it owns."""
        count = len(strength)
        number = random.uniform(*_WAVE_NUMBERS, (count, 1, _WAVES))
        heading, push, phase = random.uniform(0, 2 * np.pi, (3, count, 1, _WAVES))
        wave = number * np.concatenate([np.cos(heading), np.sin(heading)], axis=1)
        amplitude = np.concatenate([np.cos(push), np.sin(push)], axis=1) * _WAVE_SLOPE / number
        amplitude = amplitude.transpose(0, 2, 1) * strength[:, None, None]
        turn, shear, stretch = random.uniform(-1, 1, (3, count)) * strength
        cos, sin, wide = np.cos(turn * _MAX_TURN), np.sin(turn * _MAX_TURN), np.exp(stretch * _MAX_LOG_STRETCH)
        matrix = np.stack([cos * wide, sin * wide, shear * _MAX_SHEAR - sin, cos], axis=1).reshape(count, 2, 2)
        return cls(*(field.astype("float32")[owner] for field in (wave, phase, amplitude, matrix)))

    def _bend(self, points: np.ndarray) -> np.ndarray:
        return np.sin(points @ self.wave + self.phase) @ self.amplitude

    def boxes(self, boxes: np.ndarray, hulls: np.ndarray) -> np.ndarray:
        """The tight box of each warped part."""
        low, size = boxes[:, None, :2], boxes[:, None, 2:] - boxes[:, None, :2]
        points = low + size * hulls / np.float32(MASK_SIZE)
        points = np.concatenate([points, (points + np.roll(points, 1, axis=1)) / 2], axis=1)  # a straight edge bulges
        points = np.ascontiguousarray(((points + self._bend(points)) @ self.matrix).transpose(1, 0, 2))
        return np.hstack([points.min(0), np.maximum(points.max(0), points.min(0) + 1e-4)])

    def masks(self, masks: np.ndarray, boxes: np.ndarray, warped_boxes: np.ndarray) -> np.ndarray:
        """Resample masks from `boxes` into `warped_boxes`."""
        low, high = warped_boxes[:, None, :2], warped_boxes[:, None, 2:]
        points = bent = (low + (high - low) * _GRID) @ np.linalg.inv(self.matrix)
        for _ in range(5):  # the waves' slopes sum to less than 1, so this converges
            points = bent - self._bend(points)
        pixels = (points - boxes[:, None, :2]) / (boxes[:, None, 2:] - boxes[:, None, :2]) * MASK_SIZE - 0.5
        knots = np.ascontiguousarray(pixels.transpose(2, 0, 1)).reshape(2, -1, 5, 5)
        chunks = range(0, len(masks), _CHUNK)
        return np.concatenate([_resample(masks[i : i + _CHUNK], knots[:, i : i + _CHUNK]) for i in chunks])


def _resample(masks: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """One `remap` over the masks stacked into a column, with empty rows between them."""
    count, pitch = len(masks), MASK_SIZE + _MARGIN
    column = np.zeros((count, pitch, MASK_SIZE), "uint8")
    column[:, :MASK_SIZE] = masks
    # Many small products rather than one large one, for which BLAS would wake threads that training needs.
    x, y = (_SPREAD @ knots @ _SPREAD_ACROSS).reshape(2, -1, MASK_SIZE)
    by_mask = y.reshape(count, -1)
    np.clip(by_mask, -1, MASK_SIZE, out=by_mask)
    by_mask += (np.arange(count, dtype="float32") * pitch)[:, None]
    return cv2.remap(column.reshape(-1, MASK_SIZE), x, y, cv2.INTER_LINEAR).reshape(masks.shape)
