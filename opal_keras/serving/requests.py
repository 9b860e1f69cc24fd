"""Read a batch of requests inside the graph, by the rules of `Taxonomy`. A bad row gets an error and raises nothing."""

import re

import numpy as np
import tensorflow as tf

from opal_keras.ops import Tensor
from opal_keras.taxonomy import ANY, SOME, Taxonomy, name_key

_MAX_NAME, _MAX_PARTS = 256, 16384  # bytes
_COUNTED = r"(?s)^(.*)=([^=]*)$"
_SEPARATOR = "\x1f"
_SPACE = r"[\s\p{Z}]"


def first_error(*errors: Tensor) -> Tensor:
    """For each row, the first of its errors that is not empty."""
    found = errors[-1]
    for error in reversed(errors[:-1]):
        found = tf.where(error != "", error, found)
    return found


def error_if(failed: Tensor, *words: Tensor) -> Tensor:
    """The words joined where `failed`, and elsewhere the empty string."""
    return tf.where(failed, tf.strings.join(words), "")


def first_in_row(errors: Tensor) -> Tensor:
    """`[B, n]` -> `[B]`."""
    errors = tf.pad(errors, ((0, 0), (0, 1)), constant_values="")
    return tf.gather(errors, _first(errors != ""), batch_dims=1)


def _first(flags: Tensor) -> Tensor:
    return tf.argmax(tf.cast(flags, "int32"), axis=-1, output_type="int32")


def clean(text: Tensor, most: int) -> Tensor:
    """Text that is safe to match, and to quote in an error that becomes JSON."""
    return tf.strings.unicode_transcode(tf.strings.substr(text, 0, most), "UTF-8", "UTF-8", errors="replace")


def strip(text: Tensor) -> Tensor:
    return tf.strings.regex_replace(text, f"^{_SPACE}+|{_SPACE}+$", "")


