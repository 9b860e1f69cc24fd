import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from opal_keras import Layout, OpalError, Part
from tests import drawn

NAMES = ["tail", "background", "saddle", "head", "leg", "body"]
COLOURS = np.uint8([[9, 9, 200], [0, 0, 0], [1, 2, 3], [200, 9, 9], [9, 200, 9], [90, 90, 90]])


def horse():
    """Off centre in a wide picture, finer than 64-pixel masks, with a void pixel and ids in no order of ours."""
    values = np.ones((450, 700), "uint8")
    enlarged = cv2.resize(drawn.label_map("horse", 1), (384, 384), interpolation=cv2.INTER_NEAREST)
    enlarged[(enlarged == 1) & (np.random.default_rng(0).random(enlarged.shape) < 0.02)] = 0
    values[60:444, 150:534] = np.uint8([1, 5, 3, 4, 0])[enlarged]
    values[3, 3] = 255
    return values


def write(folder, kind):
    folder.mkdir()
    values = horse() if kind in ("grey", "indexed", "16-bit") else horse() % 254
    colours = COLOURS.take(values, axis=0, mode="clip")
    pixels = {
        "16-bit": values.astype("uint16"),
        "grey RGB": np.dstack([values] * 3),
        "RGB": colours,
        "RGBA": np.dstack([colours, np.uint8(values != 1) * 255]),
    }.get(kind, values)
    picture = Image.fromarray(pixels)
    if "indexed" in kind:
        picture.putpalette(COLOURS.tobytes() + bytes(750))
        picture.info["transparency"] = 1
    if kind in ("RGB", "RGBA", "indexed colours"):
        lines = (f"{name}:{r},{g},{b}::\n" for name, (r, g, b) in zip(NAMES, COLOURS, strict=True))
        (folder / "labelmap.txt").write_text("".join(lines))
    else:
        (folder / "labels.txt").write_text("\n".join(NAMES))
    picture.save(folder / "a.png")
    return folder / "a.png"


