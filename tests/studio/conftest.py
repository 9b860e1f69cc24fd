import pytest

from opal_keras.studio import Server
from tests.untrained import model


@pytest.fixture(scope="session")
def url():
    with Server() as server:
        server.start(model())
        yield server.url
