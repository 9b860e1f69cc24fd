"""Could a stranger name the category? A classifier of real maps that sees outlines, never labels."""

from collections.abc import Mapping

import cv2
import numpy as np
from sklearn.svm import SVC

MAX_EXAMPLES = 150  # of each category
_ORIENTATIONS = 6


class Recognizer:
    """A support-vector machine on the silhouette and the boundaries between parts, all categories weighing the same.

    Args:
        maps: For each of two or more categories, `[n, 64, 64]` real maps to learn from. Their mirror images are added.
    """

    def __init__(self, maps: Mapping[str, np.ndarray]) -> None:
        examples = [np.concatenate([own[:MAX_EXAMPLES], own[:MAX_EXAMPLES, :, ::-1]]) for own in maps.values()]
        self.categories = tuple(maps)
        self._classifier = SVC(C=10, class_weight="balanced")
        self._classifier.fit(outlines(np.concatenate(examples)), np.repeat(self.categories, list(map(len, examples))))

    def name(self, maps: np.ndarray) -> np.ndarray:
        """`[n]` category names."""
        return self._classifier.predict(outlines(maps))


def outlines(maps: np.ndarray) -> np.ndarray:
    """`[n, features]`: a coarse silhouette, and where the outer and inner boundaries run in each direction.

    They depend only on which neighbouring pixels differ, so renaming or renumbering the parts changes nothing.
    """
    return np.array([_describe(frame) for frame in maps])


def _describe(frame: np.ndarray) -> np.ndarray:
    silhouette = (frame > 0).astype("float32")
    padded = np.pad(frame, 1)
    sides = np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    inner = ((sides != frame) & (sides > 0) & (frame > 0)).any(axis=0).astype("float32")
    blocks = [_pooled(silhouette, 8).ravel() / 2]
    for picture in (silhouette, inner):
        soft = cv2.GaussianBlur(picture, (0, 0), 1, borderType=cv2.BORDER_CONSTANT)
        strength, angle = cv2.cartToPolar(*np.gradient(soft))
        tuning = np.cos(angle[..., None] - np.arange(_ORIENTATIONS, dtype="float32") * (np.pi / _ORIENTATIONS)) ** 2
        directed = strength[..., None] * tuning * tuning * tuning
        blocks += [np.sqrt(_pooled(directed, cells)).ravel() * (8 / cells) for cells in (8, 4)]
    return np.concatenate(blocks)


def _pooled(picture: np.ndarray, cells: int) -> np.ndarray:
    return cv2.resize(picture, (cells, cells), interpolation=cv2.INTER_AREA)
