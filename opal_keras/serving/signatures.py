"""The SavedModel: its signatures, and the requests that warm a server up."""

import inspect
import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from opal_keras.models import OpalNet
from opal_keras.models.generator import Generator
from opal_keras.ops import Tensor, Tensors
from opal_keras.ops.packing import Rows
from opal_keras.ops.slots import to_slots
from opal_keras.pipeline import graphs
from opal_keras.pipeline.editing import ADDING_TEMPERATURE
from opal_keras.pipeline.part_lists import cannot_add
from opal_keras.pipeline.requests import part_request
from opal_keras.serving.conditions import Conditions
from opal_keras.serving.intact import fewest_flaws, flaw_counts
from opal_keras.serving.layouts import read_layouts, write_layouts
from opal_keras.serving.requests import Vocabulary, error_if, first_error, first_in_row, seed_keys
from opal_keras.taxonomy import ANY

_CHUNK = 64  # objects computed together: enough to hide the cost of launching ops, and memory stays bounded
# A session optimises the graph anew for each set of outputs that it is asked for. The second is the gRPC recipe's.
_WARM_OUTPUTS = ((), ("png_bytes", "error"))
_DRAWN = ("category", "present", "order", "boxes", "masks")
_INPUTS = {
    "category": ((None,), "string"),
    "parts": ((None,), "string"),
    "where": ((None,), "string"),
    "seed": ((None,), "int64"),
    "names": ((None, None), "string"),
    "boxes": ((None, None, None), "float32"),  # a fixed 4 would let one misshapen row fail its whole batch
    "masks_bytes": ((None,), "string"),
}


