from dataclasses import replace

import numpy as np
import pytest

import opal_keras as opal
from tests import drawn, trained
from tests.models.test_training import SMALL_PAPER

pytestmark = pytest.mark.keras


@pytest.fixture
def model():
    return trained.model()


@pytest.fixture
def horse():
    return next(layout for layout in drawn.dataset() if len(layout.parts) == 7)


def test_redraw_keeps_boxes_and_order_even_past_the_edge(model, horse):
    edited = horse.scale("head", 2).move("tail", 1.5, 0)
    edited = replace(edited, parts=[replace(part, mask=None) for part in edited.parts[::-1]])
    redrawn = model.redraw(edited)
    assert (redrawn.names, redrawn.boxes.tolist()) == (edited.names, edited.boxes.tolist())
    assert redrawn.has_masks and redrawn == model.redraw(edited)
    assert set(redrawn.instance_map(128).ravel()) == set(range(8))


def test_redraw_leaves_the_masks_of_a_sound_object_and_of_the_parts_beside_a_bare_one(model, horse):
    edited = horse.scale("leg#1", 1.2)
    assert model.redraw(edited) == edited
    bare = replace(horse, parts=[replace(part, mask=None) if part.name == "tail" else part for part in horse.parts])
    assert [part.name for part in set(model.redraw(bare).parts) - set(horse.parts)] == ["tail"]


@pytest.mark.parametrize("locked", [False, True])
def test_redraw_mends_a_seam_and_nothing_else(model, horse, locked):
    index = horse.select("leg#1")[0]
    cut = horse.parts[index].mask.copy()
    cut[:7] = 0
    parts = [replace(part, mask=cut) if i == index else part for i, part in enumerate(horse.parts)]
    broken = replace(horse, parts=parts).lock(range(len(parts)), locked)
    mended = model.redraw(broken)
    assert broken.flaws() and bool(mended.flaws()) == locked
    for before, after in zip(broken.parts, mended.parts, strict=True):
        assert (after.mask >= before.mask).all() and (before == after or before.name in ("leg", "body"))


def test_decoding_gives_back_what_was_encoded(model):
    layouts = list(drawn.dataset()[19:29])
    codes = model.encode(layouts)
    assert {len(rows) for rows in codes.values()} == {10}
    for real, decoded in zip(layouts, model.decode(codes), strict=True):
        assert decoded.names == real.names and np.abs(decoded.boxes - real.boxes).mean() < 0.05
        assert (decoded.label_map(64) == real.label_map(64)).mean() > 0.85


def test_redraw_gives_bare_boxes_masks_by_the_seed(model, horse):
    bare = replace(horse, parts=[replace(part, mask=None) for part in horse.parts])
    assert model.redraw(bare).has_masks and model.redraw(bare, seed=1) != model.redraw(bare, seed=2)


@pytest.mark.parametrize("paper", [False, True])
def test_added_parts_leave_the_others_exactly(model, horse, paper):
    model = opal.OpalNet(model.taxonomy, SMALL_PAPER) if paper else model
    less = model.remove_parts(horse, ["tail", "leg#4", "leg#3"])
    more = model.add_parts(less, ["tail", "leg"])
    assert set(less.parts) < set(more.parts) and more.has_masks
    assert sorted(part.name for part in set(more.parts) - set(less.parts)) == ["leg", "tail"]
    assert model.add_parts(less, "leg=4").names.count("leg") == 4


def test_an_added_part_follows_the_object_wherever_it_lies(model, horse):
    less = model.remove_parts(horse, "head")
    here, there = (model.add_parts(each, "head") for each in (less, less.move(range(6), 3, -2)))
    np.testing.assert_allclose(there.boxes, here.boxes + np.array([3, -2, 3, -2]), atol=1e-3)


