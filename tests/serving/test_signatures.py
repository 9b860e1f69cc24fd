import io
import itertools
from collections import Counter
from dataclasses import replace

import keras
import numpy as np
import pytest
from PIL import Image

from opal_keras import OpalError, Part
from opal_keras.palette import PALETTE
from tests import drawn

pytestmark = [
    pytest.mark.keras,
    pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="a TensorFlow graph"),
]


def request(category, parts="", seed=0):
    return {"category": category, "parts": parts, "seed": seed}


def sent(layout, seed=0, width=9, **changes):
    """A layout as a row, padded as a client pads it."""
    spare = width - len(layout.parts)
    return {
        "category": layout.category,
        "names": [*layout.names, *[""] * spare],
        "boxes": np.pad(layout.boxes, ((0, spare), (0, 0))),
        "masks_bytes": b"".join(part.mask.tobytes() for part in layout.parts if part.mask is not None),
        "seed": seed,
        **changes,
    }


def batched(*requests):
    """The rows of several requests as the server's batcher joins them: each tensor padded with its first element."""
    joined = [dict(row) for rows in requests for row in rows]
    for name, dtype in (("names", object), ("boxes", "float32")):
        tensors = [np.array([row[name] for row in rows], dtype) for rows in requests]
        largest = np.max([tensor.shape for tensor in tensors], axis=0)[1:]
        padded = [np.full((len(tensor), *largest), tensor.flat[0], dtype) for tensor in tensors]
        for tensor, target in zip(tensors, padded, strict=True):
            target[tuple(map(slice, tensor.shape))] = tensor
        for row, value in zip(joined, np.concatenate(padded), strict=True):
            row[name] = value
    return joined


def assert_is(reply, layout):
    count = len(layout.parts)
    assert reply["error"] == b""
    assert [name.decode() for name in reply["names"]] == [*layout.names, *[""] * (len(reply["names"]) - count)]
    assert tuple(name.decode() for name in reply["labels"] if name) == layout.labels
    np.testing.assert_allclose(reply["boxes"][:count], layout.boxes, atol=1e-3)
    masks = np.frombuffer(reply["masks_bytes"], "uint8").astype(int)
    expected = np.frombuffer(sent(layout)["masks_bytes"], "uint8")
    assert len(masks) == len(expected) and np.abs(masks - expected).max(initial=0) <= 2
    assert np.mean(reply["label_map"] != layout.label_map(len(reply["label_map"]))) < 2e-3


def assert_refused(reply, words):
    assert words in reply["error"].decode()
    assert not any(
        np.any(value if name in ("boxes", "label_map") else np.array(value, "S") != b"")
        for name, value in reply.items()
        if name != "error"
    )


def test_a_row_is_the_first_object_of_its_seed_in_any_batch(model, serve):
    kinds = [("horse", ""), ("person", ""), ("horse", "head,body,leg=3"), ("person", "leg,torso"), ("sign", "")]
    seeds = [0, 1, -1, 2**32, 2**63 - 1, -(2**63), *range(7, 15)]  # more rows than are computed together
    rows = [request(*kind, seed) for seed in seeds for kind in kinds]
    replies = serve("serving_default", rows)
    layouts = [model.generate(row["category"], row["parts"] or None, seed=row["seed"])[0] for row in rows]
    for reply, layout in zip(replies, layouts, strict=True):
        assert_is(reply, layout)
    assert_is(serve("serving_default", rows[7:8])[0], model.generate(*kinds[2], seed=1)[0])
    # Left to choose, a seed may pick the very parts that another row asks for, and so draw the same object.
    assert len({reply["png_bytes"] for reply in replies}) == len(set(layouts)) >= 3 * len(seeds)
    picture = Image.open(io.BytesIO(replies[0]["png_bytes"]))
    assert np.array_equal(picture, replies[0]["label_map"])
    assert np.array_equal(picture.convert("RGB"), PALETTE[replies[0]["label_map"]])


def test_requests_are_read_as_python_reads_them(model, serve):
    terms = ["leg", " LEG\u00a0", "leg = 2", "leg=0", "leg=5", "leg=", "leg=-1", "leg=1=1", "head", "lge", "=", ""]
    rows = [request("horse", ",".join(pair)) for pair in itertools.product(terms, repeat=2)]
    rows += [request(name, "left arm") for name in ("Person ", "people", "", "é")]
    rows += [request(" road_SIGN", parts) for parts in ("Plate, round", "a=b", "a=b=1,post", "plate")]
    refused = 0
    for row, reply in zip(rows, serve("serving_default", rows), strict=True):
        try:
            (layout,) = model.generate(row["category"], row["parts"])
        except OpalError:
            assert_refused(reply, ".")
            refused += 1
        else:
            assert_is(reply, layout)
    assert 50 < refused < len(rows) - 30


def test_conditions_are_read_as_python_reads_them(model, serve):
    texts = "", "pose=left", " Pose = HEAD_on ,", "pose=up", "pose", "size=2", "pose=left,pose=right", "pose=right"
    rows = [request(category) | {"where": text} for category in ("horse", "person") for text in texts]
    drawn = set()
    for row, reply in zip(rows, serve("generate", rows), strict=True):
        try:
            (layout,) = model.generate(row["category"], where=row["where"])
        except OpalError:
            assert_refused(reply, ".")
        else:
            assert_is(reply, layout)
            drawn.add(layout)
    assert Counter(layout.category for layout in drawn) == {"horse": 3, "person": 1}


