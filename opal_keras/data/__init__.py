"""Annotations in, prepared objects out. Only `batches` needs a backend."""

from opal_keras.data.annotations import AnnotatedObject, AnnotatedPart, Doubt, Skipped
from opal_keras.data.dataset import Dataset
from opal_keras.data.loading import load_dataset, read_objects
from opal_keras.data.splitting import source_id

__all__ = [
    "AnnotatedObject",
    "AnnotatedPart",
    "Dataset",
    "Doubt",
    "Skipped",
    "load_dataset",
    "read_objects",
    "source_id",
]
