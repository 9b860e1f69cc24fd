"""The colour of each label value."""

import colorsys

import numpy as np

_FIRST = (
    "ffffff 3f7fd1 f2a03d 4bb377 e0565b 9570cf 3fbfc9 e883c0 9c6b4a c4c43f 26477d "
    "b8541f 1f6e4c 8f2440 54358c 9cc4f2 f7d58b a5dea8 f5b0a6 6e7683 d3bdf0"
)


def _colours() -> np.ndarray:
    chosen = [tuple(bytes.fromhex(code)) for code in _FIRST.split()]
    # Golden-ratio hues keep neighbouring values apart however many there are.
    spread = (colorsys.hsv_to_rgb(i * 0.618034 % 1, 0.45 + i % 3 * 0.2, 0.9 - i % 4 * 0.13) for i in range(256))
    colours = np.array([*chosen, *(np.multiply(colour, 255) for colour in spread)][:256]).astype("uint8")
    colours.flags.writeable = False
    return colours


PALETTE = _colours()  # [256, 3]; value 0, the background, is white


def hex_colour(value: int, colours: np.ndarray = PALETTE) -> str:
    """The colour of a label value, as CSS writes it."""
    return f"#{colours[value].tobytes().hex()}"
