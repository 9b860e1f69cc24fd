import io
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.path import Path
from PIL import Image, ImageSequence
from pycocotools.coco import COCO
from scipy import ndimage

from opal_keras import Layout, OpalError, Part, load_dataset
from opal_keras.data import read_objects
from opal_keras.rendering import FORMATS, encode, preview, to_coco, to_gif, to_svg
from opal_keras.rendering.names import instance_ids
from tests import drawn

SVG = "{http://www.w3.org/2000/svg}"


def _picture(layout, format, size=128):
    return Image.open(io.BytesIO(encode(layout, format, size)))


def test_pngs_hold_the_maps(horse):
    assert _picture(horse, "labels").mode == "P"
    assert np.array_equal(_picture(horse, "labels"), horse.label_map(128))
    assert np.array_equal(_picture(horse, "instances"), horse.instance_map(128))
    assert np.array_equal(_picture(horse, "Colour"), horse.image(128))
    assert np.array_equal(_picture(horse, "labels").convert("RGB"), horse.image(128))


def test_layers_stack_to_the_picture(horse):
    archive = zipfile.ZipFile(io.BytesIO(encode(horse, "layers", 128)))
    names = sorted(name[3:-4] for name in archive.namelist())
    assert names == ["body", "head", "leg-1", "leg-2", "leg-3", "leg-4", "tail"]
    stack = Image.new("RGBA", (128, 128), "white")
    for name in archive.namelist():
        layer = Image.open(archive.open(name))
        assert np.array_equal(np.array(layer)[..., 3] == 255, horse.instance_map(128) == int(name[:2]))
        stack.alpha_composite(layer)
    assert np.array_equal(stack.convert("RGB"), horse.image(128))


def _inside(path_data):
    """Which of every fourth pixel of the grid the path covers, by the even-odd rule."""
    points = np.stack(np.meshgrid(*[np.arange(0, 512, 4) + 0.5] * 2), -1).reshape(-1, 2)
    inside = np.zeros(len(points), bool)
    for ring in path_data.split("Z")[:-1]:
        steps = [
            (code, np.array(rest.split(), float).reshape(-1, 2)) for code, rest in re.findall(r"([MLQ])([^MLQ]+)", ring)
        ]
        codes = [{"M": Path.MOVETO, "L": Path.LINETO, "Q": Path.CURVE3}[code] for code, xy in steps for _ in xy]
        inside ^= Path(np.vstack([xy for _, xy in steps]), codes).contains_points(points)
    return inside.reshape(128, 128)


def test_svg_has_a_named_curve_around_each_part(horse):
    distance = np.hypot(*(np.indices((64, 64)) - 31.5))
    ring = Layout("wheel", [Part("tyre", (-1, -1, 1, 1), (abs(distance - 24) < 7).astype("uint8") * 255)], ["tyre"])
    for layout in (horse, ring):
        paths = ElementTree.fromstring(to_svg(layout)).findall(f"{SVG}path")
        assert tuple(path.get("data-part") for path in paths) == layout.names
        for i, path in enumerate(paths, start=1):
            traced, painted = _inside(path.get("d")), layout.instance_map(512) == i
            assert traced[ndimage.binary_erosion(painted, iterations=2)[::4, ::4]].all()
            assert not traced[~ndimage.binary_dilation(painted, iterations=2)[::4, ::4]].any()
            assert path.get("d").count("Q") > 3


def test_names_stay_text(odd_horse):
    root = ElementTree.fromstring(encode(odd_horse, "svg"))
    assert {element.tag for element in root.iter()} == {f"{SVG}svg", f"{SVG}path", f"{SVG}title"}
    assert {'<script>"&', "pâte avant", "../../x"} <= {title.text for title in root.iter(f"{SVG}title")}
    ids = instance_ids(odd_horse)
    assert len(set(ids)) == len(ids) and all(re.fullmatch(r"[^\W\d][\w-]*", name) for name in ids)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_pycocotools_and_our_reader_get_the_pixels_back(tmp_path):
    layouts = list(drawn.dataset())[20:28]
    (tmp_path / "a.json").write_text(to_coco(layouts, 128))
    coco = COCO(tmp_path / "a.json")
    for image, layout, read in zip(coco.imgs, layouts, read_objects(tmp_path / "a.json"), strict=True):
        whole, *parts = coco.imgToAnns[image]
        assert {entry["obj_ann_id"] for entry in (whole, *parts)} == {whole["id"]}
        assert [coco.cats[part["category_id"]]["name"] for part in parts] == [
            f"{layout.category}:{x}" for x in layout.names
        ]
        assert np.array_equal(coco.annToMask(whole), layout.label_map(128) > 0)
        assert np.array_equal(
            sum(i * coco.annToMask(part) for i, part in enumerate(parts, 1)), layout.instance_map(128)
        )
        assert (read.category, sorted(part.name for part in read.parts)) == (layout.category, sorted(layout.names))
        assert np.array_equal(read.label_map(layout.labels), layout.label_map(128)[_tight(layout.label_map(128))])


def _tight(label_map):
    return tuple(slice(axis.min(), axis.max() + 1) for axis in label_map.nonzero())


def test_boxes_alone_come_back_from_coco_as_boxes(tmp_path, bare_horse):
    (tmp_path / "a.json").write_bytes(encode(bare_horse, "coco"))
    (read,) = load_dataset(tmp_path / "a.json")
    assert not read.has_masks
    np.testing.assert_allclose(sorted(read.boxes.tolist()), sorted(bare_horse.boxes.tolist()), atol=1e-5)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_takes_boxes_alone_and_refuses_a_bad_size(horse, bare_horse, format):
    assert encode(bare_horse, format) not in (b"", encode(horse, format))
    with pytest.raises(OpalError, match="size"):
        encode(horse, format, 0)


def test_a_gif_goes_there_and_back(horses):
    frames = [
        np.array(frame.convert("RGB"))
        for frame in ImageSequence.Iterator(Image.open(io.BytesIO(to_gif(horses[:3], 64))))
    ]
    assert np.array_equal(frames, [preview(horses[i], 64) for i in (0, 1, 2, 1)])


def test_names_with_colons_come_back_from_coco(tmp_path, horse):
    parts = [Part(f"é:{part.name}", part.box, part.mask) for part in horse.parts]
    layout = Layout("toy:horse", parts, [f"é:{label}" for label in horse.labels])
    (tmp_path / "a.json").write_bytes(encode(layout, "coco"))
    (read,) = load_dataset(tmp_path / "a.json")
    assert (read.category, sorted(read.names)) == (layout.category, sorted(layout.names))
