import gc
import itertools
import weakref
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from opal_keras import Layout, OpalError, load_dataset
from opal_keras.rendering import FORMATS, OutputFolder


def _contents(folder):
    return {p.relative_to(folder).as_posix(): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def test_a_run_is_label_maps_layouts_and_a_sheet(tmp_path, horses):
    assert OutputFolder(tmp_path, "horse", size=64).write(iter(horses[:2])) == 2
    files = ["0000.json", "0000.png", "0001.json", "0001.png", "labels.txt"]
    assert sorted(_contents(tmp_path)) == ["horse", "horse.png", *(f"horse/{name}" for name in files)]
    assert (tmp_path / "horse/labels.txt").read_text().split() == ["background", *horses[0].labels]
    assert Layout.load(tmp_path / "horse/0001.json") == horses[1]
    assert np.array_equal(Image.open(tmp_path / "horse/0001.png"), horses[1].label_map(64))


def test_a_run_in_every_format_is_training_input(tmp_path, horses):
    OutputFolder(tmp_path, "horse", formats=FORMATS).write(horses[:6], gif=True)
    for source in (tmp_path, tmp_path / "horse", tmp_path / "horse/coco.json"):
        data = load_dataset(source)
        assert data.taxonomy.names == ("horse",) and not data.skipped
        for read, written in zip(data, horses[:6], strict=True):
            assert (read.label_map() == written.label_map()).mean() > 0.99


@pytest.mark.parametrize("name", ["horse.png", "horse/labels.txt", "horse/0070.json", "horse/svg/0000.svg"])
def test_an_existing_file_is_refused_before_any_work(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(OpalError, match=f"{name} already exists.*--overwrite"):
        OutputFolder(tmp_path, "horse")


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(OpalError, match="is a file"):
        OutputFolder(tmp_path / "out", "horse", overwrite=True)


def test_overwriting_leaves_nothing_of_the_last_run_and_all_else(tmp_path, horses):
    used, fresh = tmp_path / "used", tmp_path / "fresh"
    OutputFolder(used, "horse", formats=FORMATS, size=32).write(horses[:4], gif=True)
    for out in (used, fresh):
        (out / "horse/svg").mkdir(parents=True, exist_ok=True)
        for name in ("notes.txt", "horse/2024.json", "horse/0009.png", "horse/svg/0007.svg"):
            (out / name).write_text("mine")
        horses[0].save(out / "horse/favourite.json")
        OutputFolder(out, "horse", formats="color", size=32, overwrite=True).write(horses[4:6])
    assert _contents(used) == _contents(fresh)
    assert list(_contents(used).values()).count(b"mine") == 4
    assert (used / "horse/favourite.json").exists()


def test_other_label_maps_keep_their_meaning(tmp_path, horse):
    OutputFolder(tmp_path, "horse").write([horse])
    Image.fromarray(horse.label_map()).save(tmp_path / "horse/mine.png")
    before = _contents(tmp_path)
    with pytest.raises(OpalError, match=r"may depend on .*labels\.txt"):
        OutputFolder(tmp_path, "horse", overwrite=True).write([replace(horse, labels=horse.labels[::-1])])
    assert _contents(tmp_path) == before


def _interrupted(layout, count):
    yield from itertools.repeat(layout, count)
    raise KeyboardInterrupt


def test_an_interrupted_replacement_keeps_the_last_run(tmp_path, horses):
    OutputFolder(tmp_path, "horse").write(horses[:2])
    before = _contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        OutputFolder(tmp_path, "horse", size=16, overwrite=True).write(_interrupted(horses[3], 300))
    assert _contents(tmp_path) == before


def test_an_interrupted_first_run_keeps_whole_objects(tmp_path, horse):
    with pytest.raises(KeyboardInterrupt):
        OutputFolder(tmp_path, "horse", formats="coco", size=16).write(_interrupted(horse, 300))
    assert len(_contents(tmp_path / "horse")) == 2 * 256 + 1
    assert Layout.load(tmp_path / "horse/0255.json") == horse


def test_written_objects_are_let_go(tmp_path, horse, monkeypatch):
    monkeypatch.setattr("opal_keras.rendering.folder._CHUNK", 8)
    made = []

    def stream():
        for _ in range(200):
            layout = replace(horse)
            made.append(weakref.ref(layout))
            yield layout
        gc.collect()
        assert sum(ref() is not None for ref in made) <= 64 + 3 * 8

    assert OutputFolder(tmp_path, "horse", formats="coco", size=16).write(stream()) == 200


def test_odd_names_write_nothing_outside(tmp_path, odd_horse):
    out = tmp_path / "a/b/out"
    OutputFolder(out, odd_horse.category, formats=FORMATS).write([odd_horse])
    assert all(out in path.parents for path in tmp_path.rglob("*") if path.is_file())
    assert len(list(out.glob("_chèvre/layers/0000/*.png"))) == 7
    assert (out / "_chèvre/labels.txt").read_text("utf-8").splitlines()[2:4] == ['<script>"&', "pâte avant"]


def test_bad_arguments_write_nothing(tmp_path, horse):
    with pytest.raises(OpalError, match="Did you mean 'svg'"):
        OutputFolder(tmp_path, "horse", formats="color,svgs")
    with pytest.raises(OpalError, match="no objects"):
        OutputFolder(tmp_path, "horse").write([])
    assert not _contents(tmp_path)
    with pytest.raises(OpalError, match="one category"):
        OutputFolder(tmp_path, "cow").write([horse])
