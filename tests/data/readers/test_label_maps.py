import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from opal_keras import OpalError, load_dataset
from opal_keras.data import read_objects
from opal_keras.rendering import OutputFolder
from tests import drawn

MAP = drawn.label_map("horse", 2)  # with a tail
NAMES = ["background", *drawn.LABELS["horse"]]
COLOURS = np.array([(0, 0, 0), (200, 10, 10), (10, 200, 10), (10, 10, 200), (9, 9, 9)], "uint8")
GREYS = np.array([(level,) * 3 for level in (0, 2, 1, 128, 255)], "uint8")


def colour_list(colours):
    lines = [f"{name}:{r},{g},{b}::" for name, (r, g, b) in zip(NAMES, colours, strict=True)]
    return "\n".join(["# label:color_rgb:parts:actions", *lines])


def indexed(values, colours):
    image = Image.fromarray(values)
    image.putpalette(colours.tobytes())
    return image


def write(tmp_path, image=MAP, labels=NAMES, list_name="labels.txt", name="a.png"):
    folder = tmp_path / "horse"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / list_name).write_bytes((labels if isinstance(labels, str) else "\n".join(labels)).encode())
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(folder / name, "PNG")
    return folder


FORMS = {
    "indexed": {"image": indexed(MAP, COLOURS)},
    "16-bit": {"image": np.uint16([0, 300, 301, 302, 303])[MAP], "labels": [NAMES[0], *[""] * 299, *NAMES[1:]]},
    "grey saved as RGB": {"image": np.dstack([MAP] * 3)},
    "transparent background": {"image": np.dstack([np.where(MAP, MAP, 77)] * 3 + [np.uint8(MAP > 0) * 255])},
    "background last": {"image": np.uint8([4, 0, 1, 2, 3])[MAP], "labels": [*NAMES[1:], "Background"]},
    "labelme": {"labels": ["__ignore__", "_background_", *NAMES[1:]]},
    "comments": {"labels": ["#labels", "", *NAMES[:2], "# the limbs", *NAMES[2:]]},
    "labelme, commented": {"labels": ["# labels", "__ignore__", *NAMES]},
    "255 as the last label": {"image": np.uint8([0, 1, 2, 3, 255])[MAP]},
    "CVAT with subfolders": {
        "image": COLOURS[MAP],
        "labels": colour_list(COLOURS),
        "list_name": "labelmap.txt",
        "name": "SegmentationClass/farm/may/a.png",
    },
    "a folder to an image": {"name": "a_json/label.png"},
    "void": {"image": np.where((MAP == 0) & (np.arange(128) < 60), 255, MAP)},
    "windows": {"labels": "\ufeff" + " \r\n".join(NAMES) + "\r\n\r\n", "name": "é a.PNG", "list_name": "Labels.TXT"},
    "RGB": {"image": COLOURS[MAP], "labels": colour_list(COLOURS), "list_name": "labelmap.txt"},
    "CVAT": {
        "image": indexed(4 - MAP, COLOURS[::-1]),
        "labels": colour_list(COLOURS),
        "list_name": "labelmap.txt",
        "name": "SegmentationClass/a.png",
    },
    "grey colours": {"image": GREYS[MAP, 0], "labels": colour_list(GREYS), "list_name": "labelmap.txt"},
    "values with labelmap.txt": {"labels": colour_list(COLOURS), "list_name": "labelmap.txt"},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels(tmp_path, form):
    (horse,) = read_objects(write(tmp_path, **FORMS[form]))
    x0, y0, x1, y1 = horse.box
    assert horse.category == "horse"
    assert np.array_equal(horse.label_map(NAMES[1:]), MAP[y0:y1, x0:x1])
    assert sum(part.area for part in horse.parts) == np.count_nonzero(MAP)


NOISE = np.random.default_rng(0).integers(0, 255, (32, 32, 3), "uint8")


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"labels": NAMES[:3]}, r"a\.png: The value 3 has no name in labels\.txt"),
        ({"image": NOISE[..., 0]}, r"a\.png: .*photograph"),
        ({"image": NOISE}, r"a\.png: .*photograph"),
        ({"image": COLOURS[MAP]}, r"a\.png: .*labelmap\.txt, which a map in colour needs"),
        ({"labels": NAMES[1:]}, r"labels\.txt: No line is called 'background'"),
        ({"labels": ["", *NAMES]}, r"labels\.txt: The first line is blank"),
        ({"labels": "head:1,2", "list_name": "labelmap.txt"}, r"labelmap\.txt: Line 1"),
        ({"labels": "a:1,2,3::\nb:1,2,3::", "list_name": "labelmap.txt"}, "Line 2 .* colour of an earlier"),
        ({"list_name": "names.txt"}, r"horse: There are PNGs, but no labels\.txt"),
        ({"image": MAP * 0}, r"No object with parts .* all background"),
        (
            {"image": np.arange(200, dtype="uint8")[None], "labels": ["background", *map(str, range(199))]},
            "at most 128 parts. Received: 199",
        ),
    ],
)
def test_a_wrong_map_or_list_is_named(tmp_path, form, message):
    with pytest.raises(OpalError, match=message):
        load_dataset(write(tmp_path, **form))


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png"])
def test_a_jpeg_is_never_a_map(tmp_path, name):
    Image.fromarray(MAP).save(write(tmp_path) / name, "JPEG")
    with pytest.raises(OpalError, match=f"{name}: .* this is a JPEG"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("damage", [lambda b: b[:-60], lambda b: b[:-20] + b"x" + b[-19:], lambda b: b""])
def test_a_damaged_png_is_named(tmp_path, damage):
    file = write(tmp_path) / "a.png"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(OpalError, match=r"a\.png: Cannot be read as a PNG"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("side", [10_000, 100_000])
def test_a_huge_map_is_refused_by_its_header(tmp_path, side):
    file = write(tmp_path) / "a.png"
    content = file.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    file.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(OpalError, match=r"a\.png: .*pixels"):
        load_dataset(tmp_path)


def test_clutter_is_ignored_and_what_is_left_out_is_named(tmp_path):
    folder = write(tmp_path)
    write(tmp_path, MAP * 0, name="blank.png")
    for name in ("horse/.DS_Store", "horse/._a.png", "horse/Thumbs.db", "__MACOSX/horse/a.png", "horse/more/a.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("junk")
    data = load_dataset(tmp_path)
    assert data.origins == (str(folder / "a.png"),)
    assert [entry.file for entry in data.skipped] == [str(folder / "more"), str(folder / "blank.png")]


BLURRED = cv2.resize(np.uint8([0, 1, 3, 3, 3])[MAP], None, fx=1.5, fy=1.5)
TAILLESS = np.where(MAP == 4, 0, MAP)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"image": BLURRED}, "a.png: it seems resized bilinearly"),
        ({"labels": ["Parts of a horse", *NAMES]}, "labels.txt: value 0 surrounds objects like a background"),
        ({"image": np.uint8([0, 1, 2, 3, 255])[MAP]}, "value 4 of 'tail', but some have 255, which is read as that"),
        ({"image": np.uint8([0, 1, 2, 0, 255])[MAP]}, "which is read as void"),
        ({"image": np.hstack([MAP] * 3)}, "a.png: it seems to show several objects (3 of body, 3 of head"),
    ],
)
def test_what_is_doubtful_is_named_with_its_cause(tmp_path, form, message):
    folder = write(tmp_path, **form)
    for data in (load_dataset(folder), load_dataset(folder)[:1]):  # the second comes from the cache
        (warning,) = data.warnings
        assert message in str(warning) and not data.skipped


