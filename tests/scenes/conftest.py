from dataclasses import replace

import numpy as np
import pytest

from opal_keras import Taxonomy
from tests import drawn


class Album:
    """Stands in for a model: it picks drawn objects, by the rule that object i depends on the seed and i alone."""

    def __init__(self):
        data = drawn.dataset()
        self.taxonomy = Taxonomy(tuple(replace(c, size={"horse": 2, "person": 1}[c.name]) for c in data.taxonomy))
        self.layouts, self.calls = {name: list(data.select(name)) for name in data.taxonomy.names}, []

    def generate(self, category, count, seed):
        self.calls.append(count)
        own = self.layouts[category]
        return [replace(own[int(draw * len(own))]) for draw in np.random.default_rng(seed).random(count)]


@pytest.fixture
def album():
    return Album()
