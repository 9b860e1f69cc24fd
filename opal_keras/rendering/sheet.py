"""Pictures for people to look at: one smooth preview, or many on a sheet with a legend."""

import functools
import importlib.metadata
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from opal_keras.errors import OpalError
from opal_keras.layout import MAX_SIZE, Layout
from opal_keras.palette import PALETTE, hex_colour
from opal_keras.rendering.labelling import Labelling, labelling_for
from opal_keras.rendering.names import one_line
from opal_keras.rendering.sizes import Size, pixel_boxes, read_size

_INK, _GAP, _LINE, _SWATCH, _NARROWEST = "#23262d", 12, 22, 12, 320

_Entry = tuple[str, str | None]  # a legend's text, and its colour (None for a category's heading)


@functools.cache
def font(size: int = 13, bold: bool = False) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which Matplotlib ships. Pillow's own font has no accented letters."""
    file = f"matplotlib/mpl-data/fonts/ttf/DejaVuSans{'-Bold' if bold else ''}.ttf"
    return ImageFont.truetype(str(importlib.metadata.distribution("matplotlib").locate_file(file)), size)


def preview(layout: Layout, size: Size = 256, *, boxes: bool = False, labels: Labelling | None = None) -> Image.Image:
    """The object in colour with smoothed edges. A part without a mask shows as the outline of its box.

    Args:
        layout: The object.
        size: The side in pixels, or the width and the height.
        boxes: Whether to outline every part's box too.
        labels: Other colours than the layout's own.
    """
    (width, height), labelling = read_size(size), labelling_for(layout, labels)
    zoom = 2 if 2 * max(width, height) <= MAX_SIZE else 1
    if all(part.mask is None for part in layout.parts):
        picture = Image.new("RGB", (width, height), hex_colour(labelling.background, labelling.colours))
    else:
        label_map = labelling.label_map(_without_bare_boxes(layout), (width * zoom, height * zoom))
        picture = labelling.coloured(label_map).reduce(zoom)
    draw, outlines = (
        ImageDraw.Draw(picture),
        zip(labelling.part_colours(layout), pixel_boxes(layout, size), strict=True),
    )
    for part, (colour, (x0, y0, x1, y1)) in zip(layout.parts, outlines, strict=True):
        if boxes or part.mask is None:
            corners = (x0, y0, max(x0, x1 - 1), max(y0, y1 - 1))
            draw.rectangle(corners, outline=colour, width=max(1, round(min(width, height) / 160)))
    return picture


def _without_bare_boxes(layout: Layout) -> Layout:
    # An empty mask keeps the box in the frame, which dropping the part would not.
    if layout.has_masks:
        return layout
    empty = next(part.mask * 0 for part in layout.parts if part.mask is not None)
    return replace(layout, parts=tuple(replace(p, mask=empty) if p.mask is None else p for p in layout.parts))


def contact_sheet(
    layouts: Iterable[Layout],
    *,
    columns: int = 8,
    size: int = 128,
    legend: bool = True,
    title: str | None = None,
    labels: Labelling | None = None,
) -> Image.Image:
    """Objects of any categories in a grid, row by row.

    Args:
        layouts: The objects.
        columns: The most objects in a row.
        size: The side of each object's picture in pixels.
        legend: Whether to name the colours of the parts that appear, under the grid.
        title: A line above the grid.
        labels: Other names and colours than the layouts' own.
    """
    layouts = list(layouts)
    if not layouts or columns < 1:
        raise OpalError(f"A sheet needs at least one object and one column. Received: {len(layouts)} and {columns}.")
    columns, pitch = min(columns, len(layouts)), size + _GAP
    width = columns * pitch + _GAP
    if legend or title:
        width = max(width, _NARROWEST, 2 * _GAP + math.ceil(font(15, True).getlength(one_line(title or ""))))
    top = _GAP + (_LINE + 6 if title else 0)
    bottom = top + math.ceil(len(layouts) / columns) * pitch
    lines = (
        [line for entries in _legends(layouts, labels) for line in _wrap(entries, width - 2 * _GAP)] if legend else []
    )

    sheet = Image.new("RGB", (width, bottom + len(lines) * _LINE + (_GAP if lines else 0)), "white")
    for i, layout in enumerate(layouts):
        sheet.paste(preview(layout, size, labels=labels), (_GAP + i % columns * pitch, top + i // columns * pitch))
    draw = ImageDraw.Draw(sheet)
    draw.text((_GAP, _GAP), one_line(title or ""), _INK, font(15, True))
    for row, line in enumerate(lines):
        _draw_legend_line(draw, line, bottom + row * _LINE + _LINE // 2)
    return sheet


def is_contact_sheet(path: Path) -> bool:
    """Whether a PNG is a sheet with a legend, from any release: a white margin, and a last line in our colours."""
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(path, formats=["PNG"]) as sheet:
        if sheet.mode == "RGB" and sheet.width >= _NARROWEST and sheet.height > _LINE + 3 * _GAP:
            pixels = np.asarray(sheet)
            swatches = pixels[-_GAP - _LINE // 2, :, None] == PALETTE[1:]
            margins = pixels[: _GAP // 2], pixels[-_GAP // 2 :], pixels[:, : _GAP // 2]
            has_ink = (pixels == ImageColor.getrgb(_INK)).all(-1).any()
            return bool(all(margin.min() == 255 for margin in margins) and swatches.all(-1).any() and has_ink)
    return False


def _legends(layouts: Sequence[Layout], labels: Labelling | None) -> list[list[_Entry]]:
    shown: dict[tuple[str, Labelling], set[int]] = {}
    for layout in layouts:
        labelling = labelling_for(layout, labels)
        values = labelling.values(layout.category, layout.names)[1:].tolist()
        shown.setdefault((layout.category, labelling), set()).update(values)
    return [
        [(one_line(category), None), *((one_line(own.names[x]), hex_colour(x, own.colours)) for x in sorted(values))]
        for (category, own), values in shown.items()
    ]


def _advance(entry: _Entry) -> float:
    text, colour = entry
    return font(bold=colour is None).getlength(text) + (0 if colour is None else _SWATCH + 5) + 14


def _wrap(entries: list[_Entry], width: int) -> list[list[_Entry]]:
    lines: list[list[_Entry]] = [[]]
    for entry in entries:
        if lines[-1] and sum(map(_advance, [*lines[-1], entry])) > width:
            lines.append([])
        lines[-1].append(entry)
    return lines


def _draw_legend_line(draw: ImageDraw.ImageDraw, line: list[_Entry], y: int) -> None:
    x: float = _GAP
    for text, colour in line:
        if colour is None:
            draw.text((x, y), text, _INK, font(bold=True), anchor="lm")
        else:
            swatch = (x, y - _SWATCH // 2, x + _SWATCH, y + _SWATCH // 2)
            draw.rounded_rectangle(swatch, 3, colour)
            draw.text((x + _SWATCH + 5, y), text, _INK, font(), anchor="lm")
        x += _advance((text, colour))
