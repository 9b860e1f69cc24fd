import base64
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import numpy as np
import pytest

from opal_keras import Layout
from opal_keras.rendering import FORMATS, encode
from opal_keras.studio import Server
from tests import drawn
from tests.untrained import model

pytestmark = pytest.mark.keras


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Server(shelf=tmp_path_factory.mktemp("shelf")) as server:
        server.start(model())
        with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as client:
            yield client


@pytest.fixture(scope="module")
def horse():
    return next(layout for layout in drawn.dataset() if layout.category == "horse" and "tail" not in layout.names)


def _post(client, route, layout, **details):
    return client.post(f"api/{route}", json={"layout": layout.to_dict(), **details}).raise_for_status().json()


def _edit(client, route, layout, **details):
    return Layout.from_dict(_post(client, route, layout, **details)["layout"])


def test_the_gallery_is_what_the_model_generates(client):
    request = {"category": "horse", "parts": ["head", "leg=2"], "count": 3, "seed": 4, "temperature": 0.5}
    views = client.post("api/generate", json=request).json()
    assert [Layout.from_dict(view["layout"]) for view in views] == model().generate(**request)
    assert sorted(part["title"] for part in views[0]["parts"]) == ["head", "leg#1", "leg#2"]


@pytest.mark.parametrize("name", ["reshape", "scale", "add", "remove", "reshuffle"])
def test_a_locked_part_survives_every_edit_and_parts_are_traced(client, horse, name):
    horse = horse.lock("head")
    part = horse.select("leg" if name == "remove" else "body")[0]
    view = _post(client, name, horse, part=part, box=[-0.5, -0.5, 0.5, 0.1], factor=1.2, name="tail")
    edited, (head,) = Layout.from_dict(view["layout"]), horse.select("head")
    assert edited.parts[view["origins"].index(head)] == horse.parts[head] and edited != horse
    assert [horse.names[i] if i is not None else "tail" for i in view["origins"]] == list(edited.names)
    assert (part in view["origins"]) == (name != "remove")


def test_similar_objects_have_the_locked_parts_and_new_others(client, horse):
    horse = horse.lock(["head", "leg#2"])
    locked = {part for part in horse.parts if part.locked}
    for view in _post(client, "similar", horse, count=3):
        similar = Layout.from_dict(view["layout"])
        assert set(similar.parts) & set(horse.parts) == locked and sorted(similar.names) == sorted(horse.names)


def test_simultaneous_requests_get_their_own_results(client, horse):
    (head,), factors = horse.select("head"), [1 + i / 20 for i in range(1, 9)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda factor: _edit(client, "scale", horse, part=head, factor=factor), factors))
    assert results == [model().redraw(horse.scale(head, factor)) for factor in factors]


def test_boxes_alone_open_and_get_masks(client, horse):
    bare = replace(horse, parts=[replace(part, mask=None) for part in horse.parts])
    content = base64.b64encode(json.dumps(bare.to_dict()).encode("utf-8-sig")).decode()
    view = client.post("api/open", json={"files": {"a.json": content}, "category": "person"}).json()
    assert all(part["bare"] for part in view["parts"])
    assert _edit(client, "scale", bare, part=0, factor=1.1).has_masks


def test_an_opened_map_keeps_its_frame_through_every_edit(client):
    values = np.pad(drawn.label_map("horse", 1), ((0, 9), (40, 0)))
    layout = Layout.from_label_map(values, drawn.LABELS["horse"], "horse", model().taxonomy)
    for route, part in (("remove", "leg#1"), ("reshuffle", 0), ("lock", "head"), ("reshuffle", 0), ("scale", "body")):
        layout = _edit(client, route, layout, part=layout.select(part)[0], factor=1.1)
    layout = _edit(client, "add", layout, name="tail")
    assert layout.label_map().shape == values.shape and len(_post(client, "similar", layout, count=2)) == 2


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
        ("open", {"files": {"a.json": "e30="}, "category": "horse"}, "opal-layout"),
        ("mirror", {"layout": {}}, "opal-layout"),
        ("lock", {"part": 99}, "position"),
        ("add", {"name": "head"}, "already has"),
        ("download", {"format": "svg", "size": 10**5}, "Size"),
    ],
)
def test_bad_requests_get_a_message(client, horse, name, body, message):
    content = json.dumps({"layout": horse.to_dict()} | body)
    reply = client.post(f"api/{name}", content=content, headers={"Content-Type": "application/json"})
    assert reply.is_client_error and message in reply.json()["details"]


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
