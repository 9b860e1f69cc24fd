from dataclasses import replace

import numpy as np
import pytest

from opal_keras import Layout, OpalError, Part
from opal_keras.painting import count_pieces
from tests import drawn

BOXES = {
    "body": (-0.25, -0.25, 1, 0.25),
    "head": (-1, -0.75, -0.5, -0.25),
    "leg": (0.75, 0.25, 0.875, 0.75),
    "neck": (-0.5, -0.5, -0.25, 0),
    "hoof": (0.75, 0.625, 0.875, 0.75),
    "eye": (-0.875, -0.625, -0.75, -0.5),
    "fly": (0.5, -1, 0.625, -0.875),
}
COW = Layout("cow", [Part(name, box) for name, box in BOXES.items()], list(BOXES))


def changed(layout):
    return {part.name: part.box for part in layout.parts if part not in COW.parts}


def near(*box):
    return pytest.approx(box, abs=0.02)


def test_a_larger_head_keeps_its_eye_and_stays_on_its_neck():
    assert changed(COW.scale("head", 2)) == {
        "head": near(-1.5, -1.125, -0.5, -0.125),
        "eye": near(-1.25, -0.875, -1, -0.625),
    }


def test_a_shorter_body_keeps_its_limbs_at_their_size():
    shifts = COW.scale("body", 0.6, 1).boxes - COW.boxes
    assert np.allclose(shifts[:, 0], [0.25, 0.25, -0.175, 0.25, -0.175, 0.25, 0], atol=0.005)
    assert np.allclose(shifts[1:, :2], shifts[1:, 2:])
    assert np.allclose(COW.reshape("body", (0, -0.25, 0.75, 0.25)).boxes - COW.boxes, shifts)


@pytest.mark.parametrize(
    ("parts", "moved"),
    [("neck", "neck head eye"), ("leg", "leg hoof"), ("eye", "eye"), (["head", "eye"], "head eye")],
)
def test_a_move_carries_what_hangs_on_the_part_once(parts, moved):
    assert changed(COW.move(parts, 0.125, 0)) == {
        n: near(*np.add(BOXES[n], (0.125, 0, 0.125, 0))) for n in moved.split()
    }


def test_a_part_that_is_scaled_with_its_holder_is_scaled_once():
    assert np.allclose(COW.scale(["head", "eye"], 2).boxes, COW.scale("head", 2).boxes)


def test_a_leg_does_not_hang_on_the_leg_beside_it():
    pair = replace(COW, parts=(*COW.parts, Part("leg", (0.625, 0.25, 0.75, 0.75))))
    assert pair.move("leg#1", -0.5, 0).parts[:-1] == COW.parts
    assert pair.move("leg#2", 0.1, 0).parts[-1] == pair.parts[-1]


def test_a_hairline_gap_is_a_joint():
    loose = COW.move("leg", 0, 0.015)
    assert loose.move("body", -1, 0).parts[2].box[0] == pytest.approx(-0.25)


def test_locked_parts_stay_with_what_they_carry():
    locked = COW.lock("head")
    assert set(changed(locked.move("body", 0, 0.1).lock("head", False))) == {"body", "leg", "neck", "hoof"}
    assert set(changed(locked.scale(["head", "leg"], 2).lock("head", False))) == {"leg", "hoof"}
    with pytest.raises(OpalError, match=r"'head' of this cow is locked"):
        locked.scale("head", 2, follow=False)


def test_an_edit_that_changes_nothing_gives_the_same_layout():
    for layout in drawn.dataset(4):
        assert layout.scale("head", 1) == layout.move(0, 0, 0) == layout.reshape(0, layout.parts[0].box) == layout


@pytest.mark.parametrize(("part", "factors"), [("head", (0.6,)), ("head", (2,)), (0, (0.7, 1)), (0, (1, 0.7))])
def test_objects_stay_in_one_piece(part, factors):
    def pieces(follow):
        return {count_pieces(x.scale(part, *factors, follow=follow).instance_map()) for x in drawn.dataset(8)}

    assert pieces(follow=True) == {1}
    assert factors == (2,) or pieces(follow=False) != {1}


def test_a_mirror_flips_the_picture_and_swaps_sides():
    person = drawn.dataset(4)[-1].lock("head")
    swap = np.array([0, 1, 4, 3, 2, 5])
    assert np.mean(person.mirror().label_map() == swap[person.label_map()[:, ::-1]]) > 0.999
    assert person.mirror().mirror() == person != person.mirror()


@pytest.mark.parametrize(("rows", "locked", "pieces"), [(1, False, 1), (1, True, 2), (12, False, 2)])
def test_a_sliver_that_only_the_edited_part_held_goes_unless_it_is_locked_or_large(rows, locked, pieces):
    mask = np.zeros((64, 64), "uint8")
    mask[32:], mask[:rows, 28:36] = 255, 255
    body = Part("body", (-1, -1, 1, 1), mask, locked)
    table = Layout("table", [body, Part("top", (-0.5, -1 + rows / 32, 0.5, 0))], ["body", "top"])
    edited = table.scale("top", 0.5)
    assert (count_pieces(table.instance_map()), count_pieces(edited.instance_map())) == (1, pieces)
    assert (edited.parts[0].mask[32:] == 255).all() and edited.parts[0].mask[:32].any() == (pieces == 2)