@pytest.mark.parametrize(
    "form",
    [
        {"image": cv2.resize(MAP, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_NEAREST)},
        {"image": np.where(cv2.dilate(TAILLESS, np.ones((5, 5))) > 0, np.where(TAILLESS, TAILLESS, 255), 0)},
        {"image": np.where((TAILLESS == 0) & (np.arange(128) < 30), 255, TAILLESS)},
        FORMS["background last"],
    ],
)
def test_sound_maps_raise_no_doubt(tmp_path, form):
    data = load_dataset(write(tmp_path, **form))
    assert not data.warnings and data[0].names.count("tail") == (form["image"].max() == 4)


def test_people_who_touch_are_known_by_their_heads(tmp_path):
    folder = drawn.write_label_maps(tmp_path, 6, categories=("person",)) / "person"
    one = drawn.label_map("person")
    Image.fromarray(np.maximum(one, np.roll(one, 36, 1))).save(folder / "pair.png")
    assert [warning.file for warning in load_dataset(folder).warnings] == [str(folder / "pair.png")]


def test_labelme_folders_each_have_their_own_names(tmp_path):
    for name, order in (("a_json", [0, 1, 2, 3, 4]), ("b_json", [0, 4, 3, 2, 1])):
        folder = write(tmp_path, np.uint8(order)[MAP], name=f"{name}/label.png")
        (folder / name / "label_names.txt").write_text("\n".join(NAMES[i] for i in order))
        Image.fromarray(NOISE).save(folder / name / "img.png")
    (folder / "labels.txt").unlink()
    data = load_dataset(folder)
    assert data.taxonomy.names == ("horse",) and data[0] == data[1] and not data.skipped


def test_generated_output_is_training_input(tmp_path):
    horses = drawn.dataset().select("horse")
    OutputFolder(tmp_path, "horse", formats="color,instances,layers,coco", size=128).write(horses[:4])
    for path in (tmp_path, tmp_path / "horse"):
        data = load_dataset(path)
        assert [sorted(horse.names) for horse in data] == [sorted(horse.names) for horse in horses[:4]]
        assert not data.skipped
