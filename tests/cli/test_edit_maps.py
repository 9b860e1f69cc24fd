from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from opal_keras import Layout, load_dataset
from tests import drawn
from tests.test_source_map import horse, write
from tests.untrained import model, opal

pytestmark = pytest.mark.keras


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edit(arguments):
    result = opal("edit", *arguments.split())
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize(("kind", "legend"), [("indexed", "labels.txt"), ("RGB", "labelmap.txt")])
def test_a_map_is_edited_where_it_lies(kind, legend):
    path = write(Path("horse"), kind)
    assert not edit(f"{path} --out out").loaded
    assert np.array_equal(Image.open("out/horse/a.png"), Image.open(path))
    edit(f"{path} --scale head=0.8 --out out --overwrite")
    expected = model().redraw(Layout.from_label_map(path, taxonomy=model().taxonomy).scale("head", 0.8))
    written = Image.open("out/horse/a.png")
    assert np.array_equal(written, expected.label_map()) and written.getpalette() == Image.open(path).getpalette()
    assert Path("out/horse", legend).read_text() == Path("horse", legend).read_text()
    edit("out/horse/a.json --out again")
    assert np.array_equal(Image.open("again/horse/a.png"), written)


def test_the_users_labels_change_a_maps_values_and_not_its_place():
    path = write(Path("horse"), "RGB")
    Path("mine.json").write_text('{"head": 400, "*": 2}')
    edit(f"{path} --labels mine.json --out out")
    own, written = np.array(Image.open(path)), np.array(Image.open("out/horse/a.png"))
    pairs = set(zip(map(tuple, own.reshape(-1, 3)), written.ravel(), strict=True))
    assert len(pairs) == len(dict(pairs)) and set(dict(pairs).values()) == {0, 2, 400}
    assert Path("out/horse/labels.txt").read_text().splitlines()[400] == "head"


def test_a_size_asks_for_a_centred_square():
    edit(f"{write(Path('masks'), 'grey')} --category horse --size 64 --out out")
    assert Image.open("out/horse/0000.png").size == (64, 64)


def test_a_folder_is_multiplied_and_variations_stay_in_one_split():
    drawn.write_label_maps("maps", count=2, categories=["horse"])
    Path("maps/horse/horse_0000_0001.png").rename("maps/horse/stable@2.png")
    edit("maps/horse --vary 0.3 --count 3 --out out")
    pictures = {path.stem: np.array(Image.open(path)) for path in Path("out/horse").glob("*.png")}
    assert set(pictures) == {f"{stem}{i:04d}" for stem in ("horse_0000_0000@", "stable@2") for i in range(3)}
    assert {picture.shape for picture in pictures.values()} == {(128, 128)}
    assert len({picture.tobytes() for picture in pictures.values()}) == 6
    assert set(load_dataset("out").sources) == set(load_dataset("maps").sources)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("horse --scale head=2 --out out", "z.png: This horse has no 'head'"),
        ("horse --interpolate horse/a.png --out out", "not a folder"),
        ("horse/a.png --out . --overwrite", "no earlier run wrote it"),
        ("masks/a.png --vary 0.3 --out out", "Without --category"),
        ("masks/a.png --category horse --add tail --out out", "labels.txt has no 'tail'"),
        (". --vary 0.3 --out out", "one category's label maps"),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_is_written(arguments, message):
    write(Path("horse"), "grey")
    Path("masks").mkdir()
    Path("masks/labels.txt").write_text("_\nbackground\nsaddle\nhead\nleg\nbody")
    for path in ("horse/z.png", "masks/a.png"):
        Image.fromarray(np.where(horse() == 3, 1, horse())).save(path)
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    result = opal("edit", *arguments.split())
    assert result.exit_code != 0 and message in result.stderr and not result.loaded
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
