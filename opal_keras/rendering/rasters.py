"""PNG and GIF files."""

import io
import zlib
from collections.abc import Iterable

import numpy as np
from PIL import Image, PngImagePlugin

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.ownership import SOFTWARE
from opal_keras.palette import PALETTE
from opal_keras.rendering.labelling import Labelling, indexed, labelling_for
from opal_keras.rendering.names import instance_ids
from opal_keras.rendering.sheet import preview
from opal_keras.rendering.sizes import Size, instance_map, read_size


def png(picture: Image.Image, comment: str = "") -> bytes:
    """A picture as a signed PNG file. On flat colours, run lengths alone are fast and small."""
    buffer, info = io.BytesIO(), PngImagePlugin.PngInfo()
    info.add_text("Software", SOFTWARE)
    if comment:
        info.add_text("Comment", comment)
    picture.save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE, pnginfo=info)
    return buffer.getvalue()


def indexed_png(values: np.ndarray) -> bytes:
    """A map as a PNG whose pixels hold the values."""
    return png(indexed(values, PALETTE))


def layers(layout: Layout, size: Size = 256, labels: Labelling | None = None) -> dict[str, Image.Image]:
    """One RGBA picture of what shows of each instance. Stacked on white, they give `layout.image(size)`.

    The keys, such as `02-leg-1`, start with the instance's value in the instance map.
    """
    instances, labelling, pictures = instance_map(layout, size), labelling_for(layout, labels), {}
    for i, (name, colour) in enumerate(zip(instance_ids(layout), labelling.part_colours(layout), strict=True), start=1):
        picture = Image.new("RGB", read_size(size), colour)
        picture.putalpha(Image.fromarray((instances == i).astype("uint8") * 255))
        pictures[f"{i:02d}-{name}"] = picture
    return pictures


def to_gif(
    layouts: Iterable[Layout], size: Size = 256, *, milliseconds: int = 90, labels: Labelling | None = None
) -> bytes:
    """An endless animation that plays the layouts forwards, then backwards, and rests at both ends."""
    frames = [preview(layout, size, labels=labels).quantize(dither=Image.Dither.NONE) for layout in layouts]
    if not frames:
        raise OpalError("An animation needs at least one object.")
    durations = [milliseconds] * len(frames)
    durations[0] = durations[-1] = 5 * milliseconds
    buffer = io.BytesIO()
    frames[0].save(
        buffer,
        "GIF",
        save_all=True,
        append_images=frames[1:] + frames[-2:0:-1],
        duration=durations + durations[-2:0:-1],
        loop=0,
        comment=SOFTWARE,
    )
    return buffer.getvalue()
