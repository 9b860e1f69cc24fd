import json
from dataclasses import replace

import pytest

from opal_keras import OpalError, Taxonomy
from opal_keras.taxonomy import ANY, SOME, Attribute, Category

HORSE = Category(
    "horse", ("head", "upper_body", "leg"), (2, 2, 2, 2, 1, 0), part_lists=(((1, 1, 4), 5), ((1, 0, 0), 2))
)
PLANE = Category("airplane", ("lwing", "rwing"), (0, 1), (("lwing", "rwing"),), aliases=("aeroplane",), has_masks=False)
ATTRIBUTES = (
    Attribute("doors", ("2", "4")),
    Attribute("pose", ("left", "up, then=down")),
    Attribute("Truncated", ("false", "true")),
)
TAXONOMY = Taxonomy((HORSE, PLANE), ATTRIBUTES)


def test_sizes_follow_from_the_slots():
    assert (HORSE.capacity, HORSE.objects) == ((1, 1, 4), 7)
    assert (len(TAXONOMY), TAXONOMY.slot_count, TAXONOMY.part_count) == (2, 6, 3)
    assert TAXONOMY.slot_parts.tolist() == [[2, 2, 2, 2, 1, 0], [0, 1, -1, -1, -1, -1]]


@pytest.mark.parametrize("key", [1, "airplane", "Airplane", " AIRPLANE ", "aeroplane"])
def test_a_category_is_found_as_users_type_it(key):
    assert TAXONOMY[key] is PLANE


def test_an_unknown_category_gets_the_nearest_and_the_list():
    with pytest.raises(OpalError, match=r"'hrose'\. Did you mean 'horse'\? Choose from: horse, airplane"):
        TAXONOMY["hrose"]


@pytest.mark.parametrize(
    ("parts", "counts"),
    [
        (None, [ANY, ANY, ANY]),
        ("leg", [0, 0, SOME]),
        (["head", "leg=3"], [SOME, 0, 3]),
        (" Head , upper body, leg = 2,", [SOME, SOME, 2]),
        ("leg,leg,leg", [0, 0, 3]),
        (("leg=2", "leg"), [0, 0, 3]),
        ("head,leg=0", [SOME, 0, 0]),
    ],
)
def test_requests(parts, counts):
    assert HORSE.request(parts).tolist() == counts


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ("haed", "Did you mean 'head'.*Choose from: head, upper_body, leg"),
        ("leg=5", "from 0 to 4. Received: 5"),
        ("head,head", "from 0 to 1. Received: 2"),
        ("leg=" + "9" * 30, "from 0 to 4"),
        ("leg=-1", "whole number"),
        ("leg=two", "whole number"),
        ("", "at least one"),
        ([], "at least one"),
        ("leg=0", "at least one"),
    ],
)
def test_a_bad_request_names_the_cause(parts, message):
    with pytest.raises(OpalError, match=message):
        HORSE.request(parts)


def test_names_may_hold_the_separators():
    odd = Category("sign", ("a,b", "x=1"), (0, 1))
    assert odd.request("a,b").tolist() == [SOME, 0]
    assert odd.request("A,b=1").tolist() == [1, 0]
    assert odd.request("x=1, a,b = 1").tolist() == [1, SOME]
    assert odd.request("a,b,x=1=1").tolist() == [SOME, 1]
    assert odd.request(["x=1"]).tolist() == [0, SOME]


@pytest.mark.parametrize(
    ("wanted", "indices"),
    [
        (None, [-1, -1, -1]),
        ("", [-1, -1, -1]),
        ({"truncated": False, "doors": 4.0}, [1, -1, 0]),
        (" POSE = Left, truncated=True,", [-1, 0, 1]),
        ("pose=up, then=down,doors=2", [0, 1, -1]),
    ],
)
def test_conditions(wanted, indices):
    assert TAXONOMY.where(wanted).tolist() == indices


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("colour=red", "attribute 'colour'. Choose from: doors, pose, Truncated"),
        ({"doors": 3}, "value of doors '3'. Choose from: 2, 4"),
        ("left", "NAME=VALUE"),
        ("doors=2,doors=4", "one value"),
        (["doors=2"], "is a dict"),
    ],
)
def test_a_bad_condition_gets_the_choices(wanted, message):
    with pytest.raises(OpalError, match=message):
        TAXONOMY.where(wanted)


def test_json_round_trip():
    horse = replace(HORSE, profiles=(((1, 1, 4), (0, -1, 1), True, 7),), holders=(-1, -1, 0))
    taxonomy = Taxonomy((horse, PLANE), ATTRIBUTES)
    assert Taxonomy.from_dict(json.loads(json.dumps(taxonomy.to_dict()))) == taxonomy


def test_a_dict_without_attributes_reads():
    stored = {"categories": [{"name": "sign", "parts": ["post"], "slots": [0], "part_lists": [[[1], 3]]}]}
    assert Taxonomy.from_dict(stored) == Taxonomy((Category("sign", ("post",), (0,), part_lists=(((1,), 3),)),))
