"""What the page needs to show a model and an object, as plain data."""

from typing import TYPE_CHECKING, Any

from opal_keras.layout import Layout
from opal_keras.palette import hex_colour
from opal_keras.rendering import FORMATS
from opal_keras.rendering.names import instance_names
from opal_keras.rendering.svg import GRID, outlines
from opal_keras.studio.opening import MAX_FILE_BYTES
from opal_keras.taxonomy import Category

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

GALLERY = 12
_CANDIDATES = 4  # the categories that are tried for the first screen


def model_view(model: "OpalNet") -> dict[str, Any]:
    """The categories with their parts and attributes, the one to start with, and the download formats."""
    return {
        "categories": [
            {
                "name": category.name,
                "parts": _parts(category),
                "attributes": _attributes(model, category),
            }
            for category in model.taxonomy
        ],
        "first": best_category(model),
        "formats": [{"name": name, "title": entry.title, "suffix": entry.suffix} for name, entry in FORMATS.items()],
        "maxFileBytes": MAX_FILE_BYTES,
    }


def best_category(model: "OpalNet") -> str:
    """The category whose first gallery shows the most parts on objects that have no flaw."""

    def usual_parts(category: Category) -> tuple[bool, float]:
        parts = sum(sum(counts) * objects for counts, objects in category.part_lists)
        return category.has_masks, parts / max(category.objects, 1)

    def shown_parts(category: Category) -> tuple[bool, int]:
        gallery = model.generate(category.name, count=GALLERY)
        return category.has_masks, sum(len(layout.parts) for layout in gallery if not layout.flaws())

    return max(sorted(model.taxonomy, key=usual_parts, reverse=True)[:_CANDIDATES], key=shown_parts).name


def _parts(category: Category) -> list[dict[str, Any]]:
    usual, _ = max(category.part_lists, key=lambda entry: entry[1], default=(category.capacity, 0))
    return [
        {"name": name, "colour": hex_colour(value), "capacity": capacity, "usual": count > 0}
        for value, (name, capacity, count) in enumerate(zip(category.parts, category.capacity, usual, strict=True), 1)
        if capacity
    ]


def _attributes(model: "OpalNet", category: Category) -> list[dict[str, Any]]:
    """The attributes that leave a choice in this category, with the values that occur in it."""
    offered, taxonomy = [], model.taxonomy
    for attribute, stated in zip(taxonomy.attributes, taxonomy.stated_values(category), strict=True):
        values = [attribute.values[i] for i in stated]
        if len(values) > 1 and model.learns_attributes:
            default = model.default_where.get(attribute.name)
            offered.append({"name": attribute.name, "values": values, "default": default if default in values else ""})
    return offered


def object_view(layout: Layout) -> dict[str, Any]:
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
            "locked": part.locked,
        }
        for part, value, title, path in columns
    ]
    return {"layout": layout.to_dict(), "frame": layout.frame, "grid": GRID, "parts": parts, "flaws": layout.flaws()}
