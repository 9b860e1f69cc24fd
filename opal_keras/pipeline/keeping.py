"""What a user's layout keeps when a model draws for it: its map, the spelling of its labels, and its locked parts."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from opal_keras.layout import Layout, Part
from opal_keras.taxonomy import name_key


def with_parts(layout: Layout, drawn: Iterable[Part]) -> Layout:
    """The layout with these parts in place of its own. A label that it lacks comes after those that it has."""
    spelled = {name_key(label): label for label in layout.labels}
    parts = tuple(
        part if part.name in layout.labels else replace(part, name=spelled.get(name_key(part.name), part.name))
        for part in drawn
    )
    return replace(layout, parts=parts, labels=tuple(dict.fromkeys([*layout.labels, *(part.name for part in parts)])))


def locked_parts(layout: Layout) -> list[int]:
    """Their positions in `layout.parts`."""
    return [i for i, part in enumerate(layout.parts) if part.locked]


def graft(layout: Layout, varied: Layout) -> Layout:
    """Bring a variation to where the largest locked part is, and put the locked parts in the place of its own."""
    locked = sorted(locked_parts(layout), key=lambda i: -np.prod(layout.boxes[i, 2:] - layout.boxes[i, :2]))
    places = [varied.instances(layout.names[i])[layout.instances(layout.names[i]).index(i)] for i in locked]
    dx, dy = (layout.boxes[locked[0]] - varied.boxes[places[0]]).reshape(2, 2).mean(0)
    varied = varied.move(range(len(varied.parts)), dx, dy, follow=False)
    for i, place in zip(locked, places, strict=True):
        parts = list(varied.reshape(place, layout.parts[i].box).parts)
        parts[place] = layout.parts[i]
        varied = replace(varied, parts=tuple(parts))
    return varied
