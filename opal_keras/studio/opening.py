"""From the files that the user dropped on the page to an object that the model can edit."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from opal_keras.data.readers.label_maps import PICTURES
from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.layout_format import MAX_BYTES
from opal_keras.part import Part
from opal_keras.source_map import LEGEND_FILES
from opal_keras.studio.refusal import Refusal
from opal_keras.taxonomy import Category, Taxonomy, name_key

MAX_FILE_BYTES = MAX_BYTES // 2  # files travel as base64, and an opened object must have room to grow


def open_files(files: Mapping[str, bytes], taxonomy: Taxonomy, chosen: str) -> Layout:
    """Read a saved layout, or a label map with any list of its names. `chosen` is the category in the page's menu."""
    legends = {name.lower(): content for name, content in files.items() if name.lower() in LEGEND_FILES}
    others = [name for name in files if name.lower() not in legends]
    if len(others) != 1:
        raise Refusal("Open one object at a time: a saved layout, or a PNG label map with its labels.txt.")
    name, content = others[0].lower(), files[others[0]]
    if not name.endswith(PICTURES):
        return _open_layout(content, taxonomy)
    if not name.endswith(".png"):
        raise Refusal("Only a PNG can be a label map.")
    layout = _open_map(content, legends, taxonomy, taxonomy[chosen])
    if len(json.dumps(layout.to_dict())) > MAX_FILE_BYTES:
        raise Refusal("It is too large for the studio. Scale it down, or use `opal edit`.")
    return layout


def _open_layout(content: bytes, taxonomy: Taxonomy) -> Layout:
    try:
        layout = Layout.from_json(content)
    except OpalError as error:
        raise Refusal("It is not a saved layout, or it is damaged.") from error
    try:
        category = taxonomy[layout.category]
    except OpalError as error:
        raise Refusal(f"This model does not know the category “{layout.category}”.") from error
    try:
        category.request(layout.names)
    except OpalError as error:
        raise Refusal(f"It has parts that this model's {category.name} cannot have.") from error
    return _respelled(layout, category)


def _respelled(layout: Layout, category: Category) -> Layout:
    """The layout under the model's spelling of its names, which is the one that the page's lists have."""
    spelling = {name_key(name): name for name in category.parts}
    names = {label: spelling.get(name_key(label), label) for label in layout.labels}

    def renamed(parts: Sequence[Part]) -> tuple[Part, ...]:
        return tuple(replace(part, name=names.get(part.name, part.name)) for part in parts)

    source = layout.source_map and replace(layout.source_map, parts=renamed(layout.source_map.parts))
    labels = tuple(dict.fromkeys(names.values()))
    return Layout(category.name, renamed(layout.parts), labels, layout.norms or category.norms, source)


def _open_map(content: bytes, legends: dict[str, bytes], taxonomy: Taxonomy, chosen: Category) -> Layout:
    """The map is of the chosen category, unless its own names fit another one alone."""
    layout = _read_map(content, legends, taxonomy, chosen)
    fitting = [category for category in taxonomy if _has_parts(category, set(layout.names))]
    if chosen in fitting:
        return layout
    if len(fitting) == 1:
        return _read_map(content, legends, taxonomy, fitting[0])
    if fitting:
        raise Refusal(f"Choose its category first: {' or '.join(category.name for category in fitting)}.")
    raise Refusal(f"No category of this model has all its parts: {', '.join(sorted(set(layout.names)))}.")


def _has_parts(category: Category, names: set[str]) -> bool:
    try:
        category.request(list(names))
    except OpalError:
        return False
    return True


def _read_map(content: bytes, legends: dict[str, bytes], taxonomy: Taxonomy, category: Category) -> Layout:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {"map.png": content, **legends}.items():
            Path(folder, name).write_bytes(data)
        try:
            labels = None if legends else category.parts
            return _respelled(Layout.from_label_map(Path(folder, "map.png"), labels, category.name, taxonomy), category)
        except OpalError as error:
            cause = str(error).replace(folder + os.sep, "").removeprefix("map.png: ")
    if legends:
        raise Refusal(f"It is not a label map that fits its {' and '.join(legends)}.") from OpalError(cause)
    advice = "Choose its category first, or open it together with its labels.txt."
    raise Refusal(f"It is not a label map with the values of “{category.name}”. {advice}") from OpalError(cause)
