import os
import re
import shutil

import pytest
from PIL import Image

from opal_keras import OpalError, load_dataset
from opal_keras.data import cache, loading, read_objects
from tests import drawn


@pytest.fixture
def maps(tmp_path, monkeypatch):
    monkeypatch.setenv("OPAL_CACHE", str(tmp_path / "cache"))
    return drawn.write_label_maps(tmp_path / "maps", count=3)


def was_read(*sources, **options):
    calls = []
    load_dataset(*sources, progress=lambda *call: calls.append(call), **options)
    return sorted({path.name for path, _, _ in calls})


def test_files_give_what_arrays_give_wherever_they_lie(maps, tmp_path, monkeypatch):
    data = load_dataset(maps)
    assert list(data) == list(drawn.dataset(count=3)) and data.sources == drawn.dataset(count=3).sources
    assert [annotated.source for annotated in read_objects(maps)] == list(data.sources)
    monkeypatch.chdir(shutil.copytree(maps, tmp_path / "elsewhere") / "horse")
    again = load_dataset([".", "../person/", "../horse"])
    assert (list(again), again.sources) == (list(data), data.sources)


def test_objects_of_one_image_share_a_source_and_namesakes_do_not(maps):
    for category in ("horse", "person"):
        first, second, _ = sorted((maps / category).glob("*.png"))
        first.rename(first.with_name("4.png"))
        second.rename(second.with_name(f"beach@{len(category)}.png"))
    sources = load_dataset(maps).sources
    assert sources[1] == sources[4] == "beach" and sources[0] != sources[3]


def test_categories_are_chosen_before_folders_are_read(maps):
    assert was_read(maps, categories="Person") == ["person"]
    with pytest.raises(OpalError, match=r"Did you mean 'horse'\? Choose from: horse, person"):
        load_dataset(maps, categories="person,hors")


def test_a_category_merges_where_one_list_of_parts_includes_the_other(maps, tmp_path):
    other = drawn.write_label_maps(tmp_path / "other", count=2, seed=1, categories=["horse"])
    (other / "horse/labels.txt").write_text("background\nBody\nhead\nleg\nbackground")
    (other / "horse").rename(other / "Horse")
    horse = load_dataset(maps, other).taxonomy["horse"]
    assert (horse.objects, horse.parts) == (5, drawn.LABELS["horse"])


def test_a_conflict_says_how_to_rename_and_that_works(maps, tmp_path):
    people = drawn.write_pascal_part(tmp_path / "pascal", count=2)
    with pytest.raises(OpalError, match="different parts") as error:
        load_dataset(maps, people)
    old, new = re.search(r'--rename "(.*?)=(.*?)"', str(error.value)).groups()
    assert load_dataset(maps, people, rename={old: new}).taxonomy.names == ("horse", "person", "person_2")
    assert load_dataset(maps, people, categories="horse").taxonomy.names == ("horse",)
    assert len(load_dataset(maps, people, rename={f"{maps}:person": "doll"}, categories="doll")) == 3
    with pytest.raises(OpalError, match="Cannot rename 'hrose'"):
        load_dataset(maps, rename={"hrose": "pony"})


def test_a_second_format_in_a_folder_is_named_not_mixed_in(maps):
    drawn.write_pascal_part(maps / "pascal", count=1)
    data = load_dataset(maps)
    assert len(data) == 6 and [entry.file for entry in data.skipped] == [str(maps / "pascal")]


def test_a_given_taxonomy_is_used_as_it_is(maps):
    taxonomy = drawn.dataset().taxonomy
    data = load_dataset(maps / "person", taxonomy=taxonomy)
    assert data.taxonomy is taxonomy and list(data) == list(drawn.dataset()[24:27])


@pytest.mark.parametrize(
    ("name", "message"),
    [("nowhere", "No such file"), ("empty", "Nothing here can be read"), ("maps/horse/labels.txt", "Name the folder")],
)
def test_a_path_with_nothing_usable_is_named(maps, tmp_path, name, message):
    (tmp_path / "empty").mkdir()
    with pytest.raises(OpalError, match=f"{name}: {message}"):
        load_dataset(tmp_path / name)


def test_the_cache_gives_the_same_dataset(maps):
    Image.new("L", (8, 8)).save(maps / "horse/blank.png")
    fresh, cached = load_dataset(maps), load_dataset(maps)
    assert was_read(maps) == [] and was_read(maps, cache=False) == ["horse", "person"]
    for field in ("taxonomy", "sources", "origins", "skipped"):
        assert getattr(fresh, field) == getattr(cached, field)
    assert list(fresh) == list(cached) and (fresh.table.touches == cached.table.touches).all()


def test_the_cache_notices_changed_files_and_code(maps, monkeypatch):
    load_dataset(maps)
    labels = maps / "horse/labels.txt"
    state = labels.stat()
    labels.write_text(labels.read_text().replace("head", "nose"))
    os.utime(labels, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert "nose" in load_dataset(maps).taxonomy["horse"].parts
    next((maps / "person").glob("*.png")).unlink()
    assert was_read(maps) == ["person"]
    monkeypatch.setattr(cache, "_code_stamp", lambda: "another release")
    assert was_read(maps) == ["horse", "person"]


def test_a_damaged_or_unwritable_cache_changes_nothing(maps, tmp_path, monkeypatch):
    expected = list(load_dataset(maps))
    first, second = (tmp_path / "cache").iterdir()
    first.write_bytes(first.read_bytes()[:500])
    second.write_bytes(second.read_bytes().replace(b"\xff" * 8, b"\x00" * 8, 1))
    assert list(load_dataset(maps)) == expected
    monkeypatch.setenv("OPAL_CACHE", str(maps / "horse/labels.txt"))
    assert list(load_dataset(maps)) == expected


def test_old_entries_leave_the_cache(maps, tmp_path):
    load_dataset(maps / "horse")
    (old,) = (tmp_path / "cache").iterdir()
    os.utime(old, (0, 0))
    load_dataset(maps / "person")
    assert not old.exists() and was_read(maps) == ["horse"]


def test_several_processes_read_the_same_and_report_the_same_errors(tmp_path, monkeypatch):
    folder = drawn.write_pascal_part(tmp_path, count=40)
    expected = list(load_dataset(folder, cache=False))
    monkeypatch.setattr(loading, "PARALLEL_FROM", 0)
    monkeypatch.setattr(loading, "MAX_PROCESSES", 2)
    assert list(load_dataset(folder, cache=False)) == expected
    (folder / "z.mat").write_text("junk")
    with pytest.raises(OpalError, match=r"^\S*z\.mat: This is no MATLAB file[^\n]*$"):
        load_dataset(folder)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "objects", "categories", "most_parts"),
    [
        pytest.param("label-maps", 2630, 10, 6, marks=pytest.mark.slow),
        ("furniture.json", 859, 7, 10),
        ("car.json", 410, 1, 18),
        ("pascal-part", 31, 6, 23),
        pytest.param("pascal-part-boxes.json", 11_931, 10, 13, marks=pytest.mark.slow),
    ],
)
def test_real_sources(real_data, name, objects, categories, most_parts):
    data = load_dataset(real_data / name)
    assert (len(data), len(data.taxonomy), data.taxonomy.part_count) == (objects, categories, most_parts)
    assert len(data.skipped) == (22 if name == "pascal-part" else 0)
    if name == "label-maps":
        assert data.taxonomy["horse"].capacity == (1, 1, 4, 1)
        assert data.taxonomy["person"].capacity == (1, 2, 2, 1, 2, 2)
