"""Read `where` inside the graph. Python answers each single condition beforehand, so the rules stand once."""

import numpy as np
import tensorflow as tf

from opal_keras.errors import OpalError
from opal_keras.models.generator import Generator
from opal_keras.ops import Tensor
from opal_keras.pipeline.requests import attribute_request
from opal_keras.serving.requests import clean, error_if, find, first_error, first_in_row, strip
from opal_keras.taxonomy import Category, name_key

_MAX_BYTES = 1024


class Conditions:
    """A model's attributes as constant tables.

    Attributes:
        defaults: `[C, A]`: what each category is drawn with unless a request says otherwise.
    """

    def __init__(self, model: Generator) -> None:
        taxonomy = model.taxonomy
        self.defaults = np.array([attribute_request(model, category) for category in taxonomy], "int32")
        terms = [(i, a.name, value) for i, a in enumerate(taxonomy.attributes) for value in a.values]
        self._names = [*(f"{name}={value}" for _, name, value in terms), ""]  # the last is for no condition
        self._columns = np.array([*(column for column, _, _ in terms), -1], "int32")

        def answer(category: Category, column: int, name: str, value: str) -> tuple[int, str]:
            try:
                return attribute_request(model, category, {name: value})[column], ""
            except OpalError as error:
                return -1, str(error)

        answers = np.array([[*(answer(category, *term) for term in terms), (-1, "")] for category in taxonomy], object)
        self._values, self._refusals = answers[..., 0].astype("int32"), answers[..., 1].tolist()

    def read(self, category: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        """`[B]` texts such as `pose=left,truncated=true` -> `[B, A]` as from `attribute_request`, and errors."""
        too_long = error_if(tf.strings.length(text) > _MAX_BYTES, f"`where` is at most {_MAX_BYTES} bytes.")
        text = tf.strings.regex_replace(clean(text, _MAX_BYTES), r"\s*=\s*", "=")
        terms = strip(tf.strings.split(text, ",").to_tensor())
        index, found = find(terms, tf.constant(self._names), tf.constant(list(map(name_key, self._names))))
        index = tf.where(found, index, len(self._names) - 1)
        values, refusals = (
            tf.gather(tf.gather(x, category), index, batch_dims=1) for x in (self._values, self._refusals)
        )
        choices = f"Choose from: {', '.join(self._names[:-1])}." if self._names[:-1] else "This model has none."
        unknown = error_if(~found & (terms != ""), "Unknown condition '", terms, f"'. {choices}")

        sets = tf.gather(self._columns, index)[..., None] == tf.range(self.defaults.shape[1])  # [B, terms, A]
        asked = tf.reduce_max(tf.where(sets, values[..., None], -1), axis=1)
        twice = error_if(
            tf.reduce_any(sets & (values[..., None] != asked[:, None]), (1, 2)), "Give an attribute one value."
        )
        error = first_error(too_long, first_in_row(first_error(unknown, refusals)), twice)
        return tf.where(asked >= 0, asked, tf.gather(self.defaults, category)), error
