"""What a dataset or a model holds, as plain data and as text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from opal_keras.data.annotations import Note
from opal_keras.data.dataset import Dataset
from opal_keras.taxonomy import Attribute, Category, Taxonomy


def summarise(taxonomy: Taxonomy, names: Iterable[str] | None = None) -> dict[str, Any]:
    """Plain data for JSON: each category's objects, and how many of them have each part and attribute."""
    categories = list(taxonomy) if names is None else [taxonomy[name] for name in names]
    return {
        "categories": {c.name: _summarise_category(c, taxonomy.attributes) for c in categories},
        "skipped": [],
        "warnings": [],
    }


def summarise_dataset(dataset: Dataset) -> dict[str, Any]:
    """The summary of its categories, with how many masks were inferred, what was skipped and what is doubtful."""
    summary, table = summarise(dataset.taxonomy), dataset.table
    for index, category in enumerate(summary["categories"].values()):
        category["inferred"] = int(table.inferred[table.category == index].sum())
    for key, notes in (("skipped", dataset.skipped), ("warnings", dataset.warnings)):
        summary[key] = [{"file": note.file, "place": note.place, "reason": note.reason} for note in notes]
    return summary


def _summarise_category(category: Category, attributes: Sequence[Attribute]) -> dict[str, Any]:
    stated: dict[str, dict[str, int]] = {}
    for column, attribute in enumerate(attributes):
        for index, value in enumerate(attribute.values):
            if count := sum(objects for _, indices, _, objects in category.profiles if indices[column] == index):
                stated.setdefault(attribute.name, {})[value] = count
    return {
        "objects": category.objects,
        "parts": {
            part: sum(objects for counts, objects in category.part_lists if counts[index])
            for index, part in enumerate(category.parts)
        },
        "slots": dict(zip(category.parts, category.capacity, strict=True)),
        "mirror_pairs": [list(pair) for pair in category.mirror_pairs],
        "masks": category.has_masks,
        "holders": {category.parts[i]: category.parts[j] for i, j in enumerate(category.holders) if j >= 0},
        "attributes": stated,
    }


def describe(summary: dict[str, Any], width: int = 100) -> str:
    """A summary as text for a terminal."""
    lines = []
    for name, category in summary["categories"].items():
        lines.append(f"{name}: {_counted(category['objects'], 'object')}{'' if category['masks'] else ', boxes only'}")
        if category.get("inferred"):
            lines[-1] += f", {category['inferred']:,} with masks inferred from an outline and boxes"
        indent, digits = max(map(len, category["parts"])), len(f"{category['objects']:,}")
        for part, objects in category["parts"].items():
            slots = category["slots"][part]
            lines.append(f"  {part:<{indent}}  {objects:>{digits},}" + (f"  up to {slots}" if slots > 1 else ""))
            if part in category["holders"]:
                lines[-1] += f"  in {category['holders'][part]}"
        lists = [("left/right", list(map("/".join, category["mirror_pairs"])))]
        lists += [(key, [f"{v} {n:,}" for v, n in values.items()]) for key, values in category["attributes"].items()]
        for title, items in lists:
            if items:
                lines += textwrap.wrap(
                    f"{title}: {', '.join(items)}", width, initial_indent="  ", subsequent_indent="    "
                )
        lines.append("")
    objects = sum(category["objects"] for category in summary["categories"].values())
    lines.append(f"{_counted(objects, 'object')} in {_counted(len(summary['categories']), 'category', 'categories')}.")
    for title, notes in (("Skipped", summary["skipped"]), ("Warned of", summary["warnings"])):
        if notes:
            lines += ["", f"{title} {len(notes):,}:", *(f"  {Note(**note)}" for note in notes)]
    if "least_likely" in summary:
        lines += ["", "Least likely within their category (0 is typical, -3 very unusual), with the oddest part:"]
        lines += ["  {score:6.2f}  {origin}: {category}, {part}".format(**entry) for entry in summary["least_likely"]]
    return "\n".join(lines)


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