def find(text: Tensor, names: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """The position of each text among its `[..., n]` names, and whether it is there. An exact match goes first."""
    key = tf.strings.regex_replace(tf.strings.lower(strip(text), encoding="utf-8"), f"{_SPACE}+", "_")
    exact, loose = (text[..., None] == names) & (names != ""), (key[..., None] == keys) & (keys != "")
    found = tf.reduce_any(exact, -1)
    return tf.where(found, _first(exact), _first(loose)), found | tf.reduce_any(loose, -1)


class Vocabulary:
    """A taxonomy's names as constant tables. With C categories and P parts at most:

    Attributes:
        parts: `[C, P]` part names, padded with empty ones.
        capacity: `[C, P]` slots of each part.
    """

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy, width = taxonomy, taxonomy.part_count
        self.parts = [[*category.parts, *[""] * (width - len(category.parts))] for category in taxonomy]
        self.capacity = np.array([np.pad(c.capacity, (0, width - len(c.parts))) for c in taxonomy], "int32")
        self._aliases = [(name, index) for index, name in enumerate(taxonomy.names)]
        self._aliases += [(alias, index) for index, category in enumerate(taxonomy) for alias in category.aliases]

    def category(self, text: Tensor) -> tuple[Tensor, Tensor]:
        """`[B]` names -> indices and errors."""
        names, indices = map(list, zip(*self._aliases, strict=True))
        text = clean(text, _MAX_NAME)
        position, found = find(text, tf.constant(names), tf.constant(list(map(name_key, names))))
        error = error_if(~found, "Unknown category '", text, f"'. Choose from: {', '.join(self.taxonomy.names)}.")
        return tf.gather(indices, position), error

    def part(self, category: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        """Part names, and category indices of the same shape -> part indices and errors."""
        text, keys = clean(text, _MAX_NAME), [list(map(name_key, names)) for names in self.parts]
        index, found = find(text, tf.gather(self.parts, category), tf.gather(keys, category))
        return index, error_if(~found, "Unknown ", self._name(category), " part '", text, "'. ", self._choice(category))

    def _name(self, category: Tensor) -> Tensor:
        return tf.gather(list(self.taxonomy.names), category)

    def _choice(self, category: Tensor) -> Tensor:
        return tf.gather([f"Choose from: {', '.join(c.parts)}." for c in self.taxonomy], category)

    def check_counts(self, category: Tensor, counts: Tensor) -> Tensor:
        """`[B]` errors for `[B, P]` numbers of instances."""
        rules = [
            [f"The count of {c.name} part {name!r} must be from 0 to {most}. " for name, most in zip(*row, strict=True)]
            for c, *row in zip(self.taxonomy, self.parts, self.capacity, strict=True)
        ]
        over = counts > tf.gather(self.capacity, category)
        none = tf.reduce_all(counts == 0, axis=1)
        return first_error(
            first_in_row(error_if(over, tf.gather(rules, category), "Received: ", tf.as_string(counts), ".")),
            error_if(none, "Name at least one ", self._name(category), " part. ", self._choice(category)),
        )

    def _terms(self, category: Tensor, text: Tensor) -> Tensor:
        """`[B]` lists, cut at each comma that is not inside a known name. The longest name wins."""
        marked = tf.strings.regex_replace(text, ",", _SEPARATOR)
        for index, parts in enumerate(self.parts):
            if names := sorted((name for name in parts if "," in name), key=lambda name: -name.count(",")):
                known = "|".join(re.escape(name_key(name)).replace("_", rf"(?:_|{_SPACE}+)") for name in names)
                term = rf"(?i)({_SPACE}*(?:{known}){_SPACE}*(?:=[^,]*)?|[^,]*)(?:,|$)"
                marked = tf.where(category == index, tf.strings.regex_replace(text, term, rf"\1{_SEPARATOR}"), marked)
        return tf.strings.split(marked, _SEPARATOR)

    def request(self, category: Tensor, text: Tensor, may_be_empty: bool) -> tuple[Tensor, Tensor]:
        """`[B]` lists such as `head,leg=4` -> `[B, P]` as from `Category.request`, and errors. Empty is `ANY`."""
        too_long = error_if(tf.strings.length(text) > _MAX_PARTS, f"A part list is at most {_MAX_PARTS} bytes.")
        text, own = strip(clean(tf.where(too_long == "", text, ""), _MAX_PARTS)), tf.gather(self.parts, category)
        terms = self._terms(category, text)
        row, term = tf.cast(terms.value_rowids(), "int32"), strip(terms.values)
        row, term = row[term != ""], term[term != ""]

        counted = tf.strings.regex_full_match(term, _COUNTED) & ~tf.reduce_any(term[:, None] == tf.gather(own, row), 1)
        name, number = (strip(tf.strings.regex_replace(term, _COUNTED, group)) for group in (r"\1", r"\2"))
        index, unknown = self.part(tf.gather(category, row), tf.where(counted, name, term))
        whole = counted & tf.strings.regex_full_match(number, "[0-9]{1,5}")
        not_whole = error_if(counted & ~whole, "A part's count must be a small whole number. Received: '", term, "'.")
        count = tf.strings.to_number(tf.where(whole, number, "1"), "int32")

        rows, width = tf.size(text), self.taxonomy.part_count
        cell, place = row * width + index, tf.range(tf.size(term))
        total = tf.math.unsorted_segment_sum(count, cell, rows * width)
        # A bare name leaves the count open, unless another term adds to it or follows it.
        ends_bare = tf.math.unsorted_segment_max(2 * place + tf.cast(~counted, "int32"), cell, rows * width) % 2 == 1
        request = tf.reshape(tf.where(ends_bare & (total == 1), SOME, total), (-1, width))
        errors = tf.concat([first_error(unknown, not_whole), [""]], 0)
        earliest = tf.math.unsorted_segment_min(tf.where(errors[:-1] != "", place, tf.size(term)), row, rows)
        bad_term = tf.gather(errors, tf.minimum(earliest, tf.size(term)))
        error = first_error(bad_term, self.check_counts(category, tf.reshape(total, (-1, width))))

        is_open = (text == "") & may_be_empty
        error = first_error(too_long, tf.where(is_open, "", error))
        return tf.where((is_open | (error != ""))[:, None], tf.cast(own != "", "int32") * ANY, request), error


def seed_keys(seed: Tensor) -> Tensor:
    """`[B]` `int64` seeds -> the `[B, 3]` keys of their first objects, as from `noise.make_keys`."""
    return tf.pad(tf.bitcast(seed, "int32"), ((0, 0), (0, 1)))
