"""The SavedModel: its three signatures, and the requests that warm a server up."""

import inspect
import itertools
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from opal_keras.layers.basic import Tensor
from opal_keras.layers.packing import Packing
from opal_keras.models import OpalNet
from opal_keras.models.engine import Tensors
from opal_keras.models.generator import Generator
from opal_keras.models.part_lists import cannot_add
from opal_keras.serving.layouts import order_with_new_parts, read_layouts, write_layouts
from opal_keras.serving.requests import Vocabulary, error_if, first_error, first_in_row, seed_keys

_CHUNK = 64  # objects computed together: enough to hide the cost of launching ops, and memory stays bounded
_ADDING_TEMPERATURE = inspect.signature(OpalNet.add_parts).parameters["temperature"].default
# A session optimises the graph anew for each set of outputs that it is asked for. The second is the gRPC recipe's.
_WARM_OUTPUTS = ((), ("png_bytes", "error"))
_INPUTS = {
    "category": ((None,), "string"),
    "parts": ((None,), "string"),
    "seed": ((None,), "int64"),
    "names": ((None, None), "string"),
    "boxes": ((None, None, None), "float32"),  # a fixed 4 would let one misshapen row fail its whole batch
    "masks_bytes": ((None,), "string"),
}


def _in_chunks(function: Callable[[Tensors], Tensors], objects: Tensors) -> Tensors:
    """Apply a function from rows to rows. Objects with as many parts go together, as a chunk pays for its largest."""
    order = tf.argsort(tf.reduce_sum(objects["present"], axis=1))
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


class _Signatures:
    """Each row is a group of its own in every network, so no row can disturb another."""

    def __init__(self, model: Generator, size: int) -> None:
        self.model, self.size, self.vocabulary = model, size, Vocabulary(model.taxonomy)

    def _objects(self, category: Tensor, seed: Tensor, temperature: float = 1.0) -> Tensors:
        index, error = self.vocabulary.category(category)
        heat = tf.fill(tf.shape(index), temperature)
        return {"category": index, "error": error, "keys": seed_keys(seed), "temperature": heat}

    def serving_default(self, category: Tensor, parts: Tensor, seed: Tensor) -> Tensors:
        objects = self._objects(category, seed)
        request, error = self.vocabulary.request(objects["category"], parts, may_be_empty=True)
        present = self.model.part_lists.choose(objects["category"], request, objects["keys"])
        return _in_chunks(self._draw, objects | {"present": present, "error": first_error(objects["error"], error)})

    def _draw(self, objects: Tensors) -> Tensors:
        present = objects["present"]
        rows = tf.cast(tf.reduce_max(tf.reduce_sum(present, axis=1)), "int32")
        drawn = self.model.draw(objects, rows, group=1)
        masks = Packing(present, rows, group=1).unpack(drawn["masks"]) if "masks" in drawn else None
        in_order = {"boxes": drawn["boxes"], "order": tf.zeros_like(present, "int32")}
        return write_layouts(self.vocabulary, objects | in_order, masks, self.size)

    def _read(self, objects: Tensors, names: Tensor, boxes: Tensor, masks: Tensor) -> Tensors:
        layouts = read_layouts(self.vocabulary, objects["category"], names, boxes, masks)
        return objects | layouts | {"error": first_error(objects["error"], layouts["error"])}

    def _with_masks(self, objects: Tensors, kept: Tensor, locked: Tensor) -> Tensors:
        masks = None
        if self.model.draws_masks:
            given = objects["has_masks"][:, None]
            masks = self.model.redraw_masks(objects | {"strength": 1 - kept * given, "locked": locked * given})["masks"]
        return write_layouts(self.vocabulary, objects, masks, self.size)

    def redraw(self, category: Tensor, names: Tensor, boxes: Tensor, masks_bytes: Tensor, seed: Tensor) -> Tensors:
        objects = self._read(self._objects(category, seed), names, boxes, masks_bytes)
        return _in_chunks(lambda rows: self._with_masks(rows, rows["present"], tf.zeros_like(rows["present"])), objects)

    def add_parts(
        self, category: Tensor, names: Tensor, boxes: Tensor, masks_bytes: Tensor, parts: Tensor, seed: Tensor
    ) -> Tensors:
        objects = self._read(self._objects(category, seed, _ADDING_TEMPERATURE), names, boxes, masks_bytes)
        index, known, have = objects["category"], objects["present"], objects["counts"]
        request, error = self.vocabulary.request(index, parts, may_be_empty=False)
        full = cannot_add(request, have, tf.gather(self.vocabulary.capacity, index))
        words = "This object already has ", tf.as_string(have), " of '", tf.gather(self.vocabulary.parts, index), "'."
        error = first_error(objects["error"], error, first_in_row(error_if(full, *words)))
        request = tf.where((error == "")[:, None], request, 0)
        present = self.model.part_lists.grow(index, known, request, objects["keys"])
        order = order_with_new_parts(known, objects["order"], present)
        return _in_chunks(
            self._complete, objects | {"present": present, "known": known, "order": order, "error": error}
        )

    def _complete(self, objects: Tensors) -> Tensors:
        objects = objects | self.model.complete_boxes(objects)
        known = objects.pop("known")
        return self._with_masks(objects, known, known)


def write_saved_model(model: Generator, folder: Path, size: int) -> None:
    """Write the signatures that the model can serve, with warm-up requests."""
    methods, signatures = _Signatures(model, size), {}
    for name in ("serving_default", *("redraw", "add_parts") * isinstance(model, OpalNet)):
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
