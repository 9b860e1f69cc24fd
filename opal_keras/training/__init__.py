"""Long training runs: resumable, on all devices, with logs and pictures. For anything else there is `model.fit`."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["adapted_model", "new_model", "train"]

if TYPE_CHECKING:
    from opal_keras.training.run import adapted_model, new_model, train


def __getattr__(name: str) -> Any:
    # On first use, so that a command can check its output files before a backend starts.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.run"), name)
