"""What a user asks for, joined with a model's default request, as arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np

from opal_keras.errors import OpalError, unknown_name
from opal_keras.taxonomy import ANY, SOME, Category, PartList, Where

if TYPE_CHECKING:
    from opal_keras.models.generator import Generator

MAX_COUNT, MAX_TEMPERATURE = 2**31 - 1, 3.0


def check_number(name: str, value: Any, low: float, high: float, whole: bool = False) -> None:
    """Refuse an argument that is out of range."""
    kinds = (int, np.integer) if whole else (int, float, np.number)
    if not isinstance(value, kinds) or not low <= value <= high:
        raise OpalError(f"{name} must be a {'whole ' * whole}number from {low} to {high}. Received: {value!r}.")


def part_request(model: "Generator", category: Category, parts: PartList) -> np.ndarray:
    """`Category.request`, as wide as the taxonomy's longest. An open one has the model's `default_parts`."""
    request = category.request(parts)
    request[(request == ANY) & np.isin(category.parts, model.default_parts)] = SOME
    return np.pad(request, (0, model.taxonomy.part_count - len(request)))


def attribute_request(model: "Generator", category: Category, where: Where = None) -> np.ndarray:
    """`[A]` indices of values, -1 where open. A default applies only where the category's objects state it."""
    taxonomy = model.taxonomy
    asked, default = taxonomy.where(where), taxonomy.where(model.default_where)
    if (asked >= 0).any() and not model.learns_attributes:
        raise OpalError(f"This model's networks learn no attributes, so it cannot honour `where`. Received: {where!r}.")
    for column, (attribute, stated) in enumerate(
        zip(taxonomy.attributes, taxonomy.stated_values(category), strict=True)
    ):
        if asked[column] in (-1, default[column]):
            asked[column] = default[column] if default[column] in stated else -1
        elif not stated:
            raise OpalError(
                f"The objects of {category.name} do not state {attribute.name!r}, so it cannot be asked for."
            )
        elif asked[column] not in stated:
            choices = (attribute.values[index] for index in stated)
            raise unknown_name(f"{category.name} {attribute.name}", attribute.values[asked[column]], choices)
    return asked
