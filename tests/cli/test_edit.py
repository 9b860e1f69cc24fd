from dataclasses import replace

import pytest
from PIL import Image

from opal_keras import Layout
from tests import drawn
from tests.untrained import model, opal

pytestmark = pytest.mark.keras


@pytest.fixture
def horse(tmp_path, monkeypatch):
    """A horse without a tail at `a.json`, another at `b.json`, and a person."""
    monkeypatch.chdir(tmp_path)
    data = list(drawn.dataset())
    horse = next(x for x in data if x.category == "horse" and "tail" not in x.names and x.names.count("leg") > 2)
    horse.save("a.json")
    next(x for x in data if "tail" in x.names).save("b.json")
    data[-1].save("person.json")
    return horse


@pytest.fixture
def edit(tmp_path):
    def run(arguments):
        result = opal("edit", "a.json", *arguments.split(), "--out", "out")
        assert result.exit_code == 0, result.output
        return [Layout.load(path) for path in sorted(tmp_path.glob("out/horse/0*.json"))]

    return run


def test_box_edits_are_redrawn(horse, edit):
    first_leg = horse.select("leg#1")
    boxes = horse.scale("head", 2).scale("body", 1, 0.5).move(first_leg, 3, -0.1).reshape(first_leg, (0, 0, 1, 1))
    arguments = "--scale head=2 --scale body=1,0.5 --move leg#1=3,-0.1 --reshape leg#1=0,0,1,1 --seed 3"
    assert edit(arguments) == [model().redraw(boxes, seed=3)]


def test_one_box_is_changed_in_a_mirrored_object(horse, edit):
    assert edit("--mirror --scale body=0.5 --no-follow") == [
        model().redraw(horse.mirror().scale("body", 0.5, follow=False))
    ]


def test_parts_are_removed_then_added(horse, edit):
    assert edit("--add tail --remove head,leg#2") == [
        model().add_parts(model().remove_parts(horse, ["head", "leg#2"]), "tail")
    ]


def test_a_new_part_can_be_edited_in_the_same_command(horse, edit):
    (result,) = edit("--add tail --reshape tail=1,0,2,1")
    assert result.parts[result.select("tail")[0]].box == (1, 0, 2, 1)


def test_kept_parts_stay_in_every_result(horse, edit):
    results = edit("--keep head,body --count 3")
    assert len(set(results)) == 3
    assert all({part.name for part in set(x.parts) & set(horse.parts)} == {"head", "body"} for x in results)


def test_variations(horse, edit):
    assert edit("--vary 0.5 --count 2 --seed 1") == model().vary(horse, 0.5, count=2, seed=1)


def test_interpolation_comes_with_a_gif(horse, edit):
    assert edit("--interpolate b.json --steps 4") == model().interpolate(horse, Layout.load("b.json"), 4)
    assert Image.open("out/horse.gif").n_frames == 6


def test_the_layouts_own_label_values_are_kept(horse, edit):
    replace(horse, labels=("leg", "head", "body")).save("a.json")
    assert edit("--interpolate b.json --steps 3")[1].labels == ("leg", "head", "body", "tail")


def test_with_no_edit_it_converts_without_a_model(horse, tmp_path):
    replace(horse, category="zebra").save("a.json")
    assert not opal("edit", "a.json", "--format", "svg", "--out", "out").loaded
    assert (tmp_path / "out/zebra/svg/0000.svg").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--add tial", "Did you mean 'tail'"),
        ("--add tail --scale haed=2", "Did you mean 'head'"),
        ("--remove tail", "has no 'tail'"),
        ("--keep leg#9", "leg#1 to"),
        ("--scale head", "head=2"),
        ("--scale head=0", "positive"),
        ("--move head=1", "head=0.1,-0.2"),
        ("--move head=nan,0", "Received"),
        ("--reshape head=1,1,0,0", "x0 < x1"),
        ("--vary 2", "from 0 to 1"),
        ("--scale head=2 --count 4", "--count goes with"),
        ("--interpolate person.json", "between categories"),
    ],
)
def test_bad_edits_are_refused_before_the_model_loads(horse, tmp_path, arguments, message):
    result = opal("edit", "a.json", *arguments.split(), "--out", "out")
    assert result.exit_code != 0 and message in result.stderr
    assert not result.loaded and not (tmp_path / "out").exists()
