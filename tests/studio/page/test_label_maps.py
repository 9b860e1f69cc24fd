import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from opal_keras.rendering import encode
from tests import drawn
from tests.test_source_map import write


def test_a_map_opens_with_its_labels_and_downloads_where_it_lay(studio, page, tmp_path):
    path = write(tmp_path / "masks", "indexed")
    studio.open({"a.png": path.read_bytes()})
    expect(page.locator("#notice-text")).to_contain_text("Open its labels.txt with it")
    studio.open({"Labels.txt": path.with_name("labels.txt").read_bytes(), "a.png": path.read_bytes()})
    assert np.array_equal(Image.open(io.BytesIO(studio.download("labels"))), Image.open(path))
    assert studio.layout().category == "horse"


def test_a_map_alone_has_the_values_of_the_chosen_category(studio):
    category = studio.layout().category
    content = encode(drawn.dataset().select(category)[0], "labels", 100)
    studio.open({"a.png": content})
    assert np.array_equal(Image.open(io.BytesIO(studio.download("labels"))), Image.open(io.BytesIO(content)))
