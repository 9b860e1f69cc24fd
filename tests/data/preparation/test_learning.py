import numpy as np
import pytest

from opal_keras import Dataset
from opal_keras.sides import mirror_pairs
from tests import drawn
from tests.drawn import rectangle

BODY = rectangle(0, 0, 80, 30)


def legs(count):
    return sum(rectangle(2 + 12 * i, 30, 8 + 12 * i, 60) for i in range(count))


def learn(objects, names):
    return Dataset.from_masks("thing", objects, names).taxonomy["thing"]


def test_names_are_sorted_and_repeated_parts_get_slots():
    horse, person = drawn.dataset().taxonomy
    assert (horse.name, horse.parts, horse.capacity) == ("horse", ("body", "head", "leg", "tail"), (1, 1, 4, 1))
    assert person.capacity == (1, 1, 2, 1, 1) and person.mirror_pairs == (("left_arm", "right_arm"),)
    assert person.parts[person.slots[0]] == "torso"
    assert horse.objects == person.objects == 24


def test_a_rare_count_gets_no_slot_unless_it_was_annotated():
    assert learn([[BODY, legs(n)] for n in [2] * 19 + [6]], ["body", "leg"]).capacity == (1, 2)
    separate = [[BODY, legs(1), legs(2) - legs(1), (legs(3) - legs(2)) * (i == 0)] for i in range(20)]
    assert learn(separate, ["body", "leg", "leg", "leg"]).capacity == (1, 3)


def test_a_trunk_that_is_sometimes_cut_keeps_one_slot():
    arm = rectangle(35, 0, 45, 30)
    objects = [[BODY - arm * (i < 5), arm, legs(1 + (i < 5))] for i in range(20)]
    assert learn(objects, ["torso", "arm", "leg"]).capacity == (1, 1, 2)


def test_mirror_images_have_as_many_slots():
    assert learn([[BODY, legs(3)]], ["left leg", "right leg"]).capacity == (3, 3)


def test_a_part_that_lies_inside_another_is_painted_later_even_if_larger_on_average():
    small = rectangle(0, 0, 9, 9)
    objects = [[BODY, rectangle(0, 0, 60, 30), 0 * BODY]] + [[small, 0 * BODY, rectangle(0, 0, 80, 60)]] * 9
    category = learn(objects, ["head", "hair", "torso"])
    assert [category.parts[part] for part in category.slots] == ["torso", "head", "hair"]


@pytest.mark.parametrize(
    "pair",
    [
        ("left_arm", "right_arm"),
        ("Left Eye", "Right Eye"),
        ("back_left_light", "back_right_light"),
        ("armLeft", "armRight"),
        ("leftarm", "rightarm"),
        ("hand.L", "hand.R"),
        ("lear", "rear"),
        ("llleg", "rlleg"),
    ],
)
def test_left_and_right_are_found_in_names(pair):
    assert mirror_pairs([pair[1], "head", pair[0]]) == (pair,)


def test_other_names_are_no_pair():
    assert mirror_pairs(["light", "right", "leg", "reg", "lim", "rim", "rear", "left_wing", "lock", "rock"]) == ()


def test_part_lists_count_the_objects():
    category = learn([[BODY, legs(2)], [BODY, legs(2)], [BODY, np.zeros_like(BODY)]], ["body", "leg"])
    assert category.part_lists == (((1, 2), 2), ((1, 0), 1))
