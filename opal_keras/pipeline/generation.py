"""From a request to layouts, for any model that can draw a batch."""

import itertools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from opal_keras.layout import Layout
from opal_keras.ops import Arrays, noise
from opal_keras.pipeline import graphs
from opal_keras.pipeline.entries import to_layout
from opal_keras.pipeline.intact import fewest_flaws

if TYPE_CHECKING:
    from opal_keras.models.generator import Generator

_CALLS_IN_A_BLOCK, _BLOCKS_AHEAD = 6, 3


def stream(model: "Generator", asked: Arrays, count: int, seed: int, intact: bool) -> Iterator[Layout]:
    """Objects for one row of what `PartLists.choose` takes."""
    size = _CALLS_IN_A_BLOCK * model.call_shape()[0]
    blocks = (
        partial(_block, model, asked, range(first, first + size), count, seed, intact)
        for first in range(0, count, size)
    )
    # Later blocks are drawn while this one's layouts are used, and one call alone leaves cores idle.
    with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
        running = deque(map(pool.submit, itertools.islice(blocks, _BLOCKS_AHEAD)))
        while running:
            layouts = running.popleft().result()
            running.extend(map(pool.submit, itertools.islice(blocks, 1)))
            yield from layouts


def _block(model: "Generator", asked: Arrays, numbers: range, count: int, seed: int, intact: bool) -> list[Layout]:
    keys, count = noise.make_keys(seed, np.array(numbers)), min(count - numbers.start, len(numbers))
    same = {name: asked[name].repeat(len(keys)) for name in ("category", "temperature")}
    objects = {**same, "keys": keys, **model.run(graphs.choose, {**asked, "keys": keys})}

    def draw(chosen: np.ndarray, attempts: np.ndarray) -> Iterator[Layout]:
        return _draw(model, {name: rows[chosen] for name, rows in objects.items()} | {"attempt": attempts})

    return (
        fewest_flaws(draw, count, model.call_shape()[0])
        if intact
        else list(draw(np.arange(count), np.zeros(count, "int32")))
    )


def _draw(model: "Generator", objects: Arrays) -> Iterator[Layout]:
    """Requests of every size run in calls of one shape, so that nothing compiles twice."""
    (size, rows), category = model.call_shape(), model.taxonomy[objects["category"][0]]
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
        drawn = {"present": inputs["present"], **model.run(graphs.draw, inputs, rows=rows)}
        yield from (to_layout(category, drawn, row) for row in np.flatnonzero(taken >= 0).tolist())
