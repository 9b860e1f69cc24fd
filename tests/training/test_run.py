import json
import resource
import signal
import threading

import keras
import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import opal_keras as opal
from opal_keras import training
from opal_keras.staging import swap
from opal_keras.training import callbacks, progress
from opal_keras.training.checkpoint import Checkpoint
from tests.processes import RECIPES, python

pytestmark = pytest.mark.keras
EPOCHS = 6


@pytest.fixture(scope="module")
def splits(boxes_file):
    return opal.load_dataset(boxes_file).split()


@pytest.fixture(scope="module")
def train(splits, quick):
    def train(out, validation=splits[1], **options):
        model = training.new_model(splits[0].taxonomy, quick)
        return training.train(model, splits[0], validation, out=out, **{"epochs": EPOCHS, **options})

    return train


@pytest.fixture(scope="module")
def undisturbed(train, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "mine.keras"
    return out, train(out)


def same_weights(*paths):
    return all(map(np.array_equal, *(opal.load_model(path).get_weights() for path in paths)))


def after_epoch(monkeypatch, number, action):
    """Call `action(model)` once that epoch is recorded."""
    record = callbacks.Recorder.on_epoch_end

    def record_and_act(self, epoch, logs):
        record(self, epoch, logs)
        if epoch + 1 == number:
            action(self.model)

    monkeypatch.setattr(callbacks.Recorder, "on_epoch_end", record_and_act)


def test_a_run_leaves_a_model_pictures_and_logs(undisturbed, splits):
    out, history = undisturbed
    assert len(history) == EPOCHS and history[-1]["val_loss"] < 0.8 * history[0]["val_loss"]
    assert {path.name for path in out.parent.iterdir()} == {
        "mine.keras",
        "mine.samples.png",
        "mine.loss.png",
        "mine.run",
    }
    assert opal.load_model(out).trained_on == set(map(opal.data.source_id, splits[0].sources))
    (events,) = out.with_suffix(".run").iterdir()
    board = EventAccumulator(str(events)).Reload()
    assert [x.value for x in board.Scalars("validation/loss")] == pytest.approx([x["val_loss"] for x in history])
    rates = [x.value for x in board.Scalars("training/learning_rate")]
    assert rates[0] == pytest.approx(5e-3) and rates[-1] < rates[0] / 3
    assert board.Images("samples")[-1].width == Image.open(out.with_suffix(".samples.png")).width


def test_a_run_that_is_killed_and_interrupted_ends_with_the_same_model(
    undisturbed, train, boxes_file, quick, tmp_path, monkeypatch, capsys
):
    out, options = tmp_path / "mine.keras", ("--epochs", EPOCHS, "--config", json.dumps(quick))
    with python(RECIPES / "resumable_training.py", boxes_file, out, *options) as process:
        assert any(line.startswith("Epoch") for line in process.stdout)
        process.send_signal(signal.SIGKILL)
    after_epoch(monkeypatch, EPOCHS - 1, lambda _: signal.raise_signal(signal.SIGINT))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores Ctrl-C
    with pytest.raises(KeyboardInterrupt):
        train(out)
    signal.signal(signal.SIGINT, usual)
    said = capsys.readouterr().err
    assert "Carrying on after epoch" in said and "same command again" in said and not out.exists()
    assert opal.load_model(tmp_path / "mine.run/best.keras").trained_on
    with pytest.raises(opal.OpalError, match=r"differs in: epochs, seed\..*--overwrite"):
        train(out, epochs=2, seed=1)
    assert train(out) == undisturbed[1] and same_weights(out, undisturbed[0])


def test_a_full_disk_damages_nothing(undisturbed, train, tmp_path, monkeypatch):
    out, limits = tmp_path / "mine.keras", resource.getrlimit(resource.RLIMIT_FSIZE)
    out.write_bytes(earlier := undisturbed[0].read_bytes())
    after_epoch(monkeypatch, 2, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1])))
    try:
        with pytest.raises(opal.OpalError, match=r"Cannot write.*intact"):
            train(out, overwrite=True, verbose=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert out.read_bytes() == earlier
    assert len(Checkpoint.from_bytes((tmp_path / "mine.run/checkpoint.npz").read_bytes()).history) == 2
    assert train(out, overwrite=True) == undisturbed[1] and same_weights(out, undisturbed[0])


def test_a_nan_stops_the_run_and_spares_the_best_epoch(train, tmp_path, monkeypatch):
    after_epoch(monkeypatch, 1, lambda model: model.set_weights([w * np.nan for w in model.get_weights()]))
    with pytest.raises(opal.OpalError, match=r"diverged in epoch 2: \w+ is nan.*learning_rate below 0.005"):
        train(tmp_path / "mine.keras")
    assert not (tmp_path / "mine.keras").exists()
    assert all(np.isfinite(w).all() for w in opal.load_model(tmp_path / "mine.run/best.keras").get_weights())


@pytest.mark.skipif(keras.backend.backend() != "jax", reason="on TensorFlow, tf.data makes batches ahead")
def test_training_does_not_wait_for_the_report_of_a_batch(train, tmp_path, monkeypatch):
    threads, report = set(), progress.Report.on_train_batch_end

    def note(*arguments, **logs):
        threads.add(threading.current_thread())
        report(*arguments, **logs)

    monkeypatch.setattr(progress.Report, "on_train_batch_end", note)
    train(tmp_path / "mine.keras", epochs=1)
    assert threads and threading.current_thread() not in threads


def test_the_best_epoch_is_kept(train, tmp_path, monkeypatch):
    good = []

    def spoil(model):
        good.extend(weight.copy() for weight in model.get_weights())
        model.set_weights([5 * weight for weight in good])

    after_epoch(monkeypatch, 2, spoil)
    history = train(tmp_path / "mine.keras", epochs=3)
    assert history[2]["val_loss"] > history[1]["val_loss"]
    assert all(map(np.array_equal, opal.load_model(tmp_path / "mine.keras").get_weights(), good))


def test_minutes_end_a_run_and_no_validation_keeps_the_last_epoch(train, tmp_path, capsys):
    history = train(tmp_path / "mine.keras", validation=None, epochs=None, minutes=0.01)
    assert "val_loss" not in history[0] and f"kept epoch {len(history)} of {len(history)}" in capsys.readouterr().err


def test_a_run_killed_while_saving_may_replace_its_own_files(train, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("opal_keras.ownership.swap", lambda *arguments: (swap(*arguments), exit()))
        train(tmp_path / "mine.keras", epochs=1)
    assert (tmp_path / "mine.keras").exists() and len(train(tmp_path / "mine.keras", epochs=1)) == 1
    with pytest.raises(opal.OpalError, match="already exists"):
        train(tmp_path / "mine.keras", epochs=1)
