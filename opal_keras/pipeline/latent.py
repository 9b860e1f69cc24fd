"""To and from the latent space, and the edits that go through it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.ops import Arrays, noise
from opal_keras.ops.packing import Rows
from opal_keras.pipeline import graphs
from opal_keras.pipeline.entries import joined, to_entries, to_layout
from opal_keras.pipeline.intact import Draw, fewest_flaws
from opal_keras.pipeline.keeping import graft, locked_parts, with_parts
from opal_keras.pipeline.requests import MAX_COUNT, attribute_request, check_number

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

MAX_STEPS = 1000
_AT_ONCE = 8  # objects in a call: on TensorFlow, fewer take nearly as long


def encode(model: "OpalNet", layouts: Iterable[Layout], seed: int = 0) -> Arrays:
    """See `OpalNet.encode`."""
    if isinstance(layouts, Layout):
        raise OpalError(f"encode takes a list of layouts or a Dataset. Received: the single {layouts!r:.80}.")
    stream, found = iter(layouts), []
    while chunk := list(itertools.islice(stream, _AT_ONCE)):
        masked = (each if getattr(each, "has_masks", True) else model.redraw(each, seed) for each in chunk)
        codes = model.run(graphs.encode, joined([to_entries(model, each) for each in masked], _AT_ONCE))
        found.append({name: values[: len(chunk)] for name, values in codes.items()})
    if not found:
        raise OpalError("encode needs at least one layout. Received: none.")
    return joined(found, len(found))


def _checked(model: "OpalNet", codes: Any) -> Arrays:
    slots = model.taxonomy.slot_count
    shapes = {"category": (), "present": (slots,), "box_code": (model.settings.box_latent,), "box_offset": (slots, 4)}
    if model.label_map_vae:
        shapes["mask_code"] = model.label_map_vae.coder.code_shape(slots)
    if not isinstance(codes, Mapping) or shapes.keys() - codes.keys():
        raise OpalError(f"Codes are a dict of {', '.join(shapes)}, as `encode` returns. Received: {codes!r:.80}.")
    arrays = {name: np.asarray(codes[name], "int32" if name == "category" else "float32") for name in shapes}
    for name, values in arrays.items():
        if values.shape != (shape := (arrays["category"].size, *shapes[name])) or not np.isfinite(values).all():
            raise OpalError(f"The codes' {name!r} must be finite, with the shape {shape}. Received: {values.shape}.")
    category, present = arrays["category"], arrays["present"]
    known = np.isin(category, range(len(model.taxonomy))).all() and np.isin(present, (0, 1)).all()
    if not known or not present.any(1).all() or present[model.taxonomy.slot_parts[category] < 0].any():
        raise OpalError("The codes' 'category' and 'present' must be those of objects that `encode` was given.")
    return arrays


def decode(model: "OpalNet", codes: Any) -> list[Layout]:
    """See `OpalNet.decode`."""
    objects = _checked(model, codes)
    count = len(objects["category"])
    return fewest_flaws(_drawing(model, objects, 0.0, noise.make_keys(0, np.zeros(count))), count, _AT_ONCE)


def _drawing(model: "OpalNet", objects: Arrays, strength: float, keys: np.ndarray) -> Draw[Layout]:
    """Draws from codes. With a `strength`, the `keys` decide where the objects stray to."""
    count = len(keys)
    defaults = np.array([attribute_request(model, category) for category in model.taxonomy])
    objects |= {
        "attributes": defaults[objects["category"]],
        "keys": keys,
        "temperature": np.ones(count, "float32"),
        "strength": np.full(count, strength, "float32"),
    }

    def draw(chosen: np.ndarray, attempts: np.ndarray) -> Iterator[Layout]:
        for first in range(0, len(chosen), _AT_ONCE):
            own = np.arange(first, min(first + _AT_ONCE, len(chosen)))
            padded = np.resize(own, _AT_ONCE)
            inputs = {name: rows[chosen[padded]] for name, rows in objects.items()} | {"attempt": attempts[padded]}
            drawn = inputs | model.run(graphs.draw, inputs, rows=Rows.of(inputs))
            yield from (to_layout(model.taxonomy[drawn["category"][row]], drawn, row) for row in range(len(own)))

    return draw


def vary(model: "OpalNet", layout: Layout, strength: float, count: int, seed: int) -> list[Layout]:
    """See `OpalNet.vary`."""
    check_number("strength", strength, 0, 1)
    check_number("count", count, 0, MAX_COUNT, whole=True)
    codes = {name: np.broadcast_to(x, (count, *x.shape[1:])) for name, x in encode(model, [layout], seed).items()}
    drawing = _drawing(model, codes, strength, noise.make_keys(seed, np.arange(count)))

    def draw(chosen: np.ndarray, attempts: np.ndarray) -> Iterator[Layout]:
        for drawn in drawing(chosen, attempts):
            varied = with_parts(replace(layout, norms=drawn.norms), drawn.parts)
            yield graft(layout, varied) if locked_parts(layout) else varied

    return fewest_flaws(draw, count, _AT_ONCE)


def interpolate(model: "OpalNet", a: Layout, b: Layout, steps: int) -> list[Layout]:
    """See `OpalNet.interpolate`."""
    check_number("steps", steps, 2, MAX_STEPS, whole=True)
    ends, shares = encode(model, [a, b]), np.linspace(0, 1, steps, dtype="float32")[1:-1]
    if np.ptp(ends["category"]):
        raise OpalError(f"Interpolation needs one category. Received: {a.category!r} and {b.category!r}.")
    if np.ndim(ends.get("mask_code", 0)) == 3:  # a part that one end lacks keeps the code of the other
        ends["mask_code"] = np.where(ends["present"][..., None] > 0, ends["mask_code"], ends["mask_code"][::-1])
    codes = {name: start + np.multiply.outer(shares, end - start) for name, (start, end) in ends.items()}
    between = decode(model, codes | {"present": ends["present"][(shares >= 0.5).astype(int)]})
    return [a, *(with_parts(replace(a, norms=drawn.norms), drawn.parts) for drawn in between), b]
