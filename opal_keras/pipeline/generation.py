"""From a request to layouts or arrays, for any model that can draw a batch."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from opal_keras import flaws
from opal_keras.layout import Layout
from opal_keras.ops import Arrays, noise
from opal_keras.pipeline import graphs
from opal_keras.pipeline.entries import check_finite, to_layout
from opal_keras.pipeline.intact import Drawn, fewest_flaws

if TYPE_CHECKING:
    from opal_keras.models.generator import Generator

MAP_ARRAYS = ("label_maps", "instance_maps", "values", "boxes")
MAX_ARRAY_SIZE = 256  # the device paints every slot of every object at this size at once
_CALLS_IN_A_BLOCK, _BLOCKS_AHEAD = 6, 3


class Request(NamedTuple):
    """So many `objects` for `asked`, one row of what `PartLists.choose` takes."""

    model: "Generator"
    asked: Arrays
    objects: int
    seed: int
    intact: bool


def stream(request: Request) -> Iterator[Layout]:
    """See `Generator.stream`."""
    model = request.model
    finish = partial(to_layout, model.taxonomy[request.asked["category"][0]])
    for layouts in _blocks(request, partial(model.run, graphs.draw), finish, flaws.count):
        yield from layouts


def stream_arrays(request: Request, size: int) -> Iterator[Arrays]:
    """See `Generator.stream_arrays`."""
    model, category = request.model, request.model.taxonomy[request.asked["category"][0]]
    run = partial(model.run, graphs.paint, size=size, with_masks=request.intact)
    for rows in _blocks(request, run, lambda *row: row, lambda row: flaws.count(to_layout(category, *row))):
        arrays = {name: np.stack([drawn[name][row] for drawn, row in rows]) for name in MAP_ARRAYS}
        check_finite(arrays["boxes"].sum())
        yield arrays


def _blocks(
    request: Request, run: Callable[..., Arrays], finish: Callable[[Arrays, int], Drawn], judge: Callable[[Drawn], int]
) -> Iterator[list[Drawn]]:
    """The objects, several calls of `run` at a time. `finish` takes one out of a call's results."""
    model, asked, count, seed, intact = request
    at_once = model.call_shape()[0]
    size = _CALLS_IN_A_BLOCK * at_once

    def block(first: int) -> list[Drawn]:
        keys, wanted = noise.make_keys(seed, np.arange(first, first + size)), min(count - first, size)
        same = {name: asked[name].repeat(size) for name in ("category", "temperature")}
        objects = {**same, "keys": keys, **model.run(graphs.choose, {**asked, "keys": keys})}

        def draw(chosen: np.ndarray, attempts: np.ndarray) -> Iterator[Drawn]:
            inputs = {name: rows[chosen] for name, rows in objects.items()} | {"attempt": attempts}
            return itertools.starmap(finish, _calls(model, run, inputs))

        if intact:
            return fewest_flaws(draw, wanted, at_once, judge=judge)
        return list(draw(np.arange(wanted), np.zeros(wanted, "int32")))

    # Later blocks are drawn while this one's objects are used, and one call alone leaves cores idle.
    with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
        waiting = (pool.submit(block, first) for first in range(0, count, size))
        running = deque(itertools.islice(waiting, _BLOCKS_AHEAD))
        while running:
            done = running.popleft().result()
            running.extend(itertools.islice(waiting, 1))
            yield done


def _calls(model: "Generator", run: Callable[..., Arrays], objects: Arrays) -> Iterator[tuple[Arrays, int]]:
    """For each object, a call's results and its row there. All calls have one shape, so nothing compiles twice."""
    size, rows = model.call_shape()
    ends, first = np.append(0, np.cumsum(objects["present"].sum(1))), 0
    while first < len(ends) - 1:
        # Each group in turn takes as many objects as its rows hold.
        taken = np.full(size, -1)
        for place in range(0, size, rows.group):
            fit = min(
                int(np.searchsorted(ends, ends[first] + rows.group * rows.count, "right")) - 1 - first, rows.group
            )
            taken[place : place + fit], first = range(first, first + fit), first + fit
        inputs = {name: values[taken] for name, values in objects.items()}
        inputs["present"][taken < 0] = 0
        drawn = {"present": inputs["present"], **run(inputs, rows=rows)}
        yield from ((drawn, row) for row in np.flatnonzero(taken >= 0).tolist())