def test_complete_draws_only_the_rest(model, horse):
    first, second = (model.complete(horse, keep=["body", "leg#2"], seed=seed) for seed in (0, 1))
    assert first.names == horse.names
    assert set(first.parts) & set(second.parts) == {horse.parts[i] for i in horse.select(["body", "leg#2"])}


def test_complete_keeps_a_whole_object_whole_where_pieces_are_no_flaw(model, horse, monkeypatch):
    draws = iter([horse.move("head", 3, 0, follow=False), horse])
    monkeypatch.setattr("opal_keras.flaws.count", lambda _: 0)
    monkeypatch.setattr("opal_keras.pipeline.editing.with_parts", lambda *_: next(draws))
    assert model.complete(horse, keep="body") == horse


def test_vary_strays_further_with_strength(model, horse):
    (start,) = model.vary(horse, 0)
    near, far = (np.mean([np.abs(v.boxes - start.boxes).mean() for v in model.vary(horse, s, 8)]) for s in (0.1, 0.9))
    assert 0 < 2 * near < far


def test_a_variation_does_not_depend_on_the_count(model, horse):
    many = model.vary(horse, count=23, seed=2)
    assert len(set(many)) == 23 and [model.vary(horse, count=n, seed=2) for n in (0, 1, 12)] == [
        [],
        many[:1],
        many[:12],
    ]


def test_interpolation_joins_two_objects_with_different_parts(model, horse):
    other = next(layout for layout in drawn.dataset() if "tail" not in layout.names)
    path = model.interpolate(horse, other, steps=6)
    assert (path[0], path[-1], len(set(path))) == (horse, other, 6)
    assert [layout.names for layout in path] == [horse.names] * 3 + [other.names] * 3


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda model, horse: model.add_parts(horse, "tail"), "already has 1 of 'tail'"),
        (lambda model, horse: model.add_parts(horse, "tial"), "Did you mean 'tail'"),
        (lambda model, horse: model.add_parts(horse, []), "at least one"),
        (lambda model, horse: model.remove_parts(horse, range(7)), "at least one part"),
        (lambda model, horse: model.redraw([horse]), "Expected one Layout"),
        (lambda model, horse: model.redraw(replace(horse, parts=horse.parts * 2)), "must be from 0 to"),
        (lambda model, horse: model.encode(horse), "list of layouts"),
        (lambda model, horse: model.decode([1.0]), "dict of category, present"),
        (lambda model, horse: model.decode(model.encode([horse]) | {"box_code": [[0.0]]}), r"shape \(1, 8\)"),
        (lambda model, horse: model.decode(model.encode([horse]) | {"category": [7]}), "'category' and"),
        (lambda model, horse: model.vary(horse, 2), "strength must be"),
        (lambda model, horse: model.interpolate(horse, drawn.dataset()[47]), "one category"),
    ],
)
def test_a_bad_edit_is_explained(model, horse, edit, message):
    with pytest.raises(opal.OpalError, match=message):
        edit(model, horse)


def test_variations_keep_locked_parts_exactly(model, horse):
    horse = horse.lock(["head", "leg#2"])
    for varied in model.vary(horse, 0.6, 3):
        assert set(varied.parts) & set(horse.parts) == {part for part in horse.parts if part.locked}
        assert sorted(varied.names) == sorted(horse.names)


def test_every_edit_keeps_the_users_map_and_spelling(model):
    values, labels = np.pad(drawn.label_map("horse", 1), ((0, 9), (40, 0))), ("BODY", "Head", "Leg", "Tail")
    horse = opal.Layout.from_label_map(values, labels, "horse", model.taxonomy)
    fewer = model.remove_parts(horse, "head")
    edits = model.add_parts(fewer, "head"), model.complete(horse, []), *model.vary(horse), model.complete(horse, "leg")
    for edited in (*edits, model.interpolate(horse, fewer, 4)[1]):
        assert edited.labels == horse.labels and edited.label_map().shape == values.shape
        assert sorted(edited.names) == sorted(horse.names)
