import io

import numpy as np
import pytest
from PIL import Image

from opal_keras import Layout
from opal_keras.studio.opening import open_files
from opal_keras.studio.refusal import Refusal
from tests.studio.stand_in import StandIn

TAXONOMY, (PERSON,) = StandIn.taxonomy, StandIn().generate("person")


def _png(values):
    buffer = io.BytesIO()
    Image.fromarray(np.uint8(values)).save(buffer, "PNG")
    return buffer.getvalue()


MAP = _png(PERSON.label_map(64))


def test_a_map_alone_is_read_by_the_chosen_category():
    layout = open_files({"A.PNG": MAP}, TAXONOMY, "person")
    assert (layout.category, layout.names) == ("person", PERSON.names)
    assert np.array_equal(layout.label_map(), PERSON.label_map(64))


@pytest.mark.parametrize("chosen", ["person", "horse"])
def test_a_list_of_names_gives_the_parts_and_tells_the_category(chosen):
    labels = "background\r\nHead\r\ntorso\r\nRight Arm\r\n".encode("utf-8-sig")
    layout = open_files({"Labels.txt": labels, "a.png": MAP}, TAXONOMY, chosen)
    assert layout.category == "person" and sorted(layout.names) == ["head", "right_arm", "torso"]
    assert np.array_equal(Layout.from_dict(layout.to_dict()).label_map(), PERSON.label_map(64))


@pytest.mark.parametrize(
    ("files", "message", "details"),
    [
        ({"labels.txt": b"background"}, "one object at a time", ""),
        ({"a.png": MAP, "b.png": MAP}, "one object at a time", ""),
        ({"a.jpg": MAP}, "Only a PNG", ""),
        ({"a.png": MAP[:60]}, "not a label map", "PNG"),
        ({"a.png": _png(np.full((9, 9), 99))}, "values of “car”", "The value 99 has no name"),
        ({"a.png": _png(np.zeros((9, 9)))}, "not a label map", "all background"),
        ({"a.png": MAP, "labels.txt": b"a\nb"}, "fits its labels.txt", "labels.txt: No line"),
        ({"a.png": MAP, "labels.txt": b"background\nfin\nhead\nhead"}, "No category .* fin, head", ""),
        ({"a.png": MAP, "labels.txt": b"background\nhead\nhead\nhead"}, "category first: horse or person", ""),
    ],
)
def test_a_bad_file_is_refused_plainly(files, message, details):
    with pytest.raises(Refusal, match=message) as refusal:
        open_files(files, TAXONOMY, "car")
    assert details in str(refusal.value.__cause__)
