import pytest

from opal_keras import Layout, OpalError
from opal_keras.studio.shelf import Shelf
from tests.studio.stand_in import StandIn

HORSE, OTHER = StandIn().generate("horse", count=2)


def _contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_new_version_replaces_the_old_and_is_an_ordinary_layout(tmp_path):
    shelf = Shelf(tmp_path / "new")
    assert shelf.entries() == [] and shelf.session() == {} and not shelf.folder.exists()
    old = shelf.keep(HORSE, 5)
    for _ in range(2):  # a request may arrive twice
        new = shelf.keep(OTHER.lock("head"), 5, replaces=old)
    assert shelf.keep(OTHER.lock("head"), 5, replaces=new) == new
    assert shelf.entries() == [{"file": new, "stamp": 5, "category": "horse"}]
    assert Layout.load(shelf.folder / new) == shelf.layout(new) == OTHER.lock("head")
    shelf.discard(new)
    assert not _contents(shelf.folder)


def test_only_the_last_session_is_kept(tmp_path):
    for seed in range(3):
        Shelf(tmp_path).keep_session({"seed": seed})
    assert Shelf(tmp_path).session() == {"seed": 2} and len(_contents(tmp_path)) == 1


def test_files_that_others_wrote_or_changed_are_left_alone(tmp_path):
    shelf = Shelf(tmp_path)
    changed = shelf.keep(HORSE, 1)
    for name in (changed, "2-0123456789ab.json", "session-0123456789ab.json", "mine.json"):
        OTHER.save(tmp_path / name)
    theirs = _contents(tmp_path)
    assert shelf.entries() == [] and shelf.session() == {}
    shelf.keep_session({})
    for name in theirs:
        shelf.discard(name)
        shelf.keep(OTHER, 3, replaces=name)
    with pytest.raises(OpalError, match="changed outside the studio"):
        shelf.keep(HORSE, 1)
    assert theirs.items() <= _contents(tmp_path).items()


def test_a_name_cannot_reach_another_folder(tmp_path):
    outside = Shelf(tmp_path).keep(HORSE, 1)
    shelf = Shelf(tmp_path / "inner")
    for name in (f"../{outside}", str(tmp_path / outside)):
        shelf.keep(OTHER, 2, replaces=name)
        with pytest.raises(OpalError, match="no longer on the shelf"):
            shelf.layout(name)
    assert Layout.load(tmp_path / outside) == HORSE


def test_a_failed_write_keeps_the_earlier_version(tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("{")
        raise OSError(28, "No space left on device")

    shelf = Shelf(tmp_path)
    old = shelf.keep(HORSE, 1)
    monkeypatch.setattr("pathlib.Path.write_bytes", fill_the_disk)
    with pytest.raises(OpalError, match="No space left"):
        shelf.keep(OTHER, 1, replaces=old)
    assert list(_contents(tmp_path)) == [old] and shelf.layout(old) == HORSE
