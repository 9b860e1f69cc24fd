"""Vector outlines of parts."""

from xml.etree import ElementTree

import cv2
import numpy as np

from opal_keras.layout import Layout
from opal_keras.ownership import SOFTWARE
from opal_keras.rendering.labelling import Labelling, labelling_for
from opal_keras.rendering.names import instance_ids, one_line
from opal_keras.rendering.sizes import Size, read_size, view_box

GRID = 512  # outlines are traced on a map of this size, and keep its coordinates

_BLUR = cv2.getGaussianKernel(9, 1.8).ravel()
_TOLERANCE, _CORNER = 0.3, 10.0  # in pixels of the grid: how far a path may stray, and the longest rounding of a corner


def outlines(layout: Layout) -> list[str]:
    """SVG path data around what shows of each instance, or around its box if it has no mask.

    The paths run through the centres of the outermost pixels, so a thin stroke is needed to close the seams.
    """
    instances = layout.instance_map(GRID)
    paths = []
    for i, (part, (x0, y0, x1, y1)) in enumerate(zip(layout.parts, layout.pixel_boxes(GRID), strict=True), start=1):
        if part.mask is None:
            paths.append(f"M{x0:.1f} {y0:.1f}H{x1:.1f}V{y1:.1f}H{x0:.1f}Z")
        else:
            contours, _ = cv2.findContours((instances == i).view("uint8"), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
            paths.append("".join(_smooth_path(contour[:, 0] + 0.5) for contour in contours))
    return paths


def _smooth_path(points: np.ndarray) -> str:
    """Blur the pixel staircase along the outline, keep the points that matter, and round the corner at each."""
    if len(points) > 2 * len(_BLUR):
        points = _BLUR @ points[(np.arange(len(points))[:, None] + np.arange(len(_BLUR))) % len(points)]
    corners = cv2.approxPolyDP(points.astype("float32"), _TOLERANCE, closed=True)[:, 0]
    edges = np.roll(corners, -1, axis=0) - corners
    lengths = np.linalg.norm(edges, axis=1, keepdims=True)
    reach = edges * np.minimum(0.5, _CORNER / np.maximum(lengths, 1e-6))
    curves = np.hstack([corners - np.roll(reach, 1, axis=0), corners, corners + reach]).tolist()
    straight = np.roll(lengths[:, 0], 1) > 2 * _CORNER
    steps = (
        (f"L{x0:.1f} {y0:.1f}" if line else "") + f"Q{x1:.1f} {y1:.1f} {x2:.1f} {y2:.1f}"
        for (x0, y0, x1, y1, x2, y2), line in zip(curves, straight, strict=True)
    )
    return f"M{curves[-1][4]:.1f} {curves[-1][5]:.1f}{''.join(steps)}Z"


def to_svg(layout: Layout, size: Size = 256, labels: Labelling | None = None) -> str:
    """An SVG with one path per instance. Its `id` is like `leg-2`; `data-part` and its title hold the part's name."""
    (width, height), colours = read_size(size), labelling_for(layout, labels).part_colours(layout)
    root = ElementTree.Element(
        "svg",
        {
            "xmlns": "http://www.w3.org/2000/svg",
            "data-generator": SOFTWARE,
            "width": str(width),
            "height": str(height),
            "viewBox": " ".join(f"{number:g}" for number in view_box(layout, size, GRID)),
            "fill-rule": "evenodd",
            "stroke-width": "1.6",
            "stroke-linejoin": "round",
            "stroke-linecap": "round",
        },
    )
    ElementTree.SubElement(root, "title").text = one_line(layout.category)
    for part, colour, name, path in zip(layout.parts, colours, instance_ids(layout), outlines(layout), strict=True):
        attributes = {"id": name, "data-part": one_line(part.name), "fill": colour}
        if part.mask is None:
            attributes |= {"fill-opacity": "0.15"}
        element = ElementTree.SubElement(root, "path", attributes, stroke=colour, d=path)
        ElementTree.SubElement(element, "title").text = one_line(part.name)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"
