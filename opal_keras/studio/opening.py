"""From the files that the user dropped on the page to an object that the model can edit."""

from dataclasses import replace

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.studio.refusal import Refusal
from opal_keras.taxonomy import Taxonomy


def open_layout(content: bytes, taxonomy: Taxonomy) -> Layout:
    """Read a saved layout."""
    try:
        layout = Layout.from_json(content)
    except OpalError as error:
        raise Refusal("It is not a saved layout, or it is damaged.") from error
    return _editable(layout, taxonomy)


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
