"""What the page needs to show a model and an object, as plain data."""

from collections.abc import Collection
from typing import Any

from opal_keras.layout import Layout
from opal_keras.rendering import FORMATS
from opal_keras.rendering.names import instance_names
from opal_keras.rendering.svg import GRID, hex_colour, outlines
from opal_keras.taxonomy import Category, Taxonomy


def model_view(taxonomy: Taxonomy) -> dict[str, Any]:
    """The categories with their parts, and the download formats."""
    return {
        "categories": [_category_view(category) for category in taxonomy],
        "formats": [{"name": name, "title": entry.title, "suffix": entry.suffix} for name, entry in FORMATS.items()],
    }


def _category_view(category: Category) -> dict[str, Any]:
    usual, _ = max(category.part_lists, key=lambda entry: entry[1], default=(category.capacity, 0))
    parts = [
        {"name": name, "colour": hex_colour(i + 1), "capacity": category.capacity[i], "usual": usual[i] > 0}
        for i, name in enumerate(category.parts)
        if category.capacity[i]
    ]
    return {"name": category.name, "parts": parts}


def object_view(layout: Layout, locked: Collection[int] = ()) -> dict[str, Any]:
    """The layout's JSON and each part's outline. Outlines are on a `grid` x `grid` square that covers `frame`."""
    columns = zip(layout.parts, layout.values, instance_names(layout), outlines(layout), strict=True)
    parts = [
        {
            "name": part.name,
            "title": title,
            "colour": hex_colour(value),
            "box": part.box,
            "path": path,
            "bare": part.mask is None,
            "locked": i in locked,
        }
        for i, (part, value, title, path) in enumerate(columns)
    ]
    return {"layout": layout.to_dict(), "frame": layout.frame, "grid": GRID, "parts": parts}
