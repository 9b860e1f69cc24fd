"""Divide given silhouettes among a category's parts."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import cv2
import numpy as np

from opal_keras.data.editable import read_label_map
from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.ops import Arrays, noise
from opal_keras.palette import PALETTE
from opal_keras.pipeline import graphs
from opal_keras.pipeline.entries import joined
from opal_keras.pipeline.requests import check_number
from opal_keras.taxonomy import Category

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

MAX_ALTERNATIVES = 10_000


def segment(model: "OpalNet", masks: Iterable[np.ndarray], category: str, count: int, seed: int) -> Iterator[Layout]:
    """For each boolean mask in turn, the likeliest division and then `count - 1` drawn ones."""
    index = model.taxonomy.index(category)
    check_number("count", count, 1, MAX_ALTERNATIVES, whole=True)
    if not (model.taxonomy[index].has_masks and model.canvas.segments):
        raise OpalError(
            f"This model cannot segment a {category}. That takes the default settings' denoiser, trained on masks."
        )
    return _segment(model, iter(masks), index, noise.make_keys(seed, np.arange(count)))


def _segment(model: "OpalNet", masks: Iterator[np.ndarray], index: int, keys: np.ndarray) -> Iterator[Layout]:
    at_once, canvas = model.call_shape()[0], model.canvas

    def divide(objects: Iterator[Arrays], drawn: bool) -> Iterator[np.ndarray]:
        while chunk := list(itertools.islice(objects, at_once)):
            yield from model.run(graphs.segment, joined(chunk, at_once), drawn=drawn)["shares"][: len(chunk)]

    while chunk := list(itertools.islice(masks, at_once)):
        fitted = [_fit(mask, canvas.size, canvas.zoom) for mask in chunk]
        objects = [{"category": np.array([index], "int32"), "silhouette": picture[None]} for picture, _ in fitted]
        likeliest = divide((each | {"keys": keys[:1]} for each in objects), drawn=False)
        others = divide((each | {"keys": key[None]} for each in objects for key in keys[1:]), drawn=True)
        for mask, (_, place) in zip(chunk, fitted, strict=True):
            for shares in itertools.chain([next(likeliest)], itertools.islice(others, len(keys) - 1)):
                values, known = _labels(mask, shares, place, model.taxonomy[index]), model.taxonomy[index]
                layout = read_label_map(values, known.parts, known.name, model.taxonomy)
                assert layout.source_map
                layout.source_map.picture.putpalette(PALETTE[:256].tobytes())
                yield layout


def _fit(mask: np.ndarray, size: int, zoom: float) -> tuple[np.ndarray, tuple[float, ...]]:
    """The mask's coverage of the canvas, and its box there as left, top, width and height in shares of the side."""
    x, y, width, height = cv2.boundingRect(pixels := np.ascontiguousarray(mask).view("uint8"))
    across, down = (max(round(side * zoom * size / max(width, height)), 1) for side in (width, height))
    left, top, picture = (size - across) // 2, (size - down) // 2, np.zeros((size, size), "float32")
    method = cv2.INTER_AREA if across < width else cv2.INTER_LINEAR
    scaled = cv2.resize(pixels[y : y + height, x : x + width] * np.uint8(255), (across, down), interpolation=method)
    picture[top : top + down, left : left + across] = scaled / 255
    return picture, (left / size, top / size, across / size, down / size)


def _labels(mask: np.ndarray, shares: np.ndarray, place: tuple[float, ...], category: Category) -> np.ndarray:
    """A label map of the mask's shape, from the slots' `[S, n, n]` shares of the canvas."""
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view("uint8"))
    left, top, across, down = np.multiply(place, shares.shape[-1])
    step_x, step_y = across / width, down / height
    to_canvas = np.array([[step_x, 0, left + step_x / 2 - 0.5], [0, step_y, top + step_y / 2 - 0.5]])
    values, best = np.zeros(mask.shape, "uint8"), np.full((height, width), -1, "float32")
    for slot in np.unique(shares.argmax(0)).tolist():
        share = cv2.warpAffine(shares[slot], to_canvas, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        np.copyto(values[y : y + height, x : x + width], category.slots[slot] + 1, where=share > best)
        np.maximum(best, share, out=best)
    return values * mask
