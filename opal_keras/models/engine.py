"""How TensorFlow and JAX run a model: the steps of `fit`, and compiling a method."""

import threading
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from opal_keras.errors import OpalError
from opal_keras.layers.basic import Tensor
from opal_keras.models.memory import keep_freed_memory

Tensors = dict[str, Tensor]
Arrays = dict[str, np.ndarray]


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


def forget_compilations() -> None:
    """Free the compiled code of models that are gone. JAX would keep it, and a search builds many."""
    if keras.backend.backend() == "jax":
        import jax

        jax.clear_caches()


def as_batch(data: Any) -> Tensors:
    """The batch in what Keras hands a step."""
    batch = keras.utils.unpack_x_y_sample_weight(data)[0]
    if not isinstance(batch, dict) or "keys" not in batch:
        raise OpalError("These models take an opal.Dataset, its `.batches()`, or a tf.data.Dataset of those batches.")
    return batch


def count_objects(batch: Tensors) -> Tensor:
    """How many objects of a batch are not spares."""
    return ops.sum(ops.max(batch["present"], axis=1))


class _TensorFlowSteps(keras.Model):
    def train_step(self, data: Any) -> Tensors:
        import tensorflow as tf

        batch = as_batch(data)
        # A strategy sums its replicas' gradients, so each counts by its share of the objects.
        objects = count_objects(batch)
        share = objects / tf.distribute.get_replica_context().all_reduce("SUM", objects)
        with tf.GradientTape() as tape:
            terms = self.objective(batch, self.optimizer.iterations)
            loss = self.optimizer.scale_loss(terms["loss"] * share)
        gradients = tape.gradient(loss, self.trainable_variables, unconnected_gradients="zero")
        self.optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients], self.trainable_variables)
        return self.record(batch, terms)

    def test_step(self, data: Any) -> Tensors:
        return self.record(as_batch(data), self.objective(as_batch(data), None))

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """Nothing is left to build. Under a strategy Keras would begin an epoch to look, and shift the data's order."""

    def _compile_method(self, method: Callable[[Tensors], Tensors]) -> Callable[[Arrays], Tensors]:
        import tensorflow as tf

        return tf.function(method, autograph=False)


class _JaxSteps(keras.Model):
    def _scope(self, trainable: list[Tensor], others: list[Tensor]) -> keras.StatelessScope:
        variables = self.trainable_variables + self.non_trainable_variables
        return keras.StatelessScope(list(zip(variables, [*trainable, *others], strict=True)))

    def _record(self, state: list[Tensor], batch: Tensors, terms: Tensors) -> tuple[Tensors, list[Tensor]]:
        with keras.StatelessScope(list(zip(self.metrics_variables, state, strict=True))) as scope:
            logs = self.record(batch, terms)
        return logs, [scope.get_current_value(variable) for variable in self.metrics_variables]

    def train_step(self, state: tuple[Any, ...], data: Any) -> tuple[Tensors, tuple[Any, ...]]:
        import jax

        trainable, others, optimizer, metrics = state
        with keras.StatelessScope(list(zip(self.optimizer.variables, optimizer, strict=True))):
            batch, step, scale = as_batch(data), self.optimizer.iterations.value, self.optimizer.scale_loss(1.0)

        def loss(trainable: list[Tensor]) -> tuple[Tensor, Tensors]:
            with self._scope(trainable, others):
                terms = self.objective(batch, step)
            return terms["loss"] * scale, terms

        gradients, terms = jax.grad(loss, has_aux=True)(trainable)
        trainable, optimizer = self.optimizer.stateless_apply(optimizer, gradients, trainable)
        logs, metrics = self._record(metrics, batch, terms)
        return logs, (trainable, others, optimizer, metrics)

    def test_step(self, state: tuple[Any, ...], data: Any) -> tuple[Tensors, tuple[Any, ...]]:
        trainable, others, metrics = state
        with self._scope(trainable, others):
            terms = self.objective(as_batch(data), None)
        logs, metrics = self._record(metrics, as_batch(data), terms)
        return logs, (trainable, others, metrics)

    def _compile_method(self, method: Callable[[Tensors], Tensors]) -> Callable[[Arrays], Tensors]:
        import jax

        weights = self.weights

        @jax.jit
        def stateless(values: list[Tensor], inputs: Tensors) -> Tensors:
            with keras.StatelessScope(list(zip(weights, values, strict=True))):
                return method(inputs)

        return lambda inputs: stateless([weight.value for weight in weights], inputs)


class _Compiled:
    """Compiled methods by name, in an object that Keras neither tracks nor saves."""

    def __init__(self) -> None:
        self.functions: dict[str, Callable[[Arrays], Tensors]] = {}
        self.lock = threading.Lock()


_STEPS = {"tensorflow": _TensorFlowSteps, "jax": _JaxSteps}
if keras.backend.backend() not in _STEPS:
    raise OpalError(f"KERAS_BACKEND must be tensorflow or jax. Received: {keras.backend.backend()!r}.")
_Steps: Any = _STEPS[keras.backend.backend()]


class Engine(_Steps):
    """A model whose `train_step` and `test_step` come from its `objective` and `record`."""

    def __init__(self, **kwargs: Any) -> None:
        keep_freed_memory()
        super().__init__(autocast=False, **kwargs)
        self._compiled_methods = _Compiled()

    def run(self, method: str, inputs: Arrays) -> Arrays:
        """Run a method from tensors to tensors on NumPy arrays. It is compiled once for each shape, by one thread."""
        functions = self._compiled_methods.functions
        with self._compiled_methods.lock:
            if method not in functions:
                function = self._compile_method(getattr(self, method))
                results, functions[method] = function(inputs), function
                return keras.tree.map_structure(np.asarray, results)
        return keras.tree.map_structure(np.asarray, functions[method](inputs))
