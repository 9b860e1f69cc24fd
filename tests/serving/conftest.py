import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import opal_keras as opal
from opal_keras import serving
from opal_keras.taxonomy import Attribute, Category
from tests import drawn
from tests.processes import python

SIZE = 120  # no multiple of a tile
POSE = Attribute("pose", ("left", "right", "head on"))
SIGN = Category("Road sign", ("post", "a=b", "Plate, round"), (0, 1, 2, 2), aliases=("sign",), has_masks=False)


@pytest.fixture(scope="session")
def model():
    """Random weights, none of them zero, and a category of boxes alone with awkward names. Horses have a pose."""
    horse, person = drawn.dataset().taxonomy
    horse = replace(horse, profiles=tuple((p[0], (i % 3,), *p[2:]) for i, p in enumerate(horse.profiles)))
    person = replace(person, profiles=tuple((p[0], (-1,), *p[2:]) for p in person.profiles))
    model = opal.OpalNet(opal.Taxonomy((horse, person, SIGN), (POSE,)), "tiny")
    model.set_default_request({"pose": "left"}, ["tail"])
    random = np.random.default_rng(0)
    model.set_weights(
        [
            random.normal(0, 1.2 / len(w.reshape(-1, w.shape[-1])) ** 0.5 if w.ndim > 1 else 0.1, w.shape)
            for w in model.get_weights()
        ]
    )
    return model


@pytest.fixture(scope="session")
def version(model, tmp_path_factory):
    pytest.importorskip("tensorflow")
    return serving.export(model, tmp_path_factory.mktemp("models") / "opal", SIZE)


@pytest.fixture(scope="session")
def serve(request, tmp_path_factory):
    """`serve(signature, rows)` gives a reply for each row, from a process that has neither Keras nor our code."""
    pytest.importorskip("tensorflow")
    mailbox = tmp_path_factory.mktemp("session") / "mailbox"
    with python(Path(__file__).with_name("session.py")) as process:

        def serve(signature, rows, version=None):
            version = version or request.getfixturevalue("version")
            columns = {name: [row[name] for row in rows] for name in rows[0]}
            mailbox.write_bytes(pickle.dumps((str(version), signature, columns)))
            print(mailbox, file=process.stdin, flush=True)
            said = ""
            while (line := process.stdout.readline()) != "answered\n":
                said += line
                assert line, said
            reply = pickle.loads(mailbox.read_bytes())
            assert {len(column) for column in reply.values()} == {len(rows)}
            return [{name: column[i] for name, column in reply.items()} for i in range(len(rows))]

        yield serve
