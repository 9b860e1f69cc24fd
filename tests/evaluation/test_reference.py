"""Sets whose answer is known, at the smallest size that is scored and at that of pooled categories."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from opal_keras import Dataset, Layout, OpalError, Part, load_dataset
from opal_keras.evaluation import OVERALL, POOLED, Reference, compare
from opal_keras.evaluation.detection import related_groups
from opal_keras.evaluation.frames import frames
from opal_keras.evaluation.recognition import outlines
from opal_keras.rendering import OutputFolder
from tests import drawn


def horses(count, seed):
    return drawn.dataset(count=count, seed=seed, categories=("horse",))


def changed(layouts, change):
    return [replace(layout, parts=[change(part) for part in layout.parts]) for layout in layouts]


def shuffled_parts(layouts):
    """Every part in the box of another part of its object."""
    return [
        replace(
            layout,
            parts=[replace(p, box=box) for p, box in zip(layout.parts, np.roll(layout.boxes, 1, 0), strict=True)],
        )
        for layout in layouts
    ]


def holds(estimate, value):
    return estimate.low <= value <= estimate.high


@pytest.fixture(scope="module")
def reference():
    return Reference(horses(40, 1), horses(60, 2))


@pytest.fixture(scope="module")
def fresh():
    return list(horses(40, 3))


@pytest.fixture(scope="module")
def ideal(reference, fresh):
    return reference.compare(fresh, full=True)["horse"]


def test_real_objects_pass(reference, ideal):
    for row in (ideal, reference.against_itself(full=True)["horse"]):
        known = {"detection": 0.5, "density": 1, "coverage": 0.97, "novelty": 1, "layout_mmd": 0, "part_fidelity": 1}
        assert [name for name, value in known.items() if not holds(row[name], value)] == []


def test_copies_of_training_objects_have_no_novelty(reference):
    assert reference.compare(horses(60, 2))["horse"]["novelty"].high == 0


def test_copies_of_the_real_objects_do_not_score_better_than_ideal(reference):
    assert reference.compare(horses(40, 1))["horse"]["detection"].value == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("seed", [3, 1], ids=["a new object", "one of the real objects"])
def test_one_repeated_sample_fails(reference, seed):
    row = reference.compare([horses(40, seed)[0]] * 40, full=True)["horse"]
    assert row["detection"].low > 0.75
    assert row["coverage"].high < 0.6
    assert row["layout_mmd"].low > 0


def test_shuffled_parts_fail(reference, fresh, ideal):
    row = reference.compare(shuffled_parts(fresh), full=True)["horse"]
    assert row["detection"].low > 0.85
    assert max(row["coverage"].value, row["density"].value) < 0.1
    assert row["maximum_iou"].high < ideal["maximum_iou"].low
    assert row["layout_mmd"].low > 0.1


def test_mean_boxes_and_masks_fail(reference):
    row = reference.against_means(full=True)["horse"]
    assert row["detection"].low > 0.85
    assert row["layout_mmd"].value > 0.03


def test_floating_parts_are_not_one_piece(reference, fresh, ideal):
    row = reference.compare(horse.move("head", -0.5, -0.5) for horse in fresh)["horse"]
    assert (row["one_piece"].value, row["real_one_piece"].value, ideal["one_piece"].value) == (0, 1, 1)


def test_the_detector_says_what_it_used(reference, fresh):
    comparison = reference.compare(horse.scale("head", 0.6, follow=False) for horse in fresh)
    tell = comparison["horse"].tells[0]
    assert "head" in tell.feature
    assert abs(tell.higher - 0.5) > 0.4
    assert tell.feature in comparison.explain()
    head = comparison.part_areas["horse"]["head"]
    assert head["generated"]["median"] < 0.6 * head["real"]["median"]


def test_part_fidelity_counts_missing_and_unasked_parts(reference, fresh):
    asked = [set(horse.names) ^ ({"tail"} if i < 10 else set()) for i, horse in enumerate(fresh)]
    assert reference.compare(fresh, requests=zip(asked, fresh, strict=True))["horse"]["part_fidelity"].value == 0.75


@pytest.mark.parametrize("size", [128, 256])
def test_label_map_files_score_as_their_layouts_do(reference, fresh, ideal, tmp_path, size):
    OutputFolder(tmp_path, "horse", size=size).write(fresh)
    row = reference.compare(load_dataset(tmp_path, cache=False))["horse"]
    for name in ("detection", "density", "coverage", "one_piece", "novelty"):
        assert row[name].value == pytest.approx(ideal[name].value, abs=0.12 if name == "detection" else 0.05)


def test_repeated_real_objects_do_not_make_good_samples_detectable(fresh):
    """Ten images of four near-identical horses each: a detector could learn those ten by heart."""
    maps = [np.roll(drawn.label_map("horse", i // 4, seed=1), i % 4, axis=0) for i in range(40)]
    real = Dataset.from_masks("horse", maps, drawn.LABELS["horse"], sources=[f"image{i // 4}" for i in range(40)])
    detection = compare(fresh, real)["horse"]["detection"]
    assert holds(detection, 0.5)
    assert detection.high - detection.low > 0.4  # as for ten objects, not forty


def test_groups_join_one_image_and_real_twins_but_not_samples_to_each_other():
    to_real = np.ones((6, 3))
    to_real[3, 2] = 0.02
    groups = related_groups(["a", "a", "b", 0, 1, 2], to_real)
    assert groups.tolist() == [0, 0, 1, 1, 2, 3]


def test_boxes_alone_get_the_box_measures(reference, fresh, ideal):
    row = reference.compare(changed(fresh, lambda part: replace(part, mask=None)))["horse"]
    assert row.measures == {name: ideal[name] for name in ("maximum_iou", "layout_mmd")}


def test_samples_of_an_unknown_category_are_refused(reference):
    with pytest.raises(OpalError, match="Unknown category 'hors'"):
        reference.compare([Layout("hors", [Part("a", (0, 0, 1, 1))], ["a"])])
    with pytest.raises(OpalError, match="no samples"):
        reference.compare([])


@pytest.fixture(scope="module")
def pooled():
    return Reference(drawn.dataset(count=14, seed=1), drawn.dataset(count=24, seed=2))


def test_small_categories_are_pooled_with_equal_numbers(pooled):
    samples = [*drawn.dataset(count=24, seed=3).select("horse"), *drawn.dataset(count=24, seed=3).select("person")[:8]]
    comparison = pooled.compare(samples, full=True)
    assert {name: row.count for name, row in comparison.rows.items()} == {
        "horse": 14,
        "person": 8,
        POOLED: 22,
        OVERALL: 22,
    }
    assert comparison["horse"].cell("detection") == "too few"
    assert "too few to score alone: horse (14), person (8)" in str(comparison)
    assert holds(comparison[POOLED]["detection"], 0.5)
    assert comparison[POOLED]["recognized"].value == comparison[POOLED]["real_recognized"].value == 1


def test_recognition_reads_shapes_and_not_labels(pooled):
    people, names = drawn.dataset(count=24, seed=3).select("person"), [*drawn.LABELS["horse"], "tail"]
    renamed = dict(zip(drawn.LABELS["person"], names, strict=True))
    disguised = [
        Layout("horse", [replace(part, name=renamed[part.name]) for part in person.parts], names[:4])
        for person in people
    ]
    assert pooled.compare([*disguised, *people], full=True)[POOLED]["recognized"].value == 0.5
    maps = frames(people[:2], people[0].labels)
    assert (outlines(maps) == outlines(np.array([0, 9, 3, 1, 7, 2], "uint8")[maps])).all()


@pytest.mark.real_data
@pytest.mark.slow
def test_bad_sets_miss_the_targets_on_the_pooled_test_drawings(real_data):
    data = load_dataset(real_data / "label-maps")
    train, _, test = data.select([name for name in data.taxonomy.names if name != "person"]).split()
    reference = Reference(test, train)
    some = [layout for name, count in reference.counts.items() for layout in train.select(name)[:count]]
    repeated = [train.select(name)[0] for name, count in reference.counts.items() for _ in range(count)]
    blurred = changed(some, lambda part: replace(part, mask=ndimage.gaussian_filter(part.mask, 4, mode="constant")))

    assert holds(reference.against_itself()[POOLED]["detection"], 0.5)
    assert reference.compare(some)[POOLED]["novelty"].high < 0.1
    for bad in (reference.against_means(), *map(reference.compare, (repeated, blurred, shuffled_parts(some)))):
        assert bad[POOLED]["detection"].value > 0.75
    assert reference.compare(repeated)[POOLED]["coverage"].value < 0.85


def test_outlines_alone_are_blind_to_the_names_of_parts():
    real, other = (drawn.dataset(count=24, seed=seed).select("horse") for seed in (0, 1))
    swap = {"head": "body", "body": "head"}
    swapped = [replace(h, parts=tuple(replace(p, name=swap.get(p.name, p.name)) for p in h.parts)) for h in other]
    outlines = Reference(real, outlines=True)
    assert outlines.compare(swapped)["horse"]["detection"] == outlines.compare(other)["horse"]["detection"]
    assert outlines.compare(other)["horse"]["detection"].value < 0.75
    assert Reference(real).compare(swapped)["horse"]["detection"].value > 0.95
