"""Share each batch among all the devices of this machine, or of several."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np

from opal_keras.data.batches import Batches
from opal_keras.errors import OpalError


def _on_jax() -> bool:
    return bool(keras.backend.backend() == "jax")


def join(coordinator: str, machines: int, rank: int) -> None:
    """Wait for all machines of a run. Call it before any model is built. Rank 0 listens at `coordinator`, `IP:PORT`."""
    if not _on_jax():
        raise OpalError("Training on several machines needs JAX. Set KERAS_BACKEND=jax.")
    import jax

    try:
        jax.distributed.initialize(
            coordinator, machines, rank, cluster_detection_method="deactivate", coordinator_bind_address=coordinator
        )
    except RuntimeError as error:
        raise OpalError(f"Cannot meet the other machines at {coordinator}: {str(error).splitlines()[0]}") from error


def machine() -> tuple[int, int]:
    """This machine's rank, and how many there are."""
    if not _on_jax():
        return 0, 1
    import jax

    return jax.process_index(), jax.process_count()


def names() -> list[str]:
    """The devices to train on, one for each replica: all accelerators, or else all CPU devices (as a rule, one)."""
    if _on_jax():
        return list(keras.distribution.list_devices())
    import tensorflow as tf

    return [device.name for device in tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")]


@contextmanager
def all_devices() -> Iterator[None]:
    """A model that is built, compiled and fitted in here has a replica on each device.

    Its batch size must be a multiple of 8 times their number.
    """
    if len(names()) == 1:
        yield
    elif _on_jax():
        with keras.distribution.DataParallel(auto_shard_dataset=False).scope():
            yield
    else:
        import tensorflow as tf

        with tf.distribute.MirroredStrategy(names()).scope():
            yield


def from_first_machine(data: bytes) -> bytes:
    """What rank 0 passed. Every machine must call this."""
    if machine()[1] == 1:
        return data
    from jax.experimental.multihost_utils import broadcast_one_to_all

    size = int(broadcast_one_to_all(np.int32(len(data))))
    return bytes(np.asarray(broadcast_one_to_all(np.frombuffer(data[:size].ljust(size), "uint8")), "uint8"))


class MachineBatches(Batches):
    """This machine's share of each batch. Together the machines take the step that one would."""

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        rank, machines = machine()
        return {name: np.split(array, machines)[rank] for name, array in super().__getitem__(index).items()}
