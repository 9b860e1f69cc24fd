"""A part that a request leaves out, though asked-for parts hang on it."""

from dataclasses import replace

import numpy as np
import pytest

import opal_keras as opal
from opal_keras.ops.parts import missing_links
from opal_keras.taxonomy import Category
from tests import drawn, untrained

pytestmark = pytest.mark.keras


def test_parents_are_learned_from_what_hangs_on_what():
    horse, person = drawn.dataset().taxonomy
    assert horse.parents == (-1, 0, 0, 0) and person.parents == (4, 4, 4, 4, -1)


@pytest.mark.parametrize(
    ("present", "links"),
    [
        ("body hand", [[1, 0]]),
        ("body hand hand2", [[1, 0], [2, 0]]),
        ("body arm hand hand2", []),
        ("body", []),
        ("hand", []),
    ],
)
def test_a_link_is_missing_only_between_two_parts_that_are_there(present, links):
    taxonomy = opal.Taxonomy((Category("doll", ("body", "arm", "hand"), (0, 1, 1, 2, 2), parents=(-1, 0, 1)),))
    flags = np.float32([np.isin(["body", "arm", "arm2", "hand", "hand2"], present.split())])
    found = missing_links(taxonomy, {"category": np.zeros(1, "int32"), "present": flags})
    assert np.argwhere(np.asarray(found)[0]).tolist() == links


def test_a_link_is_drawn_as_part_of_its_parent():
    horse, person = untrained.model().taxonomy
    model = opal.OpalNet(opal.Taxonomy((replace(horse, parents=(-1, 3, 0, 0)), person)), "tiny")  # the head on the tail
    with_link, without = (model.generate("horse", parts, 4, intact=False) for parts in ("body,head,tail", "body,head"))
    for three, two in zip(with_link, without, strict=True):
        assert sorted(two.names) == ["body", "head"]
        assert ((three.label_map(64) > 0) == (two.label_map(64) > 0)).mean() > 0.9
