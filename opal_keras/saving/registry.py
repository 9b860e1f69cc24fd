"""Let `keras.saving.load_model` open our files after `import opal_keras`, which itself loads no backend.

Keras opens only registered classes. So where Keras is already imported, each class gets a stand-in that imports the
real one when a file asks for it.
"""

import importlib
import sys
from dataclasses import dataclass
from typing import Any

_SAVED_CLASSES = {
    "layers": ("Gate", "GraphConv", "GumbelSoftmax"),
    "models": ("BoxVAE", "LabelMapVAE", "OpalNet"),
    "baselines": ("BMVAE", "BSLSTM", "CGGAN"),
}


@dataclass(frozen=True)
class _StandIn:
    module: str
    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module(f"opal_keras.{self.module}"), self.name).from_config(config)


def register_with_keras() -> None:
    """Register the stand-ins, if Keras is imported."""
    if keras := sys.modules.get("keras"):
        for module, names in _SAVED_CLASSES.items():
            for name in names:
                keras.saving.get_custom_objects().setdefault(f"opal_keras>{name}", _StandIn(module, name))
