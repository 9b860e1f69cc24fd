import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

from opal_keras import Layout
from opal_keras.rendering import FORMATS, encode
from tests import drawn
from tests.untrained import model

pytestmark = pytest.mark.keras


@pytest.fixture(scope="module")
def client(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        yield client


@pytest.fixture(scope="module")
def horse():
    return next(layout for layout in drawn.dataset() if layout.category == "horse" and "tail" not in layout.names)


def _edit(client, name, layout, **details):
    view = client.post(f"api/{name}", json={"layout": layout.to_dict(), **details}).raise_for_status().json()
    return Layout.from_dict(view["layout"]), [part["title"] for part in view["parts"] if part["locked"]]


def test_the_gallery_is_what_the_model_generates(client):
    request = {"category": "horse", "parts": ["head", "leg=2"], "count": 3, "seed": 4, "temperature": 0.5}
    views = client.post("api/generate", json=request).json()
    assert [Layout.from_dict(view["layout"]) for view in views] == model().generate(**request)
    assert sorted(part["title"] for part in views[0]["parts"]) == ["head", "leg#1", "leg#2"]


@pytest.mark.parametrize("name", ["redraw", "add", "remove", "reshuffle"])
def test_a_locked_part_survives_every_edit(client, horse, name):
    (head,) = horse.select("head")
    details = {"add": {"part": "tail"}, "remove": {"part": horse.select("leg")[0]}}.get(name, {})
    edited, locked = _edit(client, name, horse, locked=[head], **details)
    assert locked == ["head"] and horse.parts[head] in edited.parts and edited != horse


def test_simultaneous_requests_get_their_own_results(client, horse):
    layouts = [horse.move("head", 0.05 * i, 0) for i in range(16)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda layout: _edit(client, "redraw", layout)[0], layouts))
    assert results == [model().redraw(layout) for layout in layouts]


def test_boxes_alone_open_and_get_masks(client, horse):
    bare = replace(horse, parts=[replace(part, mask=None) for part in horse.parts])
    view = client.post("api/open", content=json.dumps(bare.to_dict()).encode("utf-8-sig")).json()
    assert all(part["bare"] for part in view["parts"])
    assert _edit(client, "redraw", bare)[0].has_masks


def test_every_format_downloads(client, horse):
    assert [entry["name"] for entry in client.get("api/model").json()["formats"]] == list(FORMATS)
    for name in FORMATS.keys() - {"layers"}:  # a zip holds the time
        reply = client.post("api/download", json={"layout": horse.to_dict(), "format": name, "size": 64})
        assert reply.content == encode(horse, name, 64)


@pytest.mark.parametrize(
    ("name", "body", "message"),
    [
        ("generate", {"category": "hrose"}, "Did you mean 'horse'"),
        ("generate", {"category": "horse", "count": 10**6}, "Count"),
        ("generate", {"category": "horse", "temperature": float("nan")}, "Temperature"),
        ("generate", {"category": "horse", "parts": []}, "at least one"),
        ("open", {}, "opal-layout"),
        ("redraw", {"layout": {}}, "opal-layout"),
        ("redraw", {"locked": [99]}, "position"),
        ("add", {"part": "head"}, "already has"),
        ("download", {"format": "svg", "size": 10**5}, "Size"),
    ],
)
def test_bad_requests_get_a_message(client, horse, name, body, message):
    content = json.dumps({"layout": horse.to_dict()} | body)
    reply = client.post(f"api/{name}", content=content, headers={"Content-Type": "application/json"})
    assert reply.is_client_error and message in reply.json()["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "example.com"}, 403),
        ({"Host": "localhost.example.com"}, 403),
        ({"Origin": "http://example.com"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_page_is_answered(client, headers, status):
    assert client.get("api/model", headers=headers).status_code == status


def test_large_and_unbounded_requests_are_refused(client):
    assert client.post("api/open", content=bytes(5 << 20)).status_code == 413
    assert client.post("api/open", content=iter([b"{}"])).status_code == 411


def test_the_page_may_load_nothing_from_elsewhere(client):
    assert "default-src 'self'" in client.get("").headers["content-security-policy"]
    assert client.get("docs").status_code == 404
