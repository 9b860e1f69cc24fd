from dataclasses import replace

import pytest

from tests import drawn


@pytest.fixture(scope="session")
def horses():
    return list(drawn.dataset().select(["horse"]))


@pytest.fixture(scope="session")
def horse(horses):
    return next(layout for layout in horses if len(layout.parts) == 7)


@pytest.fixture(scope="session")
def bare_horse(horse):
    return replace(horse, parts=[replace(part, mask=None) for part in horse.parts])


@pytest.fixture(scope="session")
def odd_horse(horse):
    names = {"body": "../../x", "head": '<script>"&', "leg": "pâte\navant", "tail": "..\\..\\x"}
    parts = [replace(part, name=names[part.name]) for part in horse.parts]
    return replace(horse, category="../chèvre", parts=parts, labels=[names[label] for label in horse.labels])
