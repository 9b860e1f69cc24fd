import numpy as np
import pytest

from opal_keras import OpalError
from opal_keras.models import Settings
from opal_keras.training import plan
from opal_keras.training.callbacks import best_epoch
from opal_keras.training.plan import OBJECTS_SEEN, Plan, balanced, for_hardware, training_splits
from tests import drawn

pytestmark = pytest.mark.keras


@pytest.fixture(autouse=True)
def on_cpu(monkeypatch):
    monkeypatch.setattr(plan, "has_accelerator", lambda: False)


def seen(objects, **options):
    chosen = Plan.of(objects, 64, **options)
    return objects * chosen.repeats * chosen.epochs


def test_the_length_is_fixed_in_objects_seen_and_shorter_for_little_data():
    assert seen(2000) == pytest.approx(OBJECTS_SEEN, rel=0.01) == seen(9000)
    assert seen(1) < seen(100) < seen(2000) / 3 and seen(10**6) == 10**7
    assert seen(5000, passes=110) == 550_000
    assert all(objects * Plan.of(objects, 64).repeats >= 4096 for objects in (1, 100, 2000, 9000))


def test_each_replica_gets_whole_groups():
    assert [Plan.of(100, 64, replicas).batch_size for replicas in (1, 2, 3, 16)] == [64, 64, 72, 128]


def test_a_gpu_changes_only_settings_left_at_their_defaults(monkeypatch):
    assert for_hardware(Settings()) == Settings()
    monkeypatch.setattr(plan, "has_accelerator", lambda: True)
    assert for_hardware(Settings()) == Settings(batch_size=256, canvas_every=1, masks_every=1)
    chosen = Settings(batch_size=24, canvas_every=3, masks_every=5)
    assert for_hardware(chosen) == chosen
    assert for_hardware(Settings(), batch_size=64).batch_size == 64


def test_no_category_is_kept_without_training_objects_and_the_test_split_stays_out():
    data = drawn.dataset()
    train, validation, test = data.split()
    assert [side.sources for side in training_splits(data)] == [train.sources, validation.sources]

    def some(*sides):
        chosen = {source for side in sides for source in side.sources}
        return data.subset([source in chosen for source in data.sources])

    objects, held = training_splits(some(validation.select("horse"), test))
    assert objects.taxonomy.names == ("horse",) and objects.sources == validation.select("horse").sources and not held
    with pytest.raises(OpalError, match="in the test split"):
        training_splits(some(test))


@pytest.mark.parametrize(("rates", "kept"), [([1, 1, 1, 1], 2), ([1, 0.5, 0.1, 0.02], 3)])
def test_epochs_with_a_settled_learning_rate_go_before_all_others(rates, kept):
    assert best_epoch([{"val_loss": x, "learning_rate": r} for x, r in zip([4, 1, 2, 3], rates, strict=True)]) == kept


def test_small_categories_come_more_often():
    data = drawn.dataset().subset([0, *range(24, 48)])
    assert np.bincount(balanced(data).table.category).tolist() == [3, 24]
