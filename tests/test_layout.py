import base64
import dataclasses
import io
import json
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from opal_keras import Layout, OpalError, Part
from opal_keras.palette import PALETTE

VERSION_1 = Path(__file__).parent / "fixtures" / "layout_v1.json"
FULL = np.full((64, 64), 255, "uint8")
TABLE = Layout(
    "table",
    (Part("leg", (0.5, 0, 1, 1), FULL), Part("leg", (-1, 0, -0.5, 1), FULL), Part("top", (-1, -1, 1, 0), FULL)),
    ("top", "drawer", "leg"),
)


@st.composite
def layouts(draw):
    labels = draw(st.lists(st.text(min_size=1), min_size=1, max_size=4, unique=True))
    parts = []
    for name in draw(st.lists(st.sampled_from(labels), min_size=1, max_size=5)):
        x, y, width, height = draw(st.tuples(*[st.floats(-3, 3)] * 2, *[st.floats(0.001, 3)] * 2))
        seed = draw(st.none() | st.integers(0, 99))
        mask = None if seed is None else np.random.default_rng(seed).integers(0, 256, (64, 64), "uint8")
        parts.append(Part(name, (x, y, x + width, y + height), mask, draw(st.booleans())))
    return Layout("thing", parts, labels)


def test_a_version_1_file_opens():
    """Users hold such files. Never rewrite the fixture: add one for each new version."""
    layout = Layout.load(VERSION_1)
    assert (layout.category, layout.labels) == ("crème brûlée", ("spoon", "dish", "flame"))
    assert layout.names == ("dish", "flame", "flame")
    assert layout.boxes.tolist() == [[-1, 0, 1, 0.5], [-0.5, -0.5, 0, 0], [0.25, -0.5, 0.75, 0]]
    assert (layout.parts[0].mask == 255).all()
    assert np.array_equal(layout.parts[1].mask, np.tril(FULL))
    assert layout.parts[2].mask is None


@given(layouts())
def test_json_round_trip_is_exact(layout):
    again = Layout.from_json(json.dumps(layout.to_dict()))
    assert again == layout and hash(again) == hash(layout)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_by_an_editor_opens(tmp_path, encoding):
    text = json.dumps(json.loads(VERSION_1.read_text()), indent=2, ensure_ascii=False, sort_keys=True)
    (tmp_path / "a.json").write_text(text, encoding, newline="\r\n")
    assert Layout.load(tmp_path / "a.json") == Layout.load(VERSION_1)


def _with_part(**fields):
    return {"parts": [{"name": "top", "box": [0, 0, 1, 1], **fields}]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "coco"}, "opal-layout"),
        ({"version": 2}, "version 2"),
        ({"category": 7}, "category"),
        ({"category": " "}, "empty"),
        ({"category": "\ud800"}, "Unicode"),
        ({"labels": ["top", "top"]}, "each once"),
        ({"parts": []}, "from 1 to"),
        ({"parts": ["top"]}, "name"),
        (_with_part(name="lid"), "'lid' is not among"),
        (_with_part(box=[0, 0, 1]), "x0 < x1"),
        (_with_part(box=[1, 0, 0, 1]), "x0 < x1"),
        (_with_part(box=[0, 0, "1", 1]), "four finite numbers"),
        (_with_part(box=[0, 0, float("nan"), 1]), "four finite numbers"),
        (_with_part(locked="no"), "true or false"),
        (_with_part(mask="AAAA"), "damaged"),
        (_with_part(mask=[1]), "damaged"),
        (_with_part(mask=base64.b64encode(zlib.compress(bytes(10**6))).decode()), "damaged"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, change, cause):
    (tmp_path / "bad.json").write_text(json.dumps(TABLE.to_dict() | change))
    with pytest.raises(OpalError, match=f"bad.json.*{cause}"):
        Layout.load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not valid JSON"),
        (b"\x89PNG", "not valid JSON"),
        (b"[" * 10**5, "not valid JSON"),
        (b" " * 5 * 10**6, "4 MB"),
    ],
    ids=["empty", "picture", "nested", "huge"],
)
def test_what_is_not_json_is_refused(tmp_path, content, cause):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(OpalError, match=cause):
        Layout.load(tmp_path / "bad.json")


def test_nothing_changes_a_layout():
    mask = FULL.copy()
    part = Part("top", (0, 0, 1, 1), mask)
    mask[:] = 0
    assert part.mask.all()
    with pytest.raises(ValueError, match="read-only"):
        part.mask[0, 0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        TABLE.category = "chair"


@pytest.mark.parametrize(
    ("selector", "positions"),
    [("leg", [0, 1]), ("leg#1", [1]), ("LEG#2", [0]), (2, [2]), (["top", "leg#2", 0], [0, 2]), ([], [])],
)
def test_selectors(selector, positions):
    assert TABLE.select(selector) == positions


@pytest.mark.parametrize(
    ("selector", "message"),
    [("lge", "Did you mean 'leg'"), ("drawer", "has no 'drawer'"), ("leg#3", "leg#1 to leg#2"), (3, "from 0 to 2")],
)
def test_a_bad_selector_says_what_there_is(selector, message):
    with pytest.raises(OpalError, match=message):
        TABLE.select(selector)


def test_box_edits_change_the_chosen_boxes_only():
    for edited, box in [
        (TABLE.move("leg#1", 0.25, -0.5, follow=False), (-0.75, -0.5, -0.25, 0.5)),
        (TABLE.scale("leg#1", 2, follow=False), (-1.25, -0.5, -0.25, 1.5)),
        (TABLE.scale("leg#1", 2, 0.5, follow=False), (-1.25, 0.25, -0.25, 0.75)),
        (TABLE.reshape("leg#1", (0, 1, 2, 3), follow=False), (0, 1, 2, 3)),
    ]:
        assert edited.parts == (TABLE.parts[0], Part("leg", box, FULL), TABLE.parts[2])


@pytest.mark.parametrize("factor", [0, -1, float("nan"), float("inf"), 1e9, 1e-9])
def test_an_impossible_scale_is_refused(factor):
    with pytest.raises(OpalError, match="Received"):
        TABLE.scale("top", factor)


def test_maps_hold_labels_and_instances():
    assert np.array_equal(TABLE.label_map(16), np.kron([[1, 1, 1, 1], [3, 0, 0, 3]], np.ones((8, 4))))
    assert np.array_equal(TABLE.instance_map(16), np.kron([[3, 3, 3, 3], [2, 0, 0, 1]], np.ones((8, 4))))
    assert np.array_equal(TABLE.image(16), PALETTE[TABLE.label_map(16)])
    assert Image.open(io.BytesIO(TABLE._repr_png_())).tobytes() == TABLE.image().tobytes()


def test_a_box_past_the_edge_is_not_cut_off():
    moved = TABLE.move("leg#2", 2, 0)
    assert moved.frame == (-1, -2, 3, 2)
    assert np.bincount(moved.instance_map(64).ravel())[1:].tolist() == [8 * 16, 8 * 16, 32 * 16]


@pytest.mark.parametrize("size", [0, 15, 8193, 128.0, "128"])
def test_a_bad_size_is_refused(size):
    with pytest.raises(OpalError, match="from 16 to 8192"):
        TABLE.label_map(size)


def test_layouts_and_rendering_load_no_backend():
    code = "import sys, opal_keras.rendering; print({'keras', 'tensorflow', 'jax', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
