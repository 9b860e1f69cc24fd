import json

import numpy as np
import pytest

from opal_keras import Taxonomy, load_dataset
from tests import drawn


def write_boxes(path, images):
    """Each image is a list of `(category, length, truncated)`."""
    names = ["cat", "horse", "ship", "tree"]
    annotations = []
    for image, objects in enumerate(images):
        for name, length, truncated in objects:
            whole = {"image_id": image, "obj_ann_id": len(annotations), "bbox": [0, 0, length, length / 2]}
            annotations += [
                whole | {"id": len(annotations), "category_id": name, "attributes": {"truncated": truncated}},
                whole | {"id": len(annotations) + 1, "category_id": f"{name}:body"},
            ]
    categories = [{"id": name, "name": name} for name in (*names, *(f"{name}:body" for name in names))]
    listed = [{"id": i, "file_name": f"{i}.jpg"} for i in range(len(images))]
    path.write_text(json.dumps({"images": listed, "categories": categories, "annotations": annotations}))
    return path


def test_sizes_are_compared_within_images_and_through_common_neighbours(tmp_path):
    near = np.random.default_rng(0).uniform(10, 100, 100).tolist()
    images = [[("cat", 5 * x, False), ("horse", 15 * x, False), ("horse", x, True)] for x in near]
    images += [[("horse", x, False), ("ship", 2 * x, False)] for x in near] + [[("tree", 900, False)] * 2] * 9
    taxonomy = load_dataset(write_boxes(tmp_path / "boxes.json", images)).taxonomy
    cat, horse, ship, tree = (category.size for category in taxonomy)
    assert (horse / cat, ship / horse, tree) == pytest.approx((3, 2, 1), rel=0.04)
    assert Taxonomy.from_dict(json.loads(json.dumps(taxonomy.to_dict()))) == taxonomy


def test_maps_of_one_object_each_say_nothing_of_size(tmp_path):
    assert {category.size for category in load_dataset(drawn.write_label_maps(tmp_path, count=4)).taxonomy} == {1}
