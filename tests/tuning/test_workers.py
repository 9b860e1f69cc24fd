import threading
import time
from contextlib import suppress

import pytest

from opal_keras import OpalError
from tests.processes import free_port

keras_tuner = pytest.importorskip("keras_tuner")
pytestmark = pytest.mark.keras

from keras_tuner.src.distribute.oracle_client import OracleClient  # noqa: E402

from opal_keras.tuning import workers  # noqa: E402


@pytest.fixture
def oracle(tmp_path, monkeypatch):
    for name, value in {"ORACLE_IP": "127.0.0.1", "ORACLE_PORT": free_port(), "TUNER_ID": "tuner/0"}.items():
        monkeypatch.setenv(f"KERASTUNER_{name}", str(value))
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    space = keras_tuner.HyperParameters()
    space.Float("x", 0, 1)
    oracle = keras_tuner.oracles.RandomSearchOracle("loss", max_trials=2, hyperparameters=space)
    oracle._set_project_dir(str(tmp_path), "trials")
    oracle.verbose = 0
    return oracle


def client(oracle):
    client = OracleClient(oracle)
    client.stub = workers.ImpatientStub(client.stub)
    return client


def test_the_chief_names_a_worker_that_dies(oracle, tmp_path):
    def work():
        with workers.as_worker(tmp_path, print):
            client(oracle).create_trial("tuner/0")
            time.sleep(0.5)
            ended.append(time.monotonic())

    ended = []
    threading.Thread(target=work).start()
    with pytest.raises(OpalError, match="The worker tuner/0 has died"), workers.as_chief(oracle, tmp_path):
        pass
    assert ended and not list(tmp_path.glob(".opal*"))


def test_a_worker_stops_when_the_chief_dies(oracle, tmp_path, monkeypatch):
    def die_in_a_trial(_):
        if oracle.trials:
            raise SystemExit
        return False

    def serve():
        with suppress(SystemExit), workers.as_chief(oracle, tmp_path):
            pass

    monkeypatch.setattr(workers, "is_locked", lambda lock: not die_in_a_trial(lock))
    (chief := threading.Thread(target=serve)).start()
    with (
        pytest.raises(OpalError, match=r"The chief at 127\.0\.0\.1:\d+ has stopped"),
        workers.as_worker(tmp_path, print),
    ):
        trial = (proxy := client(oracle)).create_trial("tuner/0")
        chief.join()
        proxy.end_trial(trial)


def test_neither_waits_for_ever_for_the_other_to_start(oracle, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 0.2)
    with pytest.raises(OpalError, match="No worker came"), workers.as_chief(oracle, tmp_path):
        pass
    with pytest.raises(OpalError, match="No chief answered"), workers.as_worker(tmp_path, print):
        pass
