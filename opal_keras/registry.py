"""Let `keras.saving.load_model` open our files after a bare `import opal_keras`, which itself loads no backend.

Keras opens only registered classes. So once Keras is imported, by anyone, each class gets a stand-in that imports the
real one when a file asks for it.
"""

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import wrapt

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
    """Register the stand-ins now if Keras is imported, and otherwise when it is."""

    def register(keras: ModuleType) -> None:
        for module, names in _SAVED_CLASSES.items():
            for name in names:
                keras.saving.get_custom_objects().setdefault(f"opal_keras>{name}", _StandIn(module, name))

    wrapt.register_post_import_hook(register, "keras")
