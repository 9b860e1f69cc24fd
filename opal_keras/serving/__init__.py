"""Export a model for TensorFlow Serving."""

from opal_keras.serving.versions import export

__all__ = ["export"]