def test_bad_rows_get_their_own_errors_even_in_a_batch_of_nothing_else(serve):
    cases = {
        "Unknown category 'hrose'. Choose from: horse, person, Road sign.": request("hrose"),
        "Unknown category '\ufffd'": request(b"\xff"),
        "Unknown horse part 'wing'. Choose from: body, head, leg, tail.": request("horse", "head,wing,fin"),
        "must be from 0 to 4. Received: 5.": request("horse", "leg=4,leg"),
        "small whole number": request("horse", "leg=" + "9" * 30),
        "at most 16384 bytes": request("horse", "leg," * 5000),
    }
    for words, reply in zip(cases, serve("serving_default", list(cases.values())), strict=True):
        assert_refused(reply, words)


def test_redraw_is_pythons_and_a_bad_row_fails_alone(model, serve):
    horse, person = drawn.dataset().select("horse")[0], drawn.dataset().select("person")[0]
    bare = replace(person, parts=[Part(part.name, part.box) for part in reversed(person.parts)])
    good = [horse, horse.scale("head", 3).move("body", 0.3, 0), bare, model.generate("sign")[0]]
    boxes = sent(horse)["boxes"]
    bad = {
        "The box of 'body'": sent(horse, boxes=boxes * np.nan),
        "x0 < x1": sent(horse, boxes=-boxes),
        "within 1000": sent(horse, boxes=boxes * 1e30),
        "Unknown horse part 'wing'": sent(horse, names=["wing", *[""] * 8]),
        "must be from 0 to 4": sent(horse, names=["leg"] * 9, boxes=boxes[[0] * 9]),
        "Name at least one": sent(horse, names=[""] * 9),
        "4096 bytes for each": sent(horse, masks_bytes=b"\0" * 10**6),
        "Unknown category": sent(horse, category="cow"),
    }
    replies = serve("redraw", [*bad.values(), *(sent(layout, seed=3) for layout in good)])
    for words, reply in zip(bad, replies, strict=False):
        assert_refused(reply, words)
    for layout, reply in zip(good, replies[len(bad) :], strict=True):
        assert_is(reply, model.redraw(layout, seed=3))
    assert_refused(serve("redraw", [sent(horse, boxes=boxes[:1])])[0], "Each name needs a box")


def test_add_parts_is_pythons_and_a_bad_row_fails_alone(model, serve):
    (horse,), (sign,) = model.generate("horse", "body,leg=2"), model.generate("sign", "post")
    turned = replace(horse, parts=horse.parts[::-1]).move("body", 2, 0, follow=False)
    good = [(horse, "tail"), (horse, "leg"), (turned, "head,leg=4,tail"), (sign, "Plate, round")]
    bad = {"already has 1 of 'body'": "body", "already has 2 of 'leg'": "leg=2", "Name at least": "", "'wing'": "wing"}
    rows = [sent(layout, 5, parts=parts) for layout, parts in good + [(horse, parts) for parts in bad.values()]]
    replies = serve("add_parts", [*rows, sent(horse, parts="tail", boxes=np.full((9, 4), np.nan))])
    for (layout, parts), reply in zip(good, replies, strict=False):
        assert_is(reply, model.add_parts(layout, parts, seed=5))
    for words, reply in zip([*bad, "The box of"], replies[len(good) :], strict=True):
        assert_refused(reply, words)
    assert all(part.mask.tobytes() in replies[2]["masks_bytes"] for part in horse.parts)


def test_the_batchers_padding_adds_no_part(model, serve):
    legs, horse, person = (
        model.generate(*asked)[0] for asked in [("horse", "leg=2"), ("horse", "body,head,leg=4"), ("person", "torso")]
    )
    bare = replace(legs, parts=[Part(part.name, part.box) for part in legs.parts])
    broken = sent(legs, width=2, boxes=np.full((2, 4), np.nan))
    # The later rows of a request are padded with the name and the coordinate that start its first row.
    requests = [[sent(bare, width=2)], [sent(horse, width=6)], [broken, sent(person, width=2), sent(legs, width=2)]]
    replies = serve("redraw", batched(*requests))
    assert_refused(replies.pop(2), "The box of 'leg'")
    for reply, layout in zip(replies, [bare, horse, person, legs], strict=True):
        assert_is(reply, model.redraw(layout, seed=0))
    replies = serve("add_parts", batched(*([sent(x, width=len(x.parts), parts="tail")] for x in (legs, horse))))
    for reply, layout in zip(replies, [legs, horse], strict=True):
        assert_is(reply, model.add_parts(layout, "tail", seed=0))


def test_a_misshapen_request_fails_alone(model, serve):
    (horse,) = model.generate("horse", "body,head,leg=2")
    good, redrawn = sent(horse, width=4), model.redraw(horse, seed=0)
    bad = {
        "four coordinates": {"boxes": np.pad(horse.boxes, ((0, 0), (0, 1)), constant_values=0.9)},
        "Each box needs a name": {"boxes": np.tile(horse.boxes, (2, 1))},
        "Each name needs a box": {"names": [*horse.names, "tail"]},
        "The box of": {"boxes": horse.boxes[:1]},
    }
    for words, change in bad.items():
        before, refused, after = serve("redraw", batched([good], [good | change], [good]))
        assert_refused(refused, words)
        assert_is(before, redrawn)
        assert_is(after, redrawn)
    assert_refused(serve("redraw", [good | {"boxes": horse.boxes[:, :3]}])[0], "four coordinates")


def test_a_name_may_hold_commas(model, serve):
    same = {
        "post,Plate, round": ["post", "Plate, round"],
        " plate,_ROUND = 2 ,a=b": ["Plate, round=2", "a=b"],
        "Plate, round,Plate, round,": ["Plate, round=2"],
    }
    *replies, refused = serve("serving_default", [request("sign", text) for text in (*same, "Plate, rounder")])
    for parts, reply in zip(same.values(), replies, strict=True):
        assert_is(reply, model.generate("sign", parts)[0])
    assert_refused(refused, "part 'Plate'")
