"""What every model here shares: a taxonomy, settings, and Keras' methods on an `opal.Dataset`."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from opal_keras.data import Dataset, source_id
from opal_keras.data.batches import GROUP, Batches
from opal_keras.engine.feeding import feed, noting_sources
from opal_keras.engine.optimizer import OrthogonalAdam
from opal_keras.engine.schedule import Annealing
from opal_keras.engine.steps import Engine
from opal_keras.errors import OpalError
from opal_keras.layers.basic import sublayers
from opal_keras.layers.initializers import seeded
from opal_keras.layout import Layout, Part
from opal_keras.losses import count_objects
from opal_keras.models.settings import Config, Settings
from opal_keras.ops import Tensor, Tensors
from opal_keras.painting import MASK_SIZE
from opal_keras.saving import migrations, stored_names
from opal_keras.taxonomy import Taxonomy

_SETS_THE_RATE = (Annealing, keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)
_IS_OBJECT = "is_object"
_OWN_LOSS = "the model brings its loss; override `compute_loss` to change it"
_OWN_METRICS = "there are no targets to compare with; update your own metrics in an overridden `compute_loss`"
_REFUSED = {
    "loss": _OWN_LOSS,
    "loss_weights": _OWN_LOSS,
    "metrics": _OWN_METRICS,
    "weighted_metrics": _OWN_METRICS,
    "y": "the objects are their own targets",
    "class_weight": "give each object a `sample_weight` instead",
    "validation_split": "pass `validation_data` from `dataset.split()`, which keeps an image on one side",
}


def _refuse(method: str, options: dict[str, Any]) -> None:
    for name, remedy in _REFUSED.items():
        if (value := options.pop(name, None)) is not None and (np.size(value) > 1 or value):
            raise OpalError(f"`{method}` cannot honour `{name}`: {remedy}.")


class Trainable(Engine):
    """A subclass builds its layers when constructed, calls `track`, and defines `loss_terms` and `reconstruct`.

    Args:
        taxonomy: Usually `dataset.taxonomy`.
        config: `"default"`, `"large"`, `"fast"`, `"paper"`, `"tiny"`, a dict of changes to one of these, or `Settings`.

    Attributes:
        trained_on: The `data.source_id` of every image that `fit` has been given.
    """

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        if not isinstance(taxonomy, Taxonomy):
            raise OpalError(f"A model is built on a taxonomy, such as `dataset.taxonomy`. Received: {taxonomy!r:.80}.")
        super().__init__(**kwargs)
        self.taxonomy, self.settings = taxonomy, Settings.of(config)
        self.trained_on: frozenset[str] = frozenset()
        self._stored_format = migrations.FORMAT_VERSION
        self.built = True

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        """As `Stage.loss_terms`."""
        raise NotImplementedError

    def reconstruct(self, batch: Tensors) -> Tensors:
        """What `predict` gives: arrays that have a row for each object."""
        raise NotImplementedError

    def track(self, names: Iterable[str]) -> None:
        """Show these of the loss terms as metrics."""
        self.term_names = tuple(names)
        self.terms = [keras.metrics.Mean(name) for name in self.term_names]

    def build(self, input_shape: Any = None) -> None:
        """Nothing is left to do."""

    def call(self, batch: Tensors) -> Tensors:
        return {**self.reconstruct(batch), _IS_OBJECT: ops.max(batch["present"], axis=1) > 0}

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        """The model's own loss on the batch `x`, with weight regularisers and `add_loss`. It updates the metrics."""
        step, weight = self.optimizer.iterations.value if training else None, ops.max(x["present"], axis=1)
        if sample_weight is not None:
            weight *= ops.reshape(ops.cast(sample_weight, "float32"), (-1,))
        # The keys move on by the step, so that a batch that comes again gets new noise.
        keys = x["keys"] if step is None else x["keys"] + ops.cast(step, "int32")
        terms = self.loss_terms({**x, "keys": keys, "weight": weight, "mask_weight": weight * x["has_masks"]}, step)
        for metric in self.metrics:
            if metric.name in self.term_names:
                metric.update_state(terms[metric.name], sample_weight=count_objects(x))
        return terms["loss"] + sum(ops.sum(ops.cast(loss, "float32")) for loss in self.losses)

    def default_optimizer(self) -> keras.Optimizer:
        """The optimizer of a plain `compile()`."""
        rate, decay = self.settings.learning_rate, self.settings.weight_decay or None
        if self.settings.optimizer == "orthogonal_adam":
            return OrthogonalAdam(rate, beta_1=0.9, beta_2=0.99, weight_decay=decay)
        return keras.optimizers.Adam(rate, beta_1=0.8, beta_2=0.99, weight_decay=decay)

    def compile(self, optimizer: Any = None, **options: Any) -> None:
        """Keras' `compile`, needing no arguments: the model brings its loss, and an optimizer with a schedule."""
        _refuse("compile", options)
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

    def _batches(self, data: Any, batch_size: int | None, augment: bool | str = False) -> Any:
        if isinstance(data, Dataset):
            data = Batches(data.conform(self.taxonomy), batch_size or self.settings.batch_size, augment)
        return data.conform(self.taxonomy) if isinstance(data, Batches) else data

    def fit(self, x: Any = None, y: Any = None, batch_size: int | None = None, **options: Any) -> Any:
        """Keras' `fit`, on a `Dataset` (which it batches and augments), its batches, or a `tf.data.Dataset` of them."""
        if not self.compiled:
            raise OpalError("Call `model.compile()` before `fit`. It needs no arguments.")
        _refuse("fit", options := {**options, "y": y})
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
        validation, _, weights = keras.utils.unpack_x_y_sample_weight(options.pop("validation_data", None))
        if isinstance(validation, Dataset) and not len(validation):
            validation = None  # the split of a tiny dataset
        validation = self._batches(validation, options.pop("validation_batch_size", None) or batch_size)
        if self.anneals and not any(isinstance(callback, _SETS_THE_RATE) for callback in callbacks):
            callbacks.append(Annealing())
        options["shuffle"] = False  # batches shuffle themselves, by their seed
        x, epoch_hooks = feed(x, "epoch", options.pop("sample_weight", None))
        validation, test_hooks = feed(validation, "test", weights)
        return super().fit(x, validation_data=validation, callbacks=callbacks + epoch_hooks + test_hooks, **options)

    def evaluate(self, x: Any = None, y: Any = None, batch_size: int | None = None, **options: Any) -> Any:
        """Keras' `evaluate`, on the same kinds of data as `fit`."""
        _refuse("evaluate", {"y": y})
        x, hooks = feed(self._batches(x, batch_size), "test", options.pop("sample_weight", None))
        if hooks:
            options["callbacks"] = [*(options.get("callbacks") or ()), *hooks]
        return super().evaluate(x, **options)

    def predict(self, x: Any, batch_size: int | None = None, **options: Any) -> Any:
        """Keras' `predict`: a row for each object, without the spares. A `Dataset` keeps its order."""
        if isinstance(x, Dataset):
            x = Batches(x.conform(self.taxonomy), batch_size or self.settings.batch_size, shuffle=False)
        outputs = super().predict(self._batches(x, batch_size), **options)
        kept = outputs.pop(_IS_OBJECT, slice(None)) if isinstance(outputs, dict) else slice(None)
        return keras.tree.map_structure(lambda rows: rows[kept], outputs)

    def summary(self, *args: Any, **kwargs: Any) -> None:
        """Keras' `summary`. It shows a shape only for a layer whose `build` has been called."""
        for layer in list(sublayers(self))[1:]:
            if hasattr(layer, "output_shape"):
                layer.build(layer.output_shape)
        super().summary(*args, **kwargs)

    def export(self, filepath: Any, format: str = "tf_saved_model", **options: Any) -> None:
        """Keras' `export` of `call`, by default on batches of any size as `Dataset.batches` makes them."""
        if options.get("input_signature") is None:
            category = max(self.taxonomy, key=lambda category: category.has_masks)
            mask = np.full((MASK_SIZE, MASK_SIZE), 255, "uint8") if category.has_masks else None
            example = Layout(category.name, (Part(category.parts[0], (-1, -1, 1, 1), mask),), category.parts)
            batch = Batches(Dataset.from_layouts([example], taxonomy=self.taxonomy), GROUP)[0]
            specs = {name: keras.InputSpec(x.dtype.name, (None, *x.shape[1:]), name=name) for name, x in batch.items()}
            options["input_signature"] = [specs]
        super().export(filepath, format, **options)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": migrations.FORMAT_VERSION,
            "name": self.name,
            "taxonomy": self.taxonomy.to_dict(),
            "settings": asdict(self.settings),
            "trained_on": " ".join(sorted(self.trained_on)),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        current = migrations.model_config(config)
        with seeded(0):
            model = cls(Taxonomy.from_dict(current["taxonomy"]), current["settings"], name=current["name"])
        model.trained_on, model._stored_format = frozenset(current["trained_on"].split()), config["format_version"]
        return model

    def load_own_variables(self, store: Any) -> None:
        """Keras calls this before it reads any layer's weights, so an older file's names are put in place here."""
        if self._stored_format == 1:
            stored_names.use_format_1(list(sublayers(self)))
        self._stored_format = migrations.FORMAT_VERSION

    def get_build_config(self) -> None:
        """Nothing: the constructor builds the model."""