KINDS = ["grey", "indexed", "16-bit", "grey RGB", "RGB", "RGBA", "indexed colours"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_map_comes_back_as_it_was_and_a_new_part_gets_its_own_value(tmp_path, kind):
    path = write(tmp_path / "horse", kind)
    Layout.from_label_map(path).save(tmp_path / "a.json")
    layout = Layout.load(tmp_path / "a.json")
    assert (layout.category, layout.labels) == ("horse", ("tail", "saddle", "head", "leg", "body"))
    layout.image().save(tmp_path / "b.png")
    with Image.open(path) as before, Image.open(tmp_path / "b.png") as after:
        assert (after.mode, after.getpalette(), after.info) == (before.mode, before.getpalette(), before.info)
        assert np.array_equal(after, before) and np.array_equal(layout.label_map(), before)

    saddled = replace(layout, parts=(*layout.parts, Part("saddle", (-0.1, -0.5, 0.2, -0.2)))).scale("head", 0.5)
    saddled.image().save(path)
    again = Layout.from_label_map(path)
    assert sorted(again.names) == sorted(saddled.names)


@given(st.integers(0, 999), st.integers(1, 90), st.integers(1, 90), st.sampled_from([1, 3, 100]))
def test_any_array_comes_back_exactly(seed, height, width, labels):
    values = np.random.default_rng(seed).integers(0, labels + 1, (height, width))
    values[-1, -1] = 1
    layout = Layout.from_label_map(values, [f"part {i}" for i in range(labels)])
    assert np.array_equal(Layout.from_json(json.dumps(layout.to_dict())).label_map(), values)


def test_a_moved_part_keeps_every_pixel_and_the_rest_stays():
    values = horse()
    layout = Layout.from_label_map(values, NAMES)
    pixel = 2 / max(cv2.boundingRect(np.uint8((values != 1) & (values != 255)))[2:])
    expected = np.where(values == 3, 1, values)
    expected[np.roll(values == 3, (-70, -90), (0, 1))] = 3
    assert np.array_equal(layout.move("head", -90 * pixel, -70 * pixel).label_map(), expected)
    assert np.array_equal(layout.move("head", -9, 0).label_map(), np.where(values == 3, 1, values))
    assert np.array_equal(layout.mirror().mirror().label_map(), values)
    assert (layout.mirror().label_map() == 5).sum() == (values == 5).sum()


def test_a_redrawn_mask_changes_only_the_pixels_near_its_change():
    layout = Layout.from_label_map(horse(), NAMES)
    mask = layout.parts[0].mask.copy()
    mask[:12, 26:38] = 0
    changed = replace(layout, parts=(replace(layout.parts[0], mask=mask), *layout.parts[1:])).label_map() != horse()
    _, _, body_width, body_height = cv2.boundingRect(np.uint8(horse() == 5))
    _, _, width, height = cv2.boundingRect(np.uint8(changed))
    assert 11 <= 64 * width / body_width <= 17 and 11 <= 64 * height / body_height <= 15


def test_a_taxonomy_tells_instances_from_fragments():
    values = drawn.label_map("horse", 1)
    values[:, 66:70] *= values[:, 66:70] != 1
    labels, taxonomy = drawn.LABELS["horse"], drawn.dataset().taxonomy
    known, unknown = (Layout.from_label_map(values, labels, name, taxonomy) for name in ("horse", "zebra"))
    assert (known.names.count("body"), unknown.names.count("body")) == (1, 2)
    assert known.names.count("leg") > 1 and known.norms == taxonomy["horse"].norms
    assert np.array_equal(known.label_map(), values)


def test_a_short_palette_grows_for_a_new_part(tmp_path):
    picture = Image.fromarray(np.eye(40, dtype="uint8"))
    picture.putpalette([0, 0, 0, 9, 9, 9])
    picture.save(tmp_path / "a.png")
    layout = Layout.from_label_map(tmp_path / "a.png", ["line", "unused", "dot"])
    replace(layout, parts=(*layout.parts, Part("dot", (0.5, -1, 1, -0.5)))).image().save(tmp_path / "b.png")
    assert np.unique(Image.open(tmp_path / "b.png")).tolist() == [0, 1, 3]


def test_a_part_that_the_map_has_no_value_for_is_refused():
    layout = Layout.from_label_map(horse(), NAMES)
    with pytest.raises(OpalError, match=r"labels\.txt has no 'horn'"):
        replace(layout, parts=[Part("horn", (0, 0, 1, 1))], labels=["horn"]).label_map()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((4, 4), int),), "needs `labels`"),
        ((np.ones((4, 4), int), "head"), "list of names"),
        ((np.zeros((4, 4), int), ["head"]), "all background"),
        ((np.full((4, 4), 2), ["head"]), "value 2 has no name"),
        ((np.ones((4, 4)), ["head"]), "whole numbers"),
        ((np.ones((4, 4, 3), int), ["head"]), "whole numbers"),
        ((np.ones((1, 9000), int), ["head"]), "at most 8192"),
        (("missing.png",), "missing.png: No such file"),
        (("bare.png",), "bare.png: There is no labels.txt"),
        (("photo.jpg", ["head"]), "photo.jpg: A label map is a PNG"),
        (("cut.png", ["head"]), "cut.png: Cannot be read as a PNG"),
    ],
)
def test_a_bad_map_is_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name in ("bare.png", "photo.jpg"):
        Image.new("L", (8, 8), 1).save(name)
    (tmp_path / "cut.png").write_bytes((tmp_path / "bare.png").read_bytes()[:50])
    with pytest.raises(OpalError, match=message):
        Layout.from_label_map(*arguments)


@pytest.mark.parametrize(
    "change",
    [
        {"picture": "AAAA"},
        {"instances": None},
        {"inks": {"": 300}},
        {"inks": {}},
        {"parts": []},
        {"legend": ["../x.txt", "a"]},
    ],
)
def test_a_damaged_source_map_is_refused(change):
    data = Layout.from_label_map(np.eye(8, dtype=int), ["line"]).to_dict()
    with pytest.raises(OpalError, match="source_map"):
        Layout.from_dict(data | {"source_map": data["source_map"] | change})
