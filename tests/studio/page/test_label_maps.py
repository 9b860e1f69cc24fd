"""Opening the user's own label maps."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from opal_keras.rendering import encode


def test_a_dropped_label_map_is_edited_where_it_lies(studio, page):
    values, buffer = np.pad(studio.model.generate("person")[0].label_map(100), ((0, 20), (50, 0))), io.BytesIO()
    Image.fromarray(values).save(buffer, "PNG")
    drop = """files => {
        const dataTransfer = new DataTransfer();
        for (const [name, bytes] of files) dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(
        drop, [["me.png", list(buffer.getvalue())], ["labels.txt", list(b"background\ntorso\nhead\nleft_arm")]]
    )
    studio.click("Remove left_arm")
    studio.restart()
    assert np.array_equal(Image.open(io.BytesIO(studio.download("labels"))), np.where(values == 3, 0, values))


def test_a_map_alone_has_the_values_of_the_chosen_category(studio, page):
    content = encode(studio.layout(), "labels", 200)
    studio.open({"a.png": content})
    expect(page.locator("#notice-text")).to_contain_text("its values were read as those of “horse”")
    assert np.array_equal(Image.open(io.BytesIO(studio.download("labels"))), Image.open(io.BytesIO(content)))
