"""What every model here shares: a taxonomy, settings, and a `fit` that takes an `opal.Dataset`."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from opal_keras.data import Dataset, source_id
from opal_keras.data.batches import GROUP, Batches
from opal_keras.errors import OpalError
from opal_keras.layers.basic import Tensor
from opal_keras.layout import Layout, Part
from opal_keras.losses import kl_share
from opal_keras.model_file import FORMAT_VERSION, check_version
from opal_keras.models.engine import Engine, Tensors, count_objects
from opal_keras.models.feeding import feed, noting_sources
from opal_keras.models.memory import keep_freed_memory
from opal_keras.models.schedule import Annealing
from opal_keras.models.settings import Config, Settings
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy

_SETS_THE_RATE = (Annealing, keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


def per_object(values: Tensor, weights: Tensor, batch: Tensors) -> Tensor:
    """The weighted sum of objects' or rows' values, divided among the batch's objects."""
    return ops.sum(values * weights) / ops.maximum(count_objects(batch), 1.0)


class Trainable(Engine):
    """A subclass builds its layers when constructed, calls `track` with its terms' names, and defines `objective`.

    Args:
        taxonomy: Usually `dataset.taxonomy`.
        config: `"default"`, `"large"`, `"paper"`, `"tiny"`, a dict of changes to one of these, or `Settings`.

    Attributes:
        trained_on: The `data.source_id` of every image that `fit` has been given.
    """

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        if not isinstance(taxonomy, Taxonomy):
            raise OpalError(f"A model is built on a taxonomy, such as `dataset.taxonomy`. Received: {taxonomy!r:.80}.")
        super().__init__(**kwargs)
        self.taxonomy, self.settings = taxonomy, Settings.of(config)
        self.trained_on: frozenset[str] = frozenset()
        self.built = True

    def objective(self, batch: Tensors, step: Tensor | None) -> Tensors:
        """`"loss"` and the tracked terms, as scalars. `step` counts updates, and is `None` when evaluating."""
        raise NotImplementedError

    def track(self, names: Iterable[str]) -> None:
        """Show these terms of the objective as metrics."""
        self.terms = [keras.metrics.Mean(name) for name in names]

    def record(self, batch: Tensors, terms: Tensors) -> Tensors:
        """Add a batch's terms to the metrics, and return those."""
        for metric in self.metrics:
            metric.update_state(terms[metric.name], sample_weight=count_objects(batch))
        return {metric.name: metric.result() for metric in self.metrics}

    def kl_share(self, step: Tensor | None) -> Tensor:
        """The scheduled share of the KL weight. Evaluation uses all of it, so `val_loss` compares across epochs."""
        if step is None:
            return ops.convert_to_tensor(1.0)
        return kl_share(step, self.settings.kl_ramp, self.settings.kl_cyclic)

    @staticmethod
    def in_training(term: Tensor, step: Tensor | None) -> Tensor:
        """Keep a flow's error out of `val_loss`: on unseen objects it rises early, while the samples still improve."""
        return 0.0 if step is None else term

    @staticmethod
    def keys_at(batch: Tensors, step: Tensor | None) -> Tensor:
        """The batch's keys, moved on by the step, so that a batch that comes again gets new noise."""
        return batch["keys"] if step is None else batch["keys"] + ops.cast(step, "int32")

    def default_optimizer(self) -> keras.Optimizer:
        """The optimizer of a plain `compile()`."""
        rate, decay = self.settings.learning_rate, self.settings.weight_decay
        return keras.optimizers.Adam(rate, beta_1=0.8, beta_2=0.99, weight_decay=decay or None)

    def compile(self, optimizer: Any = None, **options: Any) -> None:
        """Keras' `compile`, needing no arguments: the model brings its loss, and an optimizer with a schedule."""
        super().compile(optimizer or self.default_optimizer(), **options)
        self.optimizer.build(self.trainable_variables)
        self.anneals = optimizer is None
        rate = getattr(self.optimizer, "learning_rate", self.settings.learning_rate)
        self.peak_learning_rate = float(ops.convert_to_numpy(rate))

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and {**config, "anneals": self.anneals, "peak_learning_rate": self.peak_learning_rate}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        options = keras.saving.deserialize_keras_object(config)
        schedule = options.pop("anneals"), options.pop("peak_learning_rate")
        # Whether XLA suits is a matter of the backend that loads the file, not the one that saved it.
        self.compile(**{**options, "jit_compile": "auto"})
        self.anneals, self.peak_learning_rate = schedule

    def _batches(self, data: Any, batch_size: int | None, augment: bool | str) -> Any:
        if isinstance(data, Dataset):
            data = Batches(data.conform(self.taxonomy), batch_size or self.settings.batch_size, augment)
        return data.conform(self.taxonomy) if isinstance(data, Batches) else data

    def fit(self, x: Any = None, *, batch_size: int | None = None, **options: Any) -> keras.callbacks.History:
        """Keras' `fit`, on a `Dataset` (which it batches and augments), its batches, or a `tf.data.Dataset` of them."""
        if not self.compiled:
            raise OpalError("Call `model.compile()` before `fit`. It needs no arguments.")
        x = self._batches(x, batch_size, self.settings.augment)
        callbacks = list(options.pop("callbacks", None) or ())
        if hasattr(x, "element_spec") and hasattr(x, "map"):
            seen: set[str] = set()
            x = noting_sources(x, seen)
            note = keras.callbacks.LambdaCallback(
                on_epoch_end=lambda *_: setattr(self, "trained_on", self.trained_on | seen)
            )
            callbacks.insert(0, note)
        elif isinstance(x, Batches):
            self.trained_on |= {source_id(source) for source in set(x.dataset.sources)}
            x.epoch = options.get("initial_epoch") or x.epoch
        validation = options.pop("validation_data", None)
        if isinstance(validation, Dataset) and not len(validation):
            validation = None  # the split of a tiny dataset
        validation = self._batches(validation, options.pop("validation_batch_size", None) or batch_size, False)
        if self.anneals and not any(isinstance(callback, _SETS_THE_RATE) for callback in callbacks):
            callbacks.append(Annealing())
        # TensorFlow undoes this when it first reads batches from Python.
        callbacks.append(keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: keep_freed_memory()))
        options["shuffle"] = False  # batches shuffle themselves, by their seed
        (x, dealing), (validation, dealing_tests) = feed(x, "epoch"), feed(validation, "test")
        return super().fit(x, validation_data=validation, callbacks=callbacks + dealing + dealing_tests, **options)

    def evaluate(self, x: Any = None, y: Any = None, batch_size: int | None = None, **options: Any) -> Any:
        """Keras' `evaluate`, on the same kinds of data as `fit`."""
        x, dealing = feed(self._batches(x, batch_size, False), "test")
        if dealing:
            options["callbacks"] = [*(options.get("callbacks") or ()), *dealing]
        return super().evaluate(x, **options)

    def export(self, filepath: Any, format: str = "tf_saved_model", **options: Any) -> None:
        """Keras' `export` of `call`, by default on batches of any size as `Dataset.batches` makes them."""
        if options.get("input_signature") is None:
            category = max(self.taxonomy, key=lambda category: category.has_masks)
            mask = np.full((MASK_SIZE, MASK_SIZE), 255, "uint8") if category.has_masks else None
            example = Layout(category.name, (Part(category.parts[0], (-1, -1, 1, 1), mask),), category.parts)
            specs = {}
            for name, x in Batches(Dataset.from_layouts([example], taxonomy=self.taxonomy), GROUP)[0].items():
                shape = (None, None, *x.shape[2:]) if name == "masks" else (None, *x.shape[1:])
                specs[name] = keras.InputSpec(x.dtype.name, shape, name=name)
            options["input_signature"] = [specs]
            if keras.backend.backend() == "jax" and format == "tf_saved_model":  # JAX must know that groups are whole
                free = {name: f"{GROUP}*groups, {'rows, ' * (name == 'masks')}..." for name in specs}
                options.setdefault("jax2tf_kwargs", {"polymorphic_shapes": [free]})
        super().export(filepath, format, **options)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "taxonomy": self.taxonomy.to_dict(),
            "settings": asdict(self.settings),
            "trained_on": " ".join(sorted(self.trained_on)),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        check_version(config)
        taxonomy = Taxonomy.from_dict(config["taxonomy"])
        model = cls(taxonomy, config["settings"], name=config["name"])
        model.trained_on = frozenset(config["trained_on"].split())
        return model

    def get_build_config(self) -> None:
        """Nothing: the constructor builds the model."""
