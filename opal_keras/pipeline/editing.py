"""Edits that keep some of an object's parts. What they draw anew is drawn again while the object has flaws."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from opal_keras import flaws
from opal_keras.errors import OpalError
from opal_keras.layout import Layout, Selector
from opal_keras.ops import Arrays, Tensors
from opal_keras.painting import count_pieces
from opal_keras.pipeline import graphs
from opal_keras.pipeline.entries import to_entries, to_part
from opal_keras.pipeline.intact import ATTEMPTS, MENDING_ATTEMPTS, fewest_flaws
from opal_keras.pipeline.keeping import locked_parts, with_parts
from opal_keras.pipeline.part_lists import cannot_add
from opal_keras.pipeline.requests import MAX_TEMPERATURE, check_number, part_request
from opal_keras.taxonomy import PartList

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

ADDING_TEMPERATURE = 0.7

_Judge = Callable[[Layout], int]


def redraw(model: "OpalNet", layout: Layout, seed: int) -> Layout:
    """See `OpalNet.redraw`."""
    entries = to_entries(model, layout, seed)
    if not (model.label_map_vae and model.taxonomy[layout.category].has_masks):
        return layout
    return _edit(model, layout, graphs.redraw, entries, as_it_is=layout.has_masks)


def add_parts(model: "OpalNet", layout: Layout, parts: PartList, seed: int, temperature: float) -> Layout:
    """See `OpalNet.add_parts`."""
    entries, category = to_entries(model, layout, seed), model.taxonomy[layout.category]
    request = part_request(model, category, parts or [])
    for index in np.flatnonzero(request):
        have, most = np.count_nonzero(entries["part"] == index), category.capacity[index]
        if cannot_add(request[index], have, most):
            room = f"ask for {have + 1} to {most}" if have < most else "the model has no room for more"
            raise OpalError(f"This {category.name} already has {have} of {category.parts[index]!r}; {room}.")
    return _complete(model, layout, entries, request, temperature)


def remove_parts(model: "OpalNet", layout: Layout, parts: Selector) -> Layout:
    """See `OpalNet.remove_parts`."""
    to_entries(model, layout)
    removed = layout.select(parts)
    if len(removed) == len(layout.parts):
        raise OpalError(f"An object needs at least one part. Received: all the parts of this {layout.category}.")
    return replace(layout, parts=tuple(part for i, part in enumerate(layout.parts) if i not in removed))


def complete(model: "OpalNet", layout: Layout, keep: Selector, seed: int, temperature: float) -> Layout:
    """See `OpalNet.complete`."""
    to_entries(model, layout)
    kept: Collection[int] = {*layout.select(keep), *locked_parts(layout)}
    if not kept:
        request = [f"{name}={layout.names.count(name)}" for name in dict.fromkeys(layout.names)]
        (drawn,) = model.generate(layout.category, request, 1, seed, temperature)
        return with_parts(replace(layout, norms=drawn.norms), drawn.parts)
    nothing = np.zeros(model.taxonomy.part_count, "int32")
    judge = _flaws_or_pieces if _is_whole(layout) else flaws.count
    return _complete(model, layout, to_entries(model, layout, seed, kept), nothing, temperature, judge)


def _is_whole(layout: Layout) -> bool:
    return count_pieces(layout.instance_map(flaws.SIZE)) == 1


def _flaws_or_pieces(layout: Layout) -> int:
    """What was in one piece should stay so, even in a category whose real objects often are not."""
    return flaws.count(layout) + (not _is_whole(layout))


def _complete(
    model: "OpalNet",
    layout: Layout,
    entries: Arrays,
    request: np.ndarray,
    temperature: float,
    judge: _Judge = flaws.count,
) -> Layout:
    check_number("temperature", temperature, 0, MAX_TEMPERATURE)
    inputs = {**entries, "request": request[None], "temperature": np.full(1, temperature, "float32")}
    return _edit(model, layout, graphs.complete, inputs, judge=judge)


def _edit(
    model: "OpalNet",
    layout: Layout,
    graph: Callable[..., Tensors],
    inputs: Arrays,
    as_it_is: bool = False,
    judge: _Judge = flaws.count,
) -> Layout:
    """With `as_it_is`, the layout itself is the first attempt."""
    category = model.taxonomy[layout.category]
    judged = replace(layout, norms=category.norms)

    def draw(_: np.ndarray, attempt: np.ndarray) -> Iterator[Layout]:
        if as_it_is and not attempt[0]:
            yield judged
            return
        drawn, parts = model.run(graph, {**inputs, "attempt": attempt}), []
        for slot in sorted(np.flatnonzero(drawn["present"][0]).tolist(), key=drawn["order"][0].__getitem__):
            part = to_part(category, drawn, 0, slot)
            if drawn["known"][0, slot]:  # its box stays to the last digit
                old = layout.parts[drawn["entry"][0, slot]]
                part = old if part.mask is None or np.array_equal(part.mask, old.mask) else replace(old, mask=part.mask)
            parts.append(part)
        yield with_parts(judged, parts)

    return fewest_flaws(draw, 1, most=MENDING_ATTEMPTS if as_it_is else ATTEMPTS, judge=judge)[0]
