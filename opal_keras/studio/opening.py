"""From the files that the user dropped on the page to an object that the model can edit."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.palette import PALETTE
from opal_keras.source_map import LEGEND_FILES
from opal_keras.studio.refusal import Refusal
from opal_keras.taxonomy import Taxonomy, name_key


def open_layout(content: bytes, taxonomy: Taxonomy) -> Layout:
    """Read a saved layout."""
    try:
        layout = Layout.from_json(content)
    except OpalError as error:
        raise Refusal("It is not a saved layout, or it is damaged.") from error
    return _editable(layout, taxonomy)


def open_label_map(content: bytes, lists: Mapping[str, bytes], chosen: str, taxonomy: Taxonomy) -> Layout:
    """Read a PNG with the lists of names that came with it; one of ours may come alone.

    It is of the chosen category if that has all its parts, and otherwise of the first that does.
    """
    category, lists = taxonomy[chosen], {name.lower(): text for name, text in lists.items()}
    lists = {name: lists[name] for name in LEGEND_FILES if name in lists}
    if not lists and PALETTE.tobytes() not in content:  # only a map that we coloured is sure to have our values
        raise Refusal("Its values have no names. Open its labels.txt with it.")
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {"map.png": content, **lists}.items():
            Path(folder, name).write_bytes(data)
        read = partial(
            Layout.from_label_map, Path(folder, "map.png"), None if lists else category.parts, taxonomy=taxonomy
        )
        try:
            layout = read(category=category.name)
        except OpalError as error:
            advice = "that its list of names fits" if lists else f"of a {category.name}. Choose its category first"
            raise Refusal(f"It is not a label map {advice}.") from OpalError(str(error).replace(folder + os.sep, ""))
        names = set(map(name_key, layout.names))
        category = next((c for c in (category, *taxonomy) if names <= set(map(name_key, c.parts))), category)
        return _editable(read(category=category.name), taxonomy)


def _editable(layout: Layout, taxonomy: Taxonomy) -> Layout:
    try:
        category = taxonomy[layout.category]
    except OpalError as error:
        raise Refusal(f"This model does not know the category “{layout.category}”.") from error
    try:
        category.request(layout.names)
    except OpalError as error:
        raise Refusal(f"It has parts that this model cannot draw on a {category.name}.") from error
    return replace(layout, category=category.name)
