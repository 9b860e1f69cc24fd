import pytest

import opal_keras as opal
from tests import drawn
from tests.recipes.test_preset_recipes import run, table

pytestmark = pytest.mark.keras


@pytest.mark.slow
def test_the_generator_sees_only_the_few_and_the_networks_learn(tmp_path, monkeypatch):
    seen = []

    class Copier(opal.OpalNet):
        def fit(self, batches, **options):
            seen.append((len(batches.dataset), self.taxonomy[0].objects))

        def vary(self, layout, strength, count, seed):
            return [layout] * count

    monkeypatch.setitem(vars(opal), "OpalNet", Copier)
    folder = drawn.write_label_maps(tmp_path, 40, categories=["person"])
    options = "--objects 5 --config tiny --variations 2 --steps 30 --seeds 1"
    _, _, *rows = table(run("synthetic_data", folder, *options.split())).values()
    assert seen == [(5, 5)] and len(rows) == 4
    assert all(float(right.partition("%")[0]) > 50 for right, _ in rows)
