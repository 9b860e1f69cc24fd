"""Scenes from a model, made as they are asked for."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.scenes.placing import place
from opal_keras.scenes.request import Request
from opal_keras.scenes.scene import Scene

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

MAX_COUNT = 10**9
# A model is fast only in bulk, so objects are drawn for a block of scenes at once. These numbers decide which scenes
# a seed gives.
_OBJECTS_OF_A_CATEGORY, _OBJECTS_OF_A_BLOCK = 128, 1024
_CAST, _OBJECTS, _PLACES = range(3)  # the uses of a seed


class Scenes:
    """`count` scenes to iterate over or index, in constant memory. Scene i depends only on the request, the seed and i.

    Reading in order is fastest: a jump draws the objects of a whole block of scenes.

    Args:
        model: Any model with `generate`.
        categories: As in `Request`, which also has the `options`: `objects`, `size`, `occlusion`, `sizes` and `labels`.
        count: How many scenes.
        seed: Any 64-bit integer.
    """

    def __init__(
        self,
        model: "OpalNet",
        categories: str | Iterable[str] | None = None,
        *,
        count: int = MAX_COUNT,
        seed: int = 0,
        **options: Any,
    ) -> None:
        if not isinstance(count, int | np.integer) or not 0 <= count <= MAX_COUNT:
            raise OpalError(f"count must be a whole number from 0 to {MAX_COUNT}. Received: {count!r}.")
        if not isinstance(seed, int | np.integer) or not -(2**63) <= seed < 2**63:
            raise OpalError(f"A seed must be a whole number that fits in 64 bits. Received: {seed!r}.")
        self.request = request = Request(model.taxonomy, categories, **options)
        self._model, self._count, self._seed = model, int(count), int(seed)
        objects = min(_OBJECTS_OF_A_CATEGORY * len(request.categories), _OBJECTS_OF_A_BLOCK)
        self._block_size = max(2 * objects // (request.fewest + request.most), 1)
        self._block = functools.lru_cache(2)(self._draw_block)

    @property
    def names(self) -> list[str]:
        """The name of each value of the part maps, as in `labels.txt`."""
        return self.request.labelling.text.decode().splitlines()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Scene]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Scene:
        request, number = self.request, range(len(self))[index]
        block, place_in_block = divmod(number, self._block_size)
        layouts = self._block(block)[place_in_block]
        sizes = [request.sizes[layout.category] for layout in layouts]
        objects = place(layouts, sizes, request.size, request.occlusion, self._random(_PLACES, number))
        return Scene(request.size, objects, request.categories, request.labels)

    def _random(self, use: int, number: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seed % 2**64, spawn_key=(use, number)))

    def _draw_block(self, block: int) -> list[list[Layout]]:
        """Each scene's objects. A short last block agrees with a whole one, as no object depends on `count`."""
        names, casts = list(self.request.categories), []
        for number in range(len(self))[block * self._block_size :][: self._block_size]:
            random = self._random(_CAST, number)
            count = random.integers(self.request.fewest, self.request.most + 1)
            casts.append(random.integers(len(names), size=count).tolist())
        seeds = self._random(_OBJECTS, block).integers(2**63, size=len(names)).tolist()
        needed = Counter(index for cast in casts for index in cast)
        drawn = {i: iter(self._model.generate(names[i], count=count, seed=seeds[i])) for i, count in needed.items()}
        return [[next(drawn[index]) for index in cast] for cast in casts]
