"""Divide a silhouette among boxes, along borders that follow its narrows.

Each box scores the pixels in it, and a softmax shares them out. A few rounds then add to each score what the shares
say: whether the pixel fits the ellipse of the part's share, and whether the part has the pixel's neighbours and the
centre of the bulge that the pixel lies in. The weights were fitted to true masks.
"""

import itertools

import cv2
import numpy as np

GRID = 128  # the rounds run at this size at most
ROUNDS = 3
SLACK = 0.01  # boxes and outlines are drawn apart, and disagree by about this share of the object's length
_AREA, _CORNER, _OUTSIDE = 0.75, 1.5, 6.0
_ELLIPSE, _SPREAD, _NEIGHBOURS, _BULGE = 1.6, 0.4, 1.4, 1.5
_STEEP = 0.6  # along a limb the depth rises more slowly than this, and towards its middle more quickly


def partition(inside: np.ndarray, boxes: np.ndarray, default: int) -> np.ndarray:
    """For each pixel of `inside`, its index among `[n, 4]` boxes; `default` far from all of them, and -1 outside."""
    zoom = min(GRID / max(inside.shape), 1)
    size = np.ceil(np.multiply(inside.shape[::-1], zoom)).astype(int)
    coarse = cv2.resize(inside.view("uint8") * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 64
    scale = size / inside.shape[::-1]
    small = [_Box(box * np.tile(scale, 2), coarse.shape) for box in boxes]
    owner, best = np.full(inside.shape, default, "int16"), np.full(inside.shape, -np.inf, "float32")
    for index, (before, support) in enumerate(zip(small, _support(coarse, small), strict=True)):
        box = _Box(boxes[index], inside.shape)
        shift = (box.corner + 0.5) * scale - 0.5 - before.corner
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        matrix = np.column_stack([np.diag(scale), shift])
        score = box.score + cv2.warpAffine(support, matrix, box.score.shape[::-1], flags=flags, borderMode=border)
        owner[box.window][score > best[box.window]] = index
        np.maximum(best[box.window], score, out=best[box.window])
    owner[~inside] = -1
    return owner


class _Box:
    """A box on a grid: the window around it, coordinates that are -1 and 1 on its sides, and its own score."""

    def __init__(self, box: np.ndarray, shape: tuple[int, ...]) -> None:
        x0, y0, x1, y1 = box.tolist()
        margin, width, height = max(SLACK * max(shape), 1), max(x1 - x0, 1), max(y1 - y0, 1)
        left, top = max(round(x0 - margin), 0), max(round(y0 - margin), 0)
        right, bottom = min(round(x1 + margin), shape[1]), min(round(y1 + margin), shape[0])
        self.corner, self.window = np.array([left, top]), (slice(top, bottom), slice(left, right))
        self.u = (2 * np.arange(left, right, dtype="float32") + 1 - x0 - x1) / width
        self.v = (2 * np.arange(top, bottom, dtype="float32")[:, None] + 1 - y0 - y1) / height
        cubes = np.abs(self.u) ** 3 + np.abs(self.v) ** 3
        outside = (np.abs(self.u) > 1) | (np.abs(self.v) > 1)
        self.score = -_AREA * float(np.log(width * height)) - _CORNER * cubes * cubes * np.sqrt(cubes)
        self.score[outside] -= _OUTSIDE

    def fit(self, share: np.ndarray) -> np.ndarray:
        """How well each pixel fits the ellipse that has the moments of `share`."""
        weights = share / (share.sum() + 1e-3)
        across, down = weights.sum(0), weights.sum(1, keepdims=True)
        u, v = self.u - (across * self.u).sum(), self.v - (down * self.v).sum()
        uu, vv, uv = (across * u * u).sum() + 0.01, (down * v * v).sum() + 0.01, (weights * u * v).sum()
        spread = uu * vv - uv * uv
        return -_ELLIPSE * np.sqrt((vv * u * u + uu * v * v - 2 * uv * u * v) / spread + 1) - _SPREAD * np.log(spread)


def _support(inside: np.ndarray, boxes: list[_Box]) -> list[np.ndarray]:
    """What the rounds add to each box's score, over its window."""
    centres = _bulge_centres(inside)
    support = [np.zeros_like(box.score) for box in boxes]
    for _ in range(ROUNDS):
        odds = [np.exp(np.maximum(box.score + own, -60)) for box, own in zip(boxes, support, strict=True)]
        total = np.zeros(inside.shape, "float32")
        for box, own in zip(boxes, odds, strict=True):
            total[box.window] += own
        for index, box in enumerate(boxes):
            everywhere = np.zeros(inside.shape, "float32")
            everywhere[box.window] = share = odds[index] / total[box.window] * inside[box.window]
            votes = _NEIGHBOURS * share + _BULGE * everywhere.take(centres[box.window])
            support[index] = box.fit(share) + cv2.GaussianBlur(votes, (5, 5), 1)
    return support


def _bulge_centres(inside: np.ndarray) -> np.ndarray:
    """For each pixel, the flat index at which a climb away from the outline ends."""
    height, width = inside.shape
    depth = cv2.distanceTransform(np.pad(inside, 1).view("uint8"), cv2.DIST_L2, 5)
    step, steepest = np.zeros(inside.shape, int), np.where(inside, np.float32(_STEEP), np.inf)
    for down, across in filter(any, itertools.product((-1, 0, 1), repeat=2)):
        rise = depth[1 + down :, 1 + across :][:height, :width] - depth[1:-1, 1:-1]
        slope = rise / float(np.hypot(down, across))
        step[slope > steepest] = down * width + across
        steepest = np.maximum(steepest, slope)
    target = np.arange(inside.size) + step.ravel()
    for _ in range(GRID.bit_length()):  # each pass doubles the steps taken
        target = target[target]
    return target.reshape(inside.shape)