def _in_chunks(function: Callable[[Tensors], Tensors], objects: Tensors) -> Tensors:
    """Apply a function from rows to rows. Objects with as many `parts` go together, as a chunk pays for its largest."""
    order = tf.argsort(objects["parts"])
    specs = {name: tf.TensorSpec((None, *x.shape[1:]), x.dtype) for name, x in objects.items()}
    traced = tf.function(function, autograph=False).get_concrete_function(specs)
    chunks = (tf.size(order) + _CHUNK - 1) // _CHUNK
    results = {
        name: tf.TensorArray(x.dtype, chunks, element_shape=x.shape, infer_shape=False)
        for name, x in traced.structured_outputs.items()
    }

    def step(i: Tensor, results: Tensors) -> tuple[Tensor, Tensors]:
        rows = order[i * tf.size(order) // chunks : (i + 1) * tf.size(order) // chunks]
        outputs = traced({name: tf.gather(x, rows) for name, x in objects.items()})
        return i + 1, {name: array.write(i, outputs[name]) for name, array in results.items()}

    results = tf.while_loop(lambda i, _: i < chunks, step, (0, results), parallel_iterations=2)[1]
    return {name: tf.gather(array.concat(), tf.math.invert_permutation(order)) for name, array in results.items()}


def _apart(function: Callable[[Tensors], Any], names: tuple[str, ...] = ()) -> Callable[[Tensors], Any]:
    """A function of these inputs, or of all, that is traced once and stays a call in the graph.

    Inlined in nested loops, it would take a server several times as long to optimise, whenever it loads a version.
    """
    traced = tf.function(lambda inputs: function(inputs), autograph=False, experimental_attributes={"_noinline": True})
    return lambda inputs: traced({name: inputs[name] for name in names or inputs})


class _Signatures:
    """Each row is a group of its own in every network, so no row can disturb another."""

    def __init__(self, model: Any, size: int) -> None:
        self.model, self.taxonomy = model, model.taxonomy
        self.vocabulary, self.conditions = Vocabulary(model.taxonomy), Conditions(model)
        self._count = _apart(partial(flaw_counts, self.taxonomy), _DRAWN)
        self._write = _apart(partial(write_layouts, self.vocabulary, size=size), (*_DRAWN, "error"))
        specs = [tf.TensorSpec(*_INPUTS[name]) for name in ("category", "parts", "where", "seed")]
        self._generate = tf.function(self._generated, input_signature=specs, autograph=False)  # traced once for two

    def _objects(self, category: Tensor, seed: Tensor, temperature: float = 1.0) -> Tensors:
        index, error = self.vocabulary.category(category)
        chance = {"keys": seed_keys(seed), "temperature": tf.fill(tf.shape(index), temperature)}
        return {"category": index, "error": error, "attributes": tf.gather(self.conditions.defaults, index), **chance}

    def _answer(self, draw: Callable[[Tensors], Tensors], objects: Tensors, first: Any = lambda rows: None) -> Tensors:
        def answer(rows: Tensors) -> Tensors:
            return self._write(
                rows | fewest_flaws(_apart(draw), self._count, rows, self.taxonomy.slot_count, first(rows))
            )

        return _in_chunks(answer, objects)

    def serving_default(self, category: Tensor, parts: Tensor, seed: Tensor) -> Tensors:
        return self._generate(category, parts, tf.fill(tf.shape(category), ""), seed)

    def generate(self, category: Tensor, parts: Tensor, where: Tensor, seed: Tensor) -> Tensors:
        return self._generate(category, parts, where, seed)

    def _generated(self, category: Tensor, parts: Tensor, where: Tensor, seed: Tensor) -> Tensors:
        objects = self._objects(category, seed)
        request, error = self.vocabulary.request(objects["category"], parts, may_be_empty=True)
        open_requests = np.array([part_request(self.model, each, None) for each in self.taxonomy])
        request = tf.where(request == ANY, tf.gather(open_requests, objects["category"]), request)
        attributes, refusal = self.conditions.read(objects["category"], where)
        objects |= graphs.choose(self.model, objects | {"request": request, "attributes": attributes})
        error, count = first_error(objects["error"], error, refusal), tf.reduce_sum(objects["present"], axis=1)
        return self._answer(self._draw, objects | {"error": error, "parts": tf.cast(count, "int32")})

    def _draw(self, objects: Tensors) -> Tensors:
        drawn = graphs.draw(self.model, objects, Rows(tf.reduce_max(objects["parts"])))
        return drawn | {"present": objects["present"], "order": tf.zeros_like(objects["present"], "int32")}

    def _read(self, objects: Tensors, names: Tensor, boxes: Tensor, masks: Tensor) -> Tensors:
        entries = read_layouts(self.vocabulary, objects["category"], names, boxes, masks)
        error = first_error(objects["error"], entries["error"])
        return objects | entries | {"error": error, "parts": tf.reduce_sum(entries["counts"], axis=1)}

    def redraw(self, category: Tensor, names: Tensor, boxes: Tensor, masks_bytes: Tensor, seed: Tensor) -> Tensors:
        def as_it_is(rows: Tensors) -> Tensors:
            objects = to_slots(self.taxonomy, rows)
            is_boxes = tf.gather([not each.has_masks for each in self.taxonomy], rows["category"])
            return objects | {"order": objects["entry"], "usable": rows["has_mask"][:, 0] > 0, "final": is_boxes}

        objects = self._read(self._objects(category, seed), names, boxes, masks_bytes)
        return self._answer(partial(graphs.redraw, self.model), objects, as_it_is)

    def add_parts(
        self, category: Tensor, names: Tensor, boxes: Tensor, masks_bytes: Tensor, parts: Tensor, seed: Tensor
    ) -> Tensors:
        objects = self._read(self._objects(category, seed, ADDING_TEMPERATURE), names, boxes, masks_bytes)
        index, have = objects["category"], objects["counts"]
        request, error = self.vocabulary.request(index, parts, may_be_empty=False)
        full = cannot_add(request, have, tf.gather(self.vocabulary.capacity, index))
        words = "This object already has ", tf.as_string(have), " of '", tf.gather(self.vocabulary.parts, index), "'."
        error = first_error(objects["error"], error, first_in_row(error_if(full, *words)))
        return self._answer(partial(graphs.complete, self.model), objects | {"request": request, "error": error})


def write_saved_model(model: Generator, folder: Path, size: int) -> None:
    """Write the signatures that the model can serve, with warm-up requests."""
    methods, signatures = _Signatures(model, size), {}
    for name in ("serving_default", "generate", *("redraw", "add_parts") * isinstance(model, OpalNet)):
        method = getattr(methods, name)
        specs = [tf.TensorSpec(*_INPUTS[key], name=key) for key in inspect.signature(method).parameters]
        signatures[name] = tf.function(method, input_signature=specs, autograph=False)
    # As constants, the weights need no reading on each call. The optimizer and the traced training step stay behind.
    with keras.StatelessScope([(weight, tf.constant(weight.numpy())) for weight in model.weights]):
        traced = {name: function.get_concrete_function() for name, function in signatures.items()}
    tf.saved_model.save(tf.Module(), str(folder), traced)
    _write_warm_up(model, signatures, folder / "assets.extra" / "tf_serving_warmup_requests")


def _write_warm_up(model: Generator, signatures: dict[str, Callable[..., Tensors]], path: Path) -> None:
    category = model.taxonomy[0]
    row = {
        "category": category.name,
        "parts": category.parts[-1],
        "where": "",
        "seed": 0,
        "names": category.parts[:1],
        "boxes": [[-1, -1, 1, 1]],
        "masks_bytes": "",
    }
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, signature in signatures.items():
            for rows, outputs in itertools.product((1, _CHUNK), _WARM_OUTPUTS):
                log = prediction_log_pb2.PredictionLog()
                request = log.predict_log.request
                request.model_spec.signature_name = name
                request.output_filter.extend(outputs)
                for spec in signature.input_signature:  # type: ignore[attr-defined]
                    values = np.array([row[spec.name]] * rows, spec.dtype.as_numpy_dtype)
                    request.inputs[spec.name].CopyFrom(tf.make_tensor_proto(values, spec.dtype))
                writer.write(log.SerializeToString())
