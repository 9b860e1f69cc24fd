"""A chief and its workers. keras-tuner's own wait for one another without end; these stop with a message."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc
import keras_tuner
from keras_tuner.src import protos
from keras_tuner.src.distribute.oracle_chief import OracleServicer, exit_chief

from opal_keras.errors import OpalError
from opal_keras.staging import LOCK, is_locked, locked

PATIENCE = 600  # seconds: for the other side to start, and for the chief to answer
_CARRY_ON = "Finished trials are kept: run the same commands again to carry on."


def _address() -> str:
    return f"{os.environ['KERASTUNER_ORACLE_IP']}:{os.environ['KERASTUNER_ORACLE_PORT']}"


def _lock(folder: Path, worker: str) -> Path:
    """Held for as long as the worker lives."""
    return folder / f"{LOCK}-{quote(worker, safe='')}"


@contextmanager
def as_chief(oracle: keras_tuner.Oracle, folder: Path) -> Iterator[None]:
    """Hand out all the trials, then run the block. Until it ends, a worker that comes late is told to stop."""
    server, servicer = grpc.server(ThreadPoolExecutor(1), options=[("grpc.so_reuseport", 0)]), OracleServicer(oracle)
    protos.get_service_grpc().add_OracleServicer_to_server(servicer, server)
    try:
        server.add_insecure_port(_address())
    except RuntimeError as error:
        raise OpalError(f"The chief cannot listen at {_address()}. Is the port in use?") from error
    server.start()
    try:
        deadline = time.monotonic() + PATIENCE
        while not (servicer.stop_triggered and exit_chief(oracle)):
            for worker in list(oracle.tuner_ids):
                # One that is done leaves `tuner_ids` before it lets go of its lock.
                if not is_locked(_lock(folder, worker)) and worker in oracle.tuner_ids:
                    _lock(folder, worker).unlink(missing_ok=True)
                    raise OpalError(f"The worker {worker} has died, or does not share {folder}. {_CARRY_ON}")
                deadline = time.monotonic() + PATIENCE
            if time.monotonic() > deadline:
                raise OpalError(f"No worker came to {_address()} in {PATIENCE} seconds. {_CARRY_ON}")
            time.sleep(0.2)
        yield
    finally:
        server.stop(grace=1).wait()


@contextmanager
def as_worker(folder: Path, say: Callable[[str], object]) -> Iterator[None]:
    """Wait for the chief, then run the block as a live worker."""
    say(f"Waiting for the chief at {_address()}.")
    with grpc.insecure_channel(_address(), options=[("grpc.max_reconnect_backoff_ms", 1000)]) as channel:
        try:
            grpc.channel_ready_future(channel).result(PATIENCE)
        except grpc.FutureTimeoutError:
            raise OpalError(f"No chief answered at {_address()} in {PATIENCE} seconds.") from None
    name = os.environ["KERASTUNER_TUNER_ID"]
    try:
        with locked(_lock(folder, name), f"{folder} as {name}"):
            yield
    except grpc.RpcError as error:
        raise OpalError(f"The chief at {_address()} has stopped. {_CARRY_ON}") from error


class ImpatientStub:
    """A worker's gRPC stub, whose calls fail at once when the chief has gone."""

    def __init__(self, stub: Any) -> None:
        self._stub = stub

    def __getattr__(self, name: str) -> Callable[..., Any]:
        call = partial(getattr(self._stub, name), wait_for_ready=False, timeout=PATIENCE)
        return lambda request, **_: call(request)
