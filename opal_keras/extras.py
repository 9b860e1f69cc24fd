"""Optional dependencies."""

import importlib.util

from opal_keras.errors import OpalError


def require_extra(extra: str, *modules: str) -> None:
    """Refuse to go on unless the modules of an optional extra are installed."""
    for module in modules:
        if not importlib.util.find_spec(module):
            raise OpalError(f"This needs {module}, which is not installed. Run: pip install 'opal-keras[{extra}]'")
