"""Generate and edit objects part by part."""

import importlib
from typing import TYPE_CHECKING, Any

from opal_keras.saving.registry import register_with_keras

register_with_keras()

# Names resolve on first use, so that the command line, `Layout` and the readers start without a backend.
_HOMES = {
    "BoxVAE": "models",
    "Dataset": "data",
    "LabelMapVAE": "models",
    "Layout": "layout",
    "OpalError": "errors",
    "OpalNet": "models",
    "Part": "layout",
    "Taxonomy": "taxonomy",
    "load_dataset": "data",
    "load_model": "models",
}
_SUBPACKAGES = ("baselines", "data", "evaluation", "layers", "models", "rendering", "serving", "training", "tuning")
__all__ = [
    "BoxVAE",
    "Dataset",
    "LabelMapVAE",
    "Layout",
    "OpalError",
    "OpalNet",
    "Part",
    "Taxonomy",
    "load_dataset",
    "load_model",
]

if TYPE_CHECKING:
    from opal_keras.data import Dataset, load_dataset
    from opal_keras.errors import OpalError
    from opal_keras.layout import Layout, Part
    from opal_keras.models import BoxVAE, LabelMapVAE, OpalNet, load_model
    from opal_keras.taxonomy import Taxonomy


def __getattr__(name: str) -> Any:
    register_with_keras()
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
