import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from opal_keras import Layout, OpalError, load_dataset
from opal_keras.rendering import FORMATS, Labelling, OutputFolder

KNOWN = {"horse": ("body", "head", "leg", "tail"), "person": ("head", "left arm", "leg", "torso")}
MINE = {
    "background": {"id": 3, "color": "black", "parts": []},
    "animal": {"id": 12, "color": "#ff0000", "parts": ["Horse"]},
    "limb": {"id": 0.0, "colour": [0, 0, 255.0], "parts": ["leg", "left_arm"]},
    "face": {"id": 7, "parts": "person:head"},
    "sky": {"id": 1, "parts": []},
    "*": 9,
}


def test_the_most_particular_name_decides():
    labels = Labelling.from_dict(MINE, KNOWN)
    assert labels.values("horse", KNOWN["horse"]).tolist() == [3, 12, 12, 0, 12]
    assert labels.values("person", KNOWN["person"]).tolist() == [3, 7, 0, 0, 9]
    lines = labels.text.decode().splitlines()
    assert [lines[i] for i in (0, 1, 2, 3, 9, 12)] == ["limb", "sky", "unused_2", "background", "other", "animal"]
    again = Labelling.from_dict(labels.to_dict(KNOWN), KNOWN)
    assert (again.ids, again.text, again.colours.tolist()) == (labels.ids, labels.text, labels.colours.tolist())


def test_every_picture_of_a_run_has_the_users_ids_and_colours(tmp_path, horse):
    OutputFolder(tmp_path, "horse", formats=FORMATS, labels=Labelling.from_dict(MINE, KNOWN)).write([horse], gif=True)
    own = horse.label_map()
    ids = np.where(own == 0, 3, np.where(own == horse.labels.index("leg") + 1, 0, 12))
    rgb = np.select([ids[..., None] == 12, ids[..., None] == 0], [(255, 0, 0), (0, 0, 255)])
    written = Image.open(tmp_path / "horse/0000.png")
    assert np.array_equal(written, ids) and np.array_equal(written.convert("RGB"), rgb)
    assert np.array_equal(Image.open(tmp_path / "horse/color/0000.png"), rgb)
    assert set(re.findall('fill="(#.*?)"', (tmp_path / "horse/svg/0000.svg").read_text())) == {"#ff0000", "#0000ff"}
    for name in ("horse.png", "horse.gif", "horse/layers/0000/01-body.png"):
        assert (np.array(Image.open(tmp_path / name).convert("RGB")) == (255, 0, 0)).all(-1).any()
    assert Layout.load(tmp_path / "horse/0000.json") == horse
    assert set(load_dataset(tmp_path)[0].names) == {"animal", "limb"}
    OutputFolder(tmp_path, "horse", overwrite=True).write([horse])
    assert np.array_equal(Image.open(tmp_path / "horse/0000.png"), own)


@pytest.mark.parametrize(("last", "mode"), [(255, "P"), (256, "I;16"), (65535, "I;16")])
def test_maps_are_16_bit_past_255(tmp_path, horse, last, mode):
    OutputFolder(tmp_path, "horse", labels=Labelling.from_dict({"head": last, "*": 1}, KNOWN)).write([horse])
    written = Image.open(tmp_path / "horse/0000.png")
    assert written.mode == mode and set(np.unique(written)) == {0, 1, last}
    assert (tmp_path / "horse/labels.txt").read_text().splitlines()[last] == "head"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"haed": 1}', "Did you mean 'head'? Choose from: background, *, horse, person, body"),
        ('{"x": {"id": 1, "parts": ["horse:wing"]}}', "Unknown horse part 'wing'. Choose from: body, head, leg, tail."),
        ('{"head": 1, "head": 2}', "'head' stands twice"),
        ('{"head": 1, "x": {"id": 2, "parts": ["HEAD"]}}', "'HEAD' has two ids"),
        ('{"head": {"id": 1, "color": "red"}, "leg": {"id": 1, "color": "blue"}}', "need one colour"),
        ('{"head": 0}', 'Give "background" an id'),
        ('{"head": 65536}', "from 0 to 65535"),
        ('{"head": true}', "from 0 to 65535"),
        ('{"head": {"id": 1, "color": [1.0, 0, 0]}}', "The colour of 'head'"),
        ('{"head": {"id": 1, "part": "leg"}}', "Did you mean 'parts'"),
        ('{"head": {"id": 1, "parts": 3}}', "a list of names"),
        ('["head"]', "one JSON object"),
        ("background\nhead", "must be JSON"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, words):
    (tmp_path / "mine.json").write_text(text)
    with pytest.raises(OpalError, match=rf"mine\.json.*{re.escape(words)}"):
        Labelling.load(tmp_path / "mine.json", KNOWN)


def test_no_part_is_dropped_in_silence(tmp_path, horse):
    with pytest.raises(OpalError, match="no id to these horse parts: body, tail"):
        OutputFolder(tmp_path, "horse", labels=Labelling.from_dict({"head": 1, "leg": 1}, KNOWN)).write([horse])
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("size", [(300, 100), (100, 300), (301, 250), (16, 2000)])
def test_every_format_takes_a_width_and_a_height(tmp_path, horse, size):
    OutputFolder(tmp_path, "horse", formats=FORMATS, size="{}x{}".format(*size)).write([horse], gif=True)
    pictures = [*tmp_path.glob("horse/**/*.png"), tmp_path / "horse.gif"]
    assert len(pictures) == 11 and {Image.open(path).size for path in pictures} == {size}
    label_map, coco = (
        np.array(Image.open(tmp_path / "horse/0000.png")),
        json.loads((tmp_path / "horse/coco.json").read_text()),
    )
    assert (coco["images"][0]["width"], coco["images"][0]["height"]) == size
    x, y, width, height = coco["annotations"][0]["bbox"]
    assert coco["annotations"][0]["area"] == np.count_nonzero(label_map) and len(np.unique(label_map)) == 5
    # As large as fits, in the middle, and neither stretched nor cut.
    shape = horse.boxes[:, 2:].max(0) - horse.boxes[:, :2].min(0)
    assert (width, height) == pytest.approx(shape * min(size / shape), abs=2)
    assert (2 * x + width, 2 * y + height) == pytest.approx(size, abs=3)
    view = list(map(float, ElementTree.parse(tmp_path / "horse/svg/0000.svg").getroot().get("viewBox").split()))
    assert view[2] / view[3] == pytest.approx(size[0] / size[1], rel=1e-4)


@pytest.mark.parametrize("size", ["640x", "8x100", "1e3", "100x100x3", (100, 100.5), None, "9" * 5000])
def test_a_bad_size_is_refused(tmp_path, size):
    with pytest.raises(OpalError, match="WIDTHxHEIGHT"):
        OutputFolder(tmp_path, "horse", size=size)
