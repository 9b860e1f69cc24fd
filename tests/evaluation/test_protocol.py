from dataclasses import replace

import pytest

from opal_keras import Dataset, OpalError
from opal_keras.data import source_id
from opal_keras.evaluation import OVERALL, evaluate, held_out
from opal_keras.evaluation.findings import REAL
from tests import drawn


class Replay:
    """A generator that hands out drawn objects, whatever parts it is asked for."""

    learns_attributes = False

    def __init__(self, trained_on=()):
        self.data, self.trained_on = drawn.dataset(count=40, seed=1), frozenset(map(source_id, trained_on))
        self.taxonomy = self.data.taxonomy

    def autoencoders(self):
        return {}

    def generate(self, category, parts=None, count=1, seed=0, temperature=1.0, where=None):
        return list(self.data.select(category)[:count])


def test_recorded_images_are_left_out_of_every_split():
    data = drawn.dataset(count=40)
    _, validation, test = data.split()
    seen = {source_id(test.sources[0]), source_id(validation.sources[0])}
    for split, expected in (("test", test.sources[1:]), ("validation", validation.sources[1:])):
        real, training = held_out(data, seen, split)
        assert (real.sources, set(map(source_id, training.sources))) == (expected, seen)
    assert len(held_out(data, seen)[0]) == len(data) - 2
    with pytest.raises(OpalError, match="Did you mean 'test'"):
        held_out(data, seen, "tset")


def test_data_without_training_objects_is_scored_and_says_what_is_missing(tmp_path):
    data = drawn.dataset(count=40)[:41]  # forty horses and one person
    result = evaluate(Replay(), data)
    row = result.comparison["horse"]
    assert (row.count, result.yardsticks[REAL]["horse"].count, result.comparison[OVERALL].count) == (40, 20, 41)
    assert not {"novelty", "recognized"} & row.measures.keys()
    assert "no training objects of horse, person" in str(result)
    assert row["part_fidelity"].value < 0.9  # it ignored the requests
    result.save(tmp_path)
    assert "no training objects" in (tmp_path / "report.html").read_text("utf-8")


def test_real_boxes_and_other_part_names(tmp_path):
    def bare(layout):
        parts = [replace(part, name=part.name.replace("body", "torso"), mask=None) for part in layout.parts]
        return replace(layout, parts=parts, labels=("torso", *layout.labels[1:]))

    result = evaluate(Replay(), Dataset.from_layouts(map(bare, drawn.dataset().select("horse"))))
    assert list(result.comparison["horse"].measures) == ["maximum_iou", "layout_mmd"]
    assert "only one side names, which count as differences: body, torso" in str(result)
    result.save(tmp_path)
    assert (tmp_path / "report.html").read_text("utf-8").count("<img") == 20
