"""How large an input may be. Each limit is checked before the memory that it guards is allocated."""

from opal_keras.errors import OpalError
from opal_keras.taxonomy import MAX_SLOTS

MAX_PIXELS = 1 << 26  # 8192 x 8192
MAX_SIDE = 1 << 15
MAX_PARTS = MAX_SLOTS  # names in a category, and annotations on an object
MAX_CATEGORIES = 2000
MAX_ATTRIBUTES = 16
MAX_VALUES = 32  # of one attribute
MAX_NAME = 200
MAX_LABEL_FILE_BYTES = 1 << 20
MAX_JSON_BYTES = 1 << 30
MAX_MAT_BYTES = 1 << 28  # one file, inflated
MAX_ARCHIVE_BYTES = 1 << 31  # all members, unpacked


def check_image_size(width: int, height: int) -> None:
    """Refuse an image that is empty or too large."""
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and width * height <= MAX_PIXELS):
        raise OpalError(
            f"An image has from 1 to {MAX_PIXELS:,} pixels, and at most {MAX_SIDE:,} a side. "
            f"Received: {width} x {height}."
        )


def check_bytes(what: str, size: int, limit: int) -> None:
    """Refuse more than `limit` bytes."""
    if size > limit:
        raise OpalError(f"{what} is at most {limit >> 20:,} MB. Received: {size / (1 << 20):,.1f} MB.")
