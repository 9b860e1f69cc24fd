"""What the detector sees of a map: the geometry, outline and contacts of the silhouette and of each part."""

from dataclasses import dataclass

import cv2
import numpy as np

SHAPE_FEATURES = (
    "area",
    "x",
    "y",
    "width",
    "height",
    "flatness",
    "slant",
    "elongation",
    "fill of its box",
    "fill of its hull",
    "outline over hull",
    "fine roughness",
    "coarse roughness",
    "corners per outline",
    "pieces",
    "largest piece",
    "holes",
)
_MARGIN = 4
_QUAD = np.ones((2, 2), "float32")


@dataclass(frozen=True)
class Features:
    """The features of n maps with p parts, NaN where a part is absent.

    Args:
        shapes: `[n, 1 + p, len(SHAPE_FEATURES)]`: the silhouette, then each part.
        contacts: `[n, p, 1 + p]`: the share of a part's outline that lies on the background, then on each part.
    """

    shapes: np.ndarray
    contacts: np.ndarray

    @classmethod
    def of(cls, maps: np.ndarray, parts: int) -> "Features":
        """Describe maps whose values run from 0 to `parts`."""
        shapes = np.full((len(maps), parts + 1, len(SHAPE_FEATURES)), np.nan, "float32")
        contacts = np.full((len(maps), parts, parts + 1), np.nan, "float32")
        for i, frame in enumerate(maps):
            padded = np.pad(frame, _MARGIN)
            shared = _shared_edges(padded, parts + 1)
            shapes[i, 0] = _shape(padded > 0, shared[0].sum())
            for value in np.flatnonzero(shared[1:].any(axis=1)) + 1:
                outline = shared[value].sum()
                shapes[i, value] = _shape(padded == value, outline)
                contacts[i, value - 1] = shared[value] / outline
        return cls(shapes, contacts)

    def __getitem__(self, objects: slice) -> "Features":
        return Features(self.shapes[objects], self.contacts[objects])

    @property
    def areas(self) -> np.ndarray:
        """`[n, p]`: each part's share of its object's pixels."""
        return self.shapes[:, 1:, 0] / self.shapes[:, :1, 0]


def _shared_edges(frame: np.ndarray, values: int) -> np.ndarray:
    """`[values, values]`: how many pixel edges lie between each two label values."""
    pairs = [(a[a != b], b[a != b]) for a, b in ((frame[1:], frame[:-1]), (frame[:, 1:], frame[:, :-1]))]
    first, second = np.concatenate(pairs, axis=1).astype("intp")
    counts = np.bincount(first * values + second, minlength=values**2).reshape(values, values)
    return counts + counts.T


def _shape(inside: np.ndarray, outline: int) -> tuple[float, ...]:
    left, top, width, height = cv2.boundingRect(inside.view("uint8"))
    mask = inside[top - _MARGIN : top + height + _MARGIN, left - _MARGIN : left + width + _MARGIN].astype("uint8")
    moments = cv2.moments(mask, binaryImage=True)
    area = moments["m00"]
    spread = moments["mu20"] + moments["mu02"] + area / 6  # a pixel has extent, so one pixel alone is round
    flatness, slant = (moments["mu20"] - moments["mu02"]) / spread, 2 * moments["mu11"] / spread

    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    pieces = [contour for contour, links in zip(contours, hierarchy[0], strict=True) if links[3] < 0]
    # Contours run through pixel centres; the second term gives them back the half pixel around (Pick's theorem).
    sizes = [cv2.contourArea(piece) + cv2.arcLength(piece, True) / 2 + 1 for piece in pieces]
    hulls = [cv2.convexHull(piece) for piece in pieces]
    hull_length = sum(cv2.arcLength(hull, True) for hull in hulls)
    hull_area = sum(cv2.contourArea(hull) for hull in hulls) + hull_length / 2 + len(hulls)

    return (
        area,
        left + moments["m10"] / area,
        top + moments["m01"] / area,
        width,
        height,
        flatness,
        slant,
        np.hypot(flatness, slant),
        area / (width * height),
        area / hull_area,
        (sum(cv2.arcLength(piece, True) for piece in pieces) + 1) / (hull_length + 1),
        np.count_nonzero(cv2.medianBlur(mask, 3) != mask) / outline,
        np.count_nonzero((cv2.GaussianBlur(mask * np.uint8(255), (7, 7), 1.5) > 127) != mask) / outline,
        np.count_nonzero(cv2.filter2D(mask, -1, _QUAD) & 1) / outline,
        len(pieces),
        max(sizes) / sum(sizes),
        len(contours) - len(pieces),
    )
