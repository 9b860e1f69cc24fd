import gc
import runpy
import weakref
from dataclasses import replace

import pytest

import opal_keras as opal
from tests import drawn
from tests.processes import RECIPES

keras_tuner = pytest.importorskip("keras_tuner")
from opal_keras import tuning  # noqa: E402
from opal_keras.tuning.objective import Judge, sample_gap  # noqa: E402

pytestmark = pytest.mark.keras
QUICK = {"base": "tiny", "box_prior_depth": 0, "denoiser_channels": 0}


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr("opal_keras.training.plan._STEPS_ON_CPU", 1)


@pytest.fixture(scope="module")
def data():
    horses = drawn.dataset(count=48, categories=("horse",))
    return horses[:24], horses[24:]


def test_the_gap_counts_each_shortfall_and_no_surplus():
    real = {"detection": 0.45, "coverage": 1, "one_piece": 0.95, "real_one_piece": 0.9, "novelty": 1.2}
    assert sample_gap(real) == 0
    for name, value, gap in (
        ("detection", 0.8, 0.3),
        ("coverage", 0.6, 0.4),
        ("one_piece", 0.7, 0.2),
        ("novelty", 0, 1),
    ):
        assert sample_gap(real | {name: value}) == pytest.approx(gap)
    assert sample_gap({"layout_mmd": 0.1, "maximum_iou": 0.7}) == pytest.approx(0.4)


def test_many_small_categories_are_judged_together_or_refused_before_any_trial(data):
    pairs = opal.Dataset.from_layouts(replace(x, category=f"kind_{i // 2}") for i, x in enumerate(data[1]))
    measures = Judge(pairs, pairs, draws=1).measure(opal.OpalNet(pairs.taxonomy, QUICK))
    assert "coverage" not in measures and measures["sample_gap"] >= measures["detection"] - 0.5 > 0.3
    with pytest.raises(opal.OpalError, match="categories that have 3 or more"):
        tuning.BoxVAEHyperModel(pairs.taxonomy).judge(pairs, pairs)


def test_the_space_lies_around_the_base_and_leaves_out_what_is_off(data):
    hypermodel, hp = tuning.OpalNetHyperModel(data[0].taxonomy, "paper"), keras_tuner.HyperParameters()
    assert hypermodel.settings(hp) == opal.models.Settings.of("paper")
    assert not {"weight_decay", "box_prior_width", "refiner_channels", "adversarial_weight"} & hp.values.keys()
    for seed in range(20):
        hp.values = {choice.name: choice.random_sample(seed) for choice in hp.space}
        assert 1 / 3.01 < hypermodel.settings(hp).learning_rate / hypermodel.base.learning_rate < 3.01
    with pytest.raises(opal.OpalError, match="Did you mean 'box_kl'"):
        tuning.BoxVAEHyperModel(data[0].taxonomy, search=["boxkl"])


@pytest.mark.slow
def test_hyperband_carries_trials_on_and_frees_their_models(data, tmp_path):
    models, steps, graphs = [], [], []

    class Watched(tuning.BoxVAEHyperModel):
        def fit(self, hp, model, *args, **kwargs):
            models.append(weakref.ref(model))
            graphs.append(sum(type(x).__name__ == "FuncGraph" for x in gc.get_objects()))
            measures = super().fit(hp, model, *args, **kwargs)
            steps.append(int(model.optimizer.iterations.numpy()))
            return measures

    hypermodel = Watched(data[0].taxonomy, QUICK, search=["box_kl"], draws=1)
    tuner = keras_tuner.Hyperband(hypermodel, tuning.OBJECTIVE, max_epochs=2, factor=2, directory=tmp_path, seed=1)
    tuner.oracle.max_trials = 3  # the first bracket: two short trials, and the better one's second epoch
    tuner.search(data[0], validation_data=data[1], verbose=0)
    assert steps == [2, 2, 4] and all(trial.status == "COMPLETED" for trial in tuner.oracle.trials.values())
    assert isinstance(tuner.get_best_models()[0], opal.BoxVAE)
    gc.collect()
    assert [model() for model in models] == [None] * 3 and graphs[2] <= graphs[0]


@pytest.mark.slow
def test_a_diverged_trial_fails_alone_in_a_random_search_of_masks(data, tmp_path):
    class FirstDiverges(tuning.LabelMapVAEHyperModel):
        diverged = False

        def fit(self, hp, model, *args, **kwargs):
            if not self.diverged:
                model.set_weights([weight + 1e30 for weight in model.get_weights()])
                self.diverged = True
            return super().fit(hp, model, *args, **kwargs)

    hypermodel = FirstDiverges(data[0].taxonomy, QUICK, draws=1)
    tuner = keras_tuner.RandomSearch(hypermodel, tuning.OBJECTIVE, max_trials=2, directory=tmp_path, seed=1)
    tuner.search(data[0], validation_data=data[1], epochs=1, verbose=0)
    first, second = tuner.oracle.trials.values()
    assert first.status == "FAILED" and "diverged in epoch 1" in first.message
    assert second.status == "COMPLETED" and second.score > second.metrics.get_last_value("detection") - 0.5 > 0.3


@pytest.mark.slow
def test_the_recipe_runs_a_bayesian_search(tmp_path, monkeypatch, capsys):
    maps = drawn.write_label_maps(tmp_path / "maps", count=160, categories=("horse",))
    options = "--trials", "1", "--epochs", "1", "--config", '{"base": "tiny", "box_prior_depth": 0}'
    monkeypatch.setattr("sys.argv", ["", str(maps), str(tmp_path / "search"), *options])
    runpy.run_path(str(RECIPES / "tune_boxes.py"))
    assert "Score: " in capsys.readouterr().out
