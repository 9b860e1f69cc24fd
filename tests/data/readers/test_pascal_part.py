import io
import struct
import tarfile
import zlib

import numpy as np
import pytest
from scipy.io import savemat

from opal_keras import OpalError, load_dataset
from opal_keras.data import limits, read_objects
from tests import drawn
from tests.drawn import rectangle

WHOLE = rectangle(0, 0, 80, 60)
FACE = {
    "leye": rectangle(30, 12, 31, 13),
    "head": rectangle(20, 5, 60, 30),
    "lear": rectangle(20, 5, 26, 12),
    "rear": rectangle(54, 5, 60, 12),
}


@pytest.fixture
def file(tmp_path):
    wheels = {"wheel_2": rectangle(10, 50, 20, 60), "wheel_1": rectangle(50, 50, 60, 60)}
    objects = [
        ("cat", WHOLE, FACE),
        ("bicycle", WHOLE, {"fwheel": rectangle(0, 0, 30, 60)}),
        ("aeroplane", WHOLE, {"body": rectangle(0, 30, 80, 50), **wheels}),
        ("dog", WHOLE, {}),
        ("bottle", WHOLE, {"cap": WHOLE}),
        ("cow", WHOLE, {"head": np.ones((3, 3), "uint8")}),
    ]
    return drawn.write_mat(tmp_path / "Annotations_Part" / "2008_000001.mat", objects)


def test_overlapping_parts_stay_whole_and_the_smaller_lie_on_top(file):
    data = load_dataset(file.parent)
    cat = data[0]
    assert cat.names == ("head", "lear", "rear", "leye")
    assert cat.parts[0].mask.min() == 255
    assert set(np.unique(cat.label_map(128))) == {0, 1, 2, 3, 4}
    assert data.taxonomy["cat"].mirror_pairs == (("lear", "rear"),)
    assert set(data.sources) == {"2008_000001"}


def test_numbered_parts_repeat_from_the_left_and_both_names_select_aeroplanes(file):
    (plane,) = load_dataset(file, categories="airplane")
    assert (plane.category, plane.names) == ("aeroplane", ("body", "wheel", "wheel"))
    assert plane.boxes[1, 0] < plane.boxes[2, 0]
    assert load_dataset(file).taxonomy["airplane"].name == "aeroplane"


def test_a_bicycle_alone_gets_the_rest_of_its_mask_as_a_body(file):
    cat, bicycle, _ = read_objects(file)
    assert {part.name: part.box for part in bicycle.parts} == {"fwheel": (0, 0, 30, 60), "body": (30, 0, 80, 60)}
    assert {part.name for part in cat.parts} == set(FACE)


def test_unusable_objects_are_named(file):
    skipped = {entry.place: entry.reason for entry in load_dataset(file).skipped}
    assert list(skipped) == ["object 4", "object 5", "object 6"]
    assert "no parts" in skipped["object 4"] and "bottle" in skipped["object 5"] and "(3, 3)" in skipped["object 6"]
    assert [entry.category for entry in load_dataset(file, categories="cat").skipped] == []


def pack(path, members):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def test_an_archive_reads_as_its_folder_and_nothing_is_unpacked(file, tmp_path):
    members = {"../../up.mat": file.read_bytes(), "./a/._up.mat": b"junk", "__MACOSX/up.mat": b"junk", "demo.m": b""}
    archive = pack(file.parent / "trainval.tar.gz", members)
    before = set(tmp_path.parent.rglob("up.mat"))
    assert list(load_dataset(archive)) == list(load_dataset(file))
    assert set(tmp_path.parent.rglob("up.mat")) == before


@pytest.mark.parametrize(("name", "length"), [("x.tar.gz", 300), ("x.tar.gz", -6), ("x.tar", 4096 + 512)])
def test_a_truncated_archive_is_named(file, tmp_path, name, length):
    content = file.read_bytes().ljust(4096)
    archive = pack(tmp_path / name, {"a.mat": content, "b.mat": content})
    archive.write_bytes(archive.read_bytes()[:length])
    with pytest.raises(OpalError, match=rf"{name}: (Cannot be read as a tar|The archive is cut short)"):
        load_dataset(archive)


def test_an_archive_past_the_limit_is_refused(file, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 1 << 20)
    with pytest.raises(OpalError, match="at most 1 MB"):
        load_dataset(pack(tmp_path / "x.tar.gz", {"a.mat": bytes(2 << 20)}))


def test_a_wrong_file_is_named(file):
    content, huge = file.read_bytes(), zlib.compress(struct.pack("<II", 14, 1 << 31))
    for damaged, message in [
        (content[:-9], "cut short"),
        (content[:200] + bytes(50) + content[250:], "Cannot be read as a MATLAB file"),
        (b"<html>", "no MATLAB file"),
        (content[:128] + struct.pack("<II", 15, len(huge)) + huge, "at most 256 MB"),
    ]:
        file.write_bytes(damaged)
        with pytest.raises(OpalError, match=rf"2008_000001\.mat: .*{message}"):
            load_dataset(file.parent)
    savemat(file, {"weights": np.ones(3)})
    with pytest.raises(OpalError, match="no PASCAL-Part file"):
        load_dataset(file)
