"""From a request to layouts, for any model that can draw a batch."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from keras import ops

from opal_keras.data.batches import GROUP
from opal_keras.errors import OpalError
from opal_keras.layers import geometry, noise
from opal_keras.layers.basic import Tensor
from opal_keras.layout import Layout, Part
from opal_keras.models.engine import Arrays, Tensors, has_accelerator
from opal_keras.models.part_lists import PartLists
from opal_keras.models.settings import Config
from opal_keras.models.trainable import Trainable
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Category, PartList, Taxonomy

MAX_COUNT, MAX_TEMPERATURE = 2**31 - 1, 3.0
_ROWS_ON_CPU, _ROWS_ON_ACCELERATOR = 352, 7168  # in a call: enough to hide the cost of launching its operations
_LEAST_ROWS = 7
_CALLS_AHEAD, _CALLS_CHOSEN = 4, 8
_LEAST_PEAK, _FIRM_PEAK = 0.7, 4.0


def check_number(name: str, value: Any, low: float, high: float, whole: bool = False) -> None:
    """Refuse an argument that is out of range."""
    kinds = (int, np.integer) if whole else (int, float, np.number)
    if not isinstance(value, kinds) or not low <= value <= high:
        raise OpalError(f"{name} must be a {'whole ' * whole}number from {low} to {high}. Received: {value!r}.")


def finish_boxes(boxes: Tensor, present: Tensor) -> Tensor:
    """Fit drawn boxes to the frame, none too small to see."""
    return geometry.widen(geometry.normalise(boxes, present)) * present[..., None]


def finish_masks(logits: Tensor) -> Tensor:
    """`[rows, 64, 64]` logits -> `uint8` coverage. A nearly empty mask is raised, and a faint one made firm."""
    peak = ops.max(logits, axis=(1, 2), keepdims=True)
    firm = (logits + ops.relu(_LEAST_PEAK - peak)) * (_FIRM_PEAK / ops.clip(peak, _LEAST_PEAK, _FIRM_PEAK))
    return ops.cast(ops.sigmoid(firm) * 255 + 0.5, "uint8")


class Generator(Trainable):
    """A model with `generate`. A subclass defines `draw`."""

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        self.part_lists = PartLists(taxonomy)
        self.draws_masks = any(category.has_masks for category in taxonomy)
        parts = sum(sum(counts) * objects for category in taxonomy for counts, objects in category.part_lists)
        usual = parts / max(sum(category.objects for category in taxonomy), 1)
        self._rows = math.ceil(max(usual, taxonomy.slot_count / GROUP))
        # Requests of every size run in calls of one shape, so that nothing compiles twice. An object's boxes and canvas
        # cost as much as several rows, so one with fewer counts as that many.
        budget = _ROWS_ON_ACCELERATOR if has_accelerator() else _ROWS_ON_CPU
        self._groups = max(budget // (GROUP * max(self._rows, _LEAST_ROWS)), 1)

    def draw(self, objects: Tensors, rows: Tensor, group: int = GROUP) -> Tensors:
        """Draw new objects for `category` `[B]`, `present` `[B, S]`, `temperature` `[B]` and `keys` `[B, 3]`.

        Returns:
            `"boxes"` `[B, S, 4]` from `finish_boxes`, and if the model draws masks, `"masks"` `[B * rows, 64, 64]`
            from `finish_masks`, in the rows of `Packing(present, rows, group)`.
        """
        raise NotImplementedError

    def generate(
        self, category: str, parts: PartList = None, count: int = 1, seed: int = 0, temperature: float = 1.0
    ) -> list[Layout]:
        """Draw new objects. Object i depends only on the request, the seed and i.

        Args:
            category: One of `taxonomy.names`.
            parts: Such as `["head", "body", "leg=4"]`. A bare name comes as often as the model sees fit, and parts that
                are not named stay out. `None` lets the model choose.
            count: How many objects.
            seed: Any 64-bit integer.
            temperature: Below 1 gives more typical objects, above 1 more varied ones.
        """
        return list(self.stream(category, parts, count, seed, temperature))

    def stream(
        self, category: str, parts: PartList = None, count: int = 1, seed: int = 0, temperature: float = 1.0
    ) -> Iterator[Layout]:
        """`generate`, one object at a time in constant memory. A bad request fails at once."""
        index = self.taxonomy.index(category)
        request = self.padded_request(self.taxonomy[index], parts)
        check_number("count", count, 0, MAX_COUNT, whole=True)
        check_number("temperature", temperature, 0, MAX_TEMPERATURE)
        noise.make_keys(seed, np.arange(0))
        calls = self.run_calls(index, request, count, seed, temperature)
        return (layout for drawn in calls for layout in self._layouts(self.taxonomy[index], drawn))

    def padded_request(self, category: Category, parts: PartList) -> np.ndarray:
        """`Category.request`, as wide as the taxonomy's longest."""
        return np.pad(category.request(parts), (0, self.taxonomy.part_count - len(category.parts)))

    def run_calls(self, index: int, request: np.ndarray, count: int, seed: int, temperature: float) -> Iterator[Arrays]:
        """What `stream` makes its layouts of: for each call of `draw`, its results and `present`."""

        def draw(inputs: Arrays) -> Arrays:
            return {"present": inputs["present"], **self.run("_draw_call", inputs)}

        # Later calls run while this one's layouts are made and used, and one call alone leaves cores idle.
        calls = self._calls(index, request, count, seed, temperature)
        with ThreadPoolExecutor(_CALLS_AHEAD) as pool:
            running = deque(pool.submit(draw, inputs) for inputs in itertools.islice(calls, _CALLS_AHEAD))
            while running:
                drawn = running.popleft().result()
                running.extend(pool.submit(draw, inputs) for inputs in itertools.islice(calls, 1))
                yield drawn

    def _calls(self, index: int, request: np.ndarray, count: int, seed: int, temperature: float) -> Iterator[Arrays]:
        """Fill each group in turn with as many objects as its rows hold."""
        size, done = self._groups * GROUP, 0
        category, heat = np.full(size, index, "int32"), np.full(size, temperature, "float32")
        asked = {"category": category[:1], "request": request[None], "temperature": heat[:1, None]}
        keys = chosen = np.zeros(0)
        while done < count:
            if len(chosen) < size:  # choosing waits its turn among the running calls, so it serves several
                keys = noise.make_keys(seed, done + np.arange(size * _CALLS_CHOSEN))
                chosen = self.run("_choose_call", asked | {"keys": keys})["present"]
            ends = np.concatenate([[0], np.cumsum(chosen[:size].sum(1))])[: count - done + 1]
            present, placed_keys, first = np.zeros_like(chosen[:size]), np.zeros_like(keys[:size]), 0
            for place in range(0, size, GROUP):
                taken = min(int(np.searchsorted(ends, ends[first] + GROUP * self._rows, "right")) - 1 - first, GROUP)
                present[place : place + taken] = chosen[first : first + taken]
                placed_keys[place : place + taken] = keys[first : first + taken]
                first += taken
            done, keys, chosen = done + first, keys[first:], chosen[first:]
            yield {"category": category, "present": present, "keys": placed_keys, "temperature": heat}

    def _choose_call(self, inputs: Tensors) -> Tensors:
        return {"present": self.part_lists.choose(**inputs)}

    def _draw_call(self, objects: Tensors) -> Tensors:
        return self.draw(objects, self._rows)

    def _layouts(self, category: Category, drawn: Arrays) -> Iterator[Layout]:
        present, boxes = drawn["present"], drawn["boxes"]
        if not np.isfinite(boxes).all():
            raise OpalError("The model's weights are not finite, so its training diverged. Lower the learning rate.")
        names, blocks = [category.parts[part] for part in category.slots], None
        if category.has_masks and "masks" in drawn:
            blocks = drawn["masks"].reshape(self._groups, -1, MASK_SIZE, MASK_SIZE)
        for group in range(self._groups):
            masks = iter(() if blocks is None else blocks[group])
            for place in range(group * GROUP, (group + 1) * GROUP):
                slots, corners = present[place].nonzero()[0].tolist(), boxes[place].tolist()
                if slots:
                    parts = tuple(Part(names[slot], corners[slot], next(masks, None)) for slot in slots)
                    yield Layout(category.name, parts, category.parts)
