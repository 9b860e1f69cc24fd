"""`keras_tuner.HyperModel`s for the three models."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

import keras_tuner

from opal_keras.data import Dataset
from opal_keras.errors import OpalError, unknown_name
from opal_keras.layers.initializers import seeded
from opal_keras.models import BoxVAE, LabelMapVAE, OpalNet, Settings
from opal_keras.models.settings import Config
from opal_keras.taxonomy import Taxonomy
from opal_keras.training.callbacks import Diverged, StopOnDivergence
from opal_keras.training.plan import Plan, for_hardware
from opal_keras.tuning.objective import GAP, Judge

OBJECTIVE = keras_tuner.Objective(GAP, "min")

# Each setting is searched from its base value divided by this factor, to that value times it.
_TRAINING = {"learning_rate": 3.0, "weight_decay": 4.0}
_BOXES = {"box_kl": 4.0, "box_latent": 2.0, "box_width": 1.5, "box_prior_width": 1.5}
_MASKS = {"mask_kl": 4.0, "mask_latent": 2.0, "mask_width": 1.5, "mask_prior_width": 1.5}
_CANVAS = {"adversarial_weight": 3.0, "refiner_channels": 1.5, "denoiser_channels": 1.5}
_NEEDS = {
    "box_prior_width": "box_prior_depth",
    "mask_prior_width": "mask_prior_depth",
    "adversarial_weight": "refiner_channels",
}
_WIDTH_STEP = 4


class _HyperModel(keras_tuner.HyperModel):
    """Pass `OBJECTIVE` to the tuner, and call `tuner.search(train, validation_data=validation, epochs=...)`.

    Args:
        taxonomy: Usually `train.taxonomy`.
        config: The settings to search around. A setting that is 0 there stays so.
        search: The names of the settings to search. By default, all in `space`.
        draws: Sets of samples to score each trial by.
        seed: Every trial starts from it, so that trials differ by their settings alone.
    """

    model: ClassVar[type[OpalNet | BoxVAE | LabelMapVAE]]
    space: ClassVar[dict[str, float]]

    def __init__(
        self,
        taxonomy: Taxonomy,
        config: Config = "default",
        search: Iterable[str] | None = None,
        draws: int = 2,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.taxonomy, self.base, self.draws, self.seed = taxonomy, Settings.of(config), draws, seed
        has_masks = any(category.has_masks for category in taxonomy)
        active = [
            name
            for name in self.space
            if getattr(self.base, name) and getattr(self.base, _NEEDS.get(name, name))
            if has_masks or name not in _MASKS | _CANVAS
        ]
        self.names = active if search is None else list(search)
        for name in set(self.names) - set(active):
            raise unknown_name("setting to search", name, active)
        self._judge: Judge | None = None

    def settings(self, hp: keras_tuner.HyperParameters) -> Settings:
        """The settings of a trial. Fresh `HyperParameters` give the base."""
        return replace(self.base, **{name: self._value(hp, name) for name in self.names})

    def _value(self, hp: keras_tuner.HyperParameters, name: str) -> Any:
        base, factor = getattr(self.base, name), self.space[name]
        if Settings.__annotations__[name] is float:
            return hp.Float(name, base / factor, base * factor, sampling="log", default=float(base))
        widths = {max(round(base * factor**power / _WIDTH_STEP), 1) * _WIDTH_STEP for power in (-1, -0.5, 0.5, 1)}
        return hp.Choice(name, sorted({base, *widths}), default=base)

    def build(self, hp: keras_tuner.HyperParameters) -> Any:
        with seeded(self.seed):
            model = self.model(self.taxonomy, for_hardware(self.settings(hp)))
        model.compile()
        return model

    def judge(self, training: Dataset, validation: Dataset | None) -> Judge:
        """The judge of all trials on this data."""
        if not (isinstance(training, Dataset) and isinstance(validation, Dataset)):
            raise OpalError("A search takes two Datasets: `tuner.search(train, validation_data=validation)`.")
        if not (self._judge and self._judge.training is training and self._judge.validation is validation):
            self._judge = Judge(training, validation, self.draws, masks=self.model is not BoxVAE)
        return self._judge

    def fit(
        self, hp: Any, model: Any, x: Dataset, validation_data: Dataset | None = None, **options: Any
    ) -> dict[str, float]:
        """Train for `epochs` as long as those of `opal train`, and measure samples of the last one."""
        try:
            judge = self.judge(x, validation_data)
        except OpalError as error:
            raise keras_tuner.errors.FatalValueError(str(error)) from error
        plan = Plan.of(len(x), options.pop("batch_size", None) or model.settings.batch_size)
        options["callbacks"] = [StopOnDivergence(), *options.get("callbacks", ())]
        try:
            model.fit(plan.training_batches(x, model.settings.augment, self.seed), **options)
        except Diverged as error:
            raise keras_tuner.errors.FailedTrialError(str(error)) from error
        return judge.measure(model)


class BoxVAEHyperModel(_HyperModel):
    """Judged by the boxes that it draws."""

    model, space = BoxVAE, _TRAINING | _BOXES


class LabelMapVAEHyperModel(_HyperModel):
    """Judged by the masks that it draws into real boxes."""

    model, space = LabelMapVAE, _TRAINING | _MASKS


class OpalNetHyperModel(_HyperModel):
    """Judged by whole objects.

    Example:
        ```python
        tuner = keras_tuner.BayesianOptimization(OpalNetHyperModel(train.taxonomy), OBJECTIVE, max_trials=20)
        tuner.search(train, validation_data=validation, epochs=20)
        ```
    """

    model, space = OpalNet, _TRAINING | _BOXES | _MASKS | _CANVAS
