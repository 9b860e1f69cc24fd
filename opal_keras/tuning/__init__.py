"""Search for settings with keras-tuner, judged by samples. It needs the `tune` extra."""

from opal_keras.extras import require_extra

require_extra("tune", "keras_tuner", "tensorboard")

from opal_keras.tuning.hypermodels import (  # noqa: E402
    OBJECTIVE,
    BoxVAEHyperModel,
    LabelMapVAEHyperModel,
    OpalNetHyperModel,
)

__all__ = ["OBJECTIVE", "BoxVAEHyperModel", "LabelMapVAEHyperModel", "OpalNetHyperModel"]
