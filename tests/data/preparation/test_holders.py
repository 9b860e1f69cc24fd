import pytest

from opal_keras import Dataset, Layout, Part, load_dataset

BOXES = {
    "body": (-0.6, -0.4, 1, 0.6),
    "spot": (0, 0, 0.1, 0.1),
    "head": (-1, -1, -0.4, -0.3),
    "muzzle": (-1, -0.6, -0.7, -0.3),
    "nose": (-1, -0.5, -0.9, -0.4),
    "tag": (-0.6, -0.9, -0.5, -0.8),
}


def held(category):
    return {category.parts[i]: category.parts[j] for i, j in enumerate(category.holders) if j >= 0}


def test_the_outermost_small_part_holds_what_is_always_in_it():
    strays = [{}, {"tag": (0.8, 0.8, 0.9, 0.9)}]
    dogs = [Layout("dog", tuple(Part(*entry) for entry in (BOXES | stray).items()), tuple(BOXES)) for stray in strays]
    data = Dataset.from_layouts(dogs)
    assert held(data.taxonomy["dog"]) == held(data[:1].taxonomy["dog"]) == {"muzzle": "head", "nose": "head"}


@pytest.mark.slow
def test_real_heads_hold_their_small_parts_and_merged_sources_lose_no_slot(real_data):
    drawings = load_dataset(real_data / "label-maps", categories="bicycle,bird,cow,motorbike").taxonomy
    sources = real_data / "pascal-outlines.json", *(real_data / "label-maps" / name for name in drawings.names)
    merged = load_dataset(*sources).taxonomy
    assert held(merged["cow"]) == dict.fromkeys(["ear", "eye", "horn", "muzzle"], "head")
    for category in drawings:
        slots = dict(zip(merged[category.name].parts, merged[category.name].capacity, strict=True))
        assert all(slots[part] >= count for part, count in zip(category.parts, category.capacity, strict=True))
