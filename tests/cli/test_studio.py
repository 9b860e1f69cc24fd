import socket
import sys

import httpx
import pytest

from opal_keras.studio import Server
from tests.untrained import opal

pytestmark = pytest.mark.keras


def test_it_serves_the_page_on_loopback(monkeypatch, tmp_path):
    pages = {}
    monkeypatch.setattr(Server, "wait", lambda self: pages.update({self.url: httpx.get(self.url, trust_env=False)}))
    result = opal("studio", "--port", 0, "--no-browser", "--shelf", tmp_path)
    ((url, page),) = pages.items()
    assert url.startswith("http://127.0.0.1:") and url in result.stdout
    assert "Opal Studio" in page.text and str(tmp_path) in result.stderr


def test_a_busy_port_is_reported_before_the_model_loads():
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = opal("studio", "--port", other.getsockname()[1])
    assert result.exit_code == 1 and "--port" in result.stderr and not result.loaded


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "pip install 'opal-keras[studio]'" in opal("studio").stderr
