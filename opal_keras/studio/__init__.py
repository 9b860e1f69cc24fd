"""The page that `opal studio` serves, and its API. It needs the `studio` extra."""

from opal_keras.studio.app import create_app
from opal_keras.studio.server import Server

__all__ = ["Server", "create_app"]
