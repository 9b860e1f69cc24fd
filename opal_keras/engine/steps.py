"""The steps of `fit` and `evaluate` on TensorFlow and JAX, and compiling a function of a model."""

import inspect
import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from opal_keras.errors import OpalError
from opal_keras.losses import count_objects
from opal_keras.ops import Arrays, Tensor, Tensors

Graph = Callable[[Tensors], Tensors]


def frozen(layer: keras.Layer) -> keras.StatelessScope:
    """A scope in which gradients pass through `layer` without reaching its weights."""
    return keras.StatelessScope([(weight, ops.stop_gradient(weight.value)) for weight in layer.weights])


def has_accelerator() -> bool:
    """Whether the backend has a GPU or TPU to run on."""
    if keras.backend.backend() == "jax":
        import jax

        return bool(jax.default_backend() != "cpu")
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def unpack(data: Any) -> tuple[Tensors, Tensor | None]:
    """The batch in what Keras hands a step, and its sample weights."""
    batch, _, weights = keras.utils.unpack_x_y_sample_weight(data)
    if not isinstance(batch, dict) or "keys" not in batch:
        raise OpalError("These models take an opal.Dataset, its `.batches()`, or a tf.data.Dataset of those batches.")
    return batch, weights


class _Steps(keras.Model):
    """Keras' own steps want targets, and count a batch by its rows. Ours has no targets, and spare rows."""

    def _loss(self, data: Any, training: bool) -> Tensor:
        batch, weights = unpack(data)
        mode = {"training": training} if "training" in inspect.signature(self.compute_loss).parameters else {}
        predicted = self(batch, training=training)
        loss = self.compute_loss(x=batch, y=None, y_pred=predicted, sample_weight=weights, **mode)
        tracker = next(metric for metric in self.metrics if metric.name == "loss")
        tracker.update_state(loss, sample_weight=count_objects(batch))
        return loss


class _TensorFlowSteps(_Steps):
    def train_step(self, data: Any) -> Tensors:
        import tensorflow as tf

        # A strategy sums its replicas' gradients, so each counts by its share of the objects.
        objects = count_objects(unpack(data)[0])
        share = objects / ops.maximum(tf.distribute.get_replica_context().all_reduce("SUM", objects), 1.0)
        with tf.GradientTape() as tape:
            loss = self.optimizer.scale_loss(self._loss(data, training=True) * share)
        values = [variable.value for variable in self.trainable_variables]
        gradients = tape.gradient(loss, values, unconnected_gradients="zero")
        self.optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients], self.trainable_variables)
        return self.get_metrics_result()

    def test_step(self, data: Any) -> Tensors:
        self._loss(data, training=False)
        return self.get_metrics_result()

    def _compile_graph(self, graph: Graph) -> Callable[[Arrays], Tensors]:
        import tensorflow as tf

        # TensorFlow counts traces by a function's code, and would warn of retracing. A partial counts as itself.
        return tf.function(partial(lambda inputs: graph(inputs)), autograph=False)


class _JaxSteps(_Steps):
    def _stateless_loss(self, trainable: Any, others: Any, optimizer: Any, metrics: Any, data: Any) -> Any:
        """The loss, and then the logs and the new values of `others` and `metrics`. Only training has an optimizer."""
        kinds = self.trainable_variables, self.non_trainable_variables, self.metrics_variables, self.optimizer.variables
        values = zip(kinds, (trainable, others, metrics, optimizer or ()), strict=True)
        with keras.StatelessScope([pair for kind in values for pair in zip(*kind, strict=False)], True) as scope:
            loss = self._loss(data, training=optimizer is not None)
            loss, logs = self.optimizer.scale_loss(loss) if optimizer else loss, self.get_metrics_result()
        return loss, (logs, *([scope.get_current_value(variable) for variable in kind] for kind in kinds[1:3]))

    def train_step(self, state: tuple[Any, ...], data: Any) -> tuple[Tensors, tuple[Any, ...]]:
        import jax

        gradients, (logs, others, metrics) = jax.grad(self._stateless_loss, has_aux=True)(*state, data)
        trainable, optimizer = self.optimizer.stateless_apply(state[2], gradients, state[0])
        return logs, (trainable, others, optimizer, metrics)

    def test_step(self, state: tuple[Any, ...], data: Any) -> tuple[Tensors, tuple[Any, ...]]:
        trainable, others, metrics = state
        logs, others, metrics = self._stateless_loss(trainable, others, None, metrics, data)[1]
        return logs, (trainable, others, metrics)

    def _compile_graph(self, graph: Graph) -> Callable[[Arrays], Tensors]:
        import jax

        weights = self.weights

        @jax.jit
        def stateless(values: list[Tensor], inputs: Tensors) -> Tensors:
            with keras.StatelessScope(list(zip(weights, values, strict=True))):
                return graph(inputs)

        return lambda inputs: stateless([weight.value for weight in weights], inputs)


class _Compiled:
    """Compiled graphs, in an object that Keras neither tracks nor saves."""

    def __init__(self) -> None:
        self.functions: dict[Hashable, Callable[[Arrays], Tensors]] = {}
        self.lock = threading.Lock()


_STEPS = {"tensorflow": _TensorFlowSteps, "jax": _JaxSteps}
if keras.backend.backend() not in _STEPS:
    raise OpalError(f"KERAS_BACKEND must be tensorflow or jax. Received: {keras.backend.backend()!r}.")
_BackendSteps: Any = _STEPS[keras.backend.backend()]


class Engine(_BackendSteps):
    """A model that trains on its `compute_loss` alone, and runs graphs on NumPy arrays."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self._compiled_graphs = _Compiled()

    def run(self, graph: Callable[..., Tensors], inputs: Arrays, **constants: Hashable) -> Arrays:
        """`graph(self, inputs, **constants)`. It is compiled once for each shape, and first by one thread."""
        functions, key = self._compiled_graphs.functions, (graph, *constants.items())
        with self._compiled_graphs.lock:
            if key not in functions:
                function = self._compile_graph(partial(graph, self, **constants))
                results, functions[key] = function(inputs), function
                return keras.tree.map_structure(np.asarray, results)
        return keras.tree.map_structure(np.asarray, functions[key](inputs))
