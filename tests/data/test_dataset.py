from dataclasses import replace

import numpy as np
import pytest

from opal_keras import Dataset, OpalError, Taxonomy
from opal_keras.data import source_id
from opal_keras.data.splitting import assign_splits, source_of
from tests import drawn
from tests.drawn import rectangle


def test_the_split_is_75_15_10_and_fixed():
    sources = [f"2008_{i:06}" for i in range(20_000)]
    sides = assign_splits(sources, 0)
    np.testing.assert_allclose(np.bincount(sides) / len(sources), (0.75, 0.15, 0.10), atol=0.01)
    assert (sides != assign_splits(sources, 1)).mean() > 0.3
    # Saved models depend on these.
    assert "".join(map(str, sides[:32])) == "00000100021000000100001000000002"
    assert source_id("2008_000008") == "adbcb2455123"


@pytest.mark.parametrize(
    "name", ["2008_000008", "2008_000008.mat", "C:\\voc\\2008_000008.JPG", "a/2008_000008_jpg.rf.09af.jpg"]
)
def test_one_image_has_one_source_in_every_format(name):
    assert source_of(name, "500x375") == "2008_000008"


def test_a_common_name_shares_its_split_but_not_its_record():
    ours, theirs = ([source_of(f"{i}.png", mark) for i in range(50)] for mark in "ab")
    assert np.array_equal(assign_splits(ours, 0), assign_splits(theirs, 0))
    assert not set(map(source_id, ours)) & set(map(source_id, theirs))


def test_splits_partition_the_objects_and_adding_data_moves_none():
    data, fewer = drawn.dataset(), drawn.dataset(count=10)
    assert sorted(source for side in data.split() for source in side.sources) == sorted(data.sources)
    for side, smaller in zip(data.split(), fewer.split(), strict=True):
        assert set(smaller.sources) == set(side.sources) & set(fewer.sources)
        assert list(side) == [data[data.sources.index(source)] for source in side.sources]


def test_a_subset_keeps_the_slots_and_counts_its_own_part_lists():
    data = drawn.dataset()
    horse, person = data.subset([3]).taxonomy
    assert horse.slots == data.taxonomy["horse"].slots
    assert horse.part_lists == ((tuple(map(data[3].names.count, horse.parts)), 1),)
    assert person == data.taxonomy["person"]


def test_an_empty_subset_is_a_dataset():
    empty = drawn.dataset().subset([])
    assert [len(side) for side in empty.split()] == [0, 0, 0]
    assert list(empty.select("person")) == [] and not empty.has_masks


def test_select_narrows_the_taxonomy():
    data = drawn.dataset()
    people = data.select("Person")
    assert people.taxonomy.names == ("person",) and list(people) == list(data[24:])
    assert np.array_equal(people.table.touches, data[24:].table.touches[:, :6])
    with pytest.raises(OpalError, match="Did you mean 'horse'"):
        data.select(["hrose"])


def test_conform_indexes_by_name_and_joins_instances_beyond_the_slots():
    horses = drawn.dataset().select("horse")
    other = replace(horses.taxonomy["horse"], parts=("tail", "leg", "wing", "head", "body"), slots=(4, 3, 2, 1, 1, 0))
    conformed = horses.conform(Taxonomy((drawn.dataset().taxonomy["person"], other)))
    assert horses.conform(horses.taxonomy) is horses
    assert set(conformed.table.category) == {1}
    for before, after in zip(horses, conformed, strict=True):
        assert after.names.count("leg") == 2
        a, b = before.label_map(128) == 3, after.label_map(128) == 2
        assert (a & b).sum() / (a | b).sum() > 0.9
    assert np.delete(conformed.table.touches[:, 0], conformed.table.start[:-1]).all()  # all parts touch the body
    with pytest.raises(OpalError, match="Unknown category 'person'"):
        drawn.dataset().conform(horses.taxonomy)


def test_layouts_make_the_same_dataset_again():
    data = drawn.dataset()
    again = Dataset.from_layouts(layout.move(range(len(layout.parts)), 3, 1) for layout in data)
    assert again.taxonomy == data.taxonomy
    np.testing.assert_allclose(again.table.boxes, data.table.boxes, atol=1e-6)
    assert np.array_equal(again.table.masks, data.table.masks)
    assert (again.table.touches == data.table.touches).mean() > 0.98
    assert len(set(again.sources)) == len(data)


@pytest.mark.parametrize("convert", [np.bool_, np.float32, lambda masks: masks * 255, lambda masks: masks.tolist()])
def test_masks_come_in_any_type(convert):
    masks = np.stack([rectangle(0, 0, 80, 30), rectangle(0, 30, 20, 60)])
    data = Dataset.from_masks("table", [convert(masks), 0 * masks], ["top", "leg"])
    assert list(data) == list(Dataset.from_masks("table", [masks[0] + 2 * masks[1]], ["top", "leg"]))
    assert [entry.file for entry in data.skipped] == ["object 1"]


def test_arrays_keep_their_labels_values():
    values = 3 * rectangle(0, 0, 64, 32, (64, 64)) + rectangle(0, 32, 16, 64, (64, 64))
    data = Dataset.from_masks("table", [values], ["top", "drawer", "leg"])
    assert data.taxonomy["table"].parts == ("top", "drawer", "leg")
    assert np.array_equal(data[0].label_map(64), values)
    assert Dataset.from_layouts(data)[0].labels == ("top", "drawer", "leg")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("x", [np.ones((3, 8, 8))], ["a"]), r"object 0: Masks are \[1, height, width\]"),
        (("x", [np.full((8, 8), 2)], ["a"]), "value 2.* has no name"),
        (("x", [np.ones((8, 8))], ["background", "a"]), "Leave the background out"),
        (("x", [np.full((1, 8, 8), np.nan)], ["a"]), "from 0 to 1"),
        ((["x", "y"], [np.ones((8, 8))], ["a"]), "`category` needs one entry an object"),
        (("x", [np.ones((8, 8))] * 2, [["a"]]), "`names` needs one entry an object"),
        (("x", [np.ones((8, 8))], "head"), "list of part names"),
        (("x", np.ones((2, 8, 8), bool), ["a", "b"]), r"Pass \[masks\]"),
        (("x", [], ["a"]), "at least one object"),
    ],
)
def test_wrong_arrays_are_refused(arguments, message):
    with pytest.raises(OpalError, match=message):
        Dataset.from_masks(*arguments)
