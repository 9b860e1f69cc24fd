"""The page in real Chromium."""

import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy import ndimage

from opal_keras import Layout
from opal_keras.palette import PALETTE
from tests import drawn
from tests.untrained import model

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
PATIENCE = 30_000  # milliseconds; the first edit of each kind compiles

pytestmark = [pytest.mark.keras, pytest.mark.skipif(not CHROMIUM, reason="There is no chromium on PATH")]
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def page(browser, url):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(PATIENCE)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.removeprefix("blob:").startswith(url) or faults.append(request.url))
    page.goto(url)
    expect(page.locator("#gallery button")).to_have_count(12)
    yield page
    page.close()
    assert not faults


@pytest.fixture
def horse(page):
    """A drawn horse without a tail, opened from a file."""
    horse = next(layout for layout in drawn.dataset() if layout.category == "horse" and "tail" not in layout.names)
    _open(page, json.dumps(horse.to_dict()))
    expect(page.locator("#undo")).to_be_enabled()
    return horse


def _open(page, text):
    page.set_input_files("#file", {"name": "saved.json", "mimeType": "application/json", "buffer": text.encode()})


def _download(page, format):
    page.click("#download")
    with page.expect_download() as download:
        page.click(f"[data-format={format}]")
    return download.value.path().read_bytes()


def _layout(page):
    return Layout.from_json(_download(page, "layout"))


def _part(layout, name):
    return layout.parts[layout.select(name)[0]]


def _frame_on_screen(page):
    """Left, top and side in pixels."""
    canvas = page.locator("#canvas").bounding_box()
    x, y, side = (float(page.get_attribute("#artboard", name)) for name in ("x", "y", "width"))
    margin = side * 0.07 / 1.14
    return canvas["x"] + x + margin, canvas["y"] + y + margin, side - 2 * margin


def _screen(page):
    """The pixels of the object on the screen, without boxes or selection."""
    expect(page.locator("#canvas")).to_have_attribute("aria-busy", "false")
    left, top, side = _frame_on_screen(page)
    page.mouse.move(0, 0)
    page.evaluate("for (const id of ['boxes', 'selection']) document.getElementById(id).style.opacity = 0")
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    return np.array(picture.resize((256, 256), Image.Resampling.NEAREST, (left, top, left + side, top + side)))


def _assert_shows(screen, layout):
    label_map = layout.label_map(256)
    inner = ndimage.minimum_filter(label_map, 3) == ndimage.maximum_filter(label_map, 3)
    agrees = (screen == PALETTE[label_map]).all(-1)
    assert agrees[inner].mean() > 0.99 and agrees[inner & (label_map > 0)].mean() > 0.98


def _drag(page, x, y, dx, dy):
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + dx, y + dy, steps=5)


def _point_in(page, layout, name):
    left, top, side = _frame_on_screen(page)
    depth = ndimage.distance_transform_edt(np.pad(layout.instance_map(256) == layout.select(name)[0] + 1, 1))[
        1:-1, 1:-1
    ]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    return left + (column + 0.5) * side / 256, top + (row + 0.5) * side / 256


def test_generate_drag_add_undo_download(page):
    page.locator("#wanted").get_by_label("tail", exact=True).uncheck()
    page.get_by_label("Count of leg").select_option("=2")
    page.fill("#seed", "7")
    with page.expect_response(lambda reply: "generate" in reply.url and reply.request.post_data_json["seed"] == 7):
        page.click("#generate")
    expect(page.locator("#gallery")).to_have_attribute("aria-busy", "false")
    page.get_by_label("horse 2", exact=True).click()
    generated = model().generate("horse", "body,head,leg=2", count=2, seed=7)[1]
    assert _layout(page) == generated
    _assert_shows(_screen(page), generated)

    unit = _frame_on_screen(page)[2] / (generated.frame[2] - generated.frame[0])
    _drag(page, *_point_in(page, generated, "head"), -120, 60)
    page.mouse.up()
    dragged, dragged_screen = _layout(page), _screen(page)
    np.testing.assert_allclose(dragged.boxes, generated.move("head", -120 / unit, 60 / unit).boxes, atol=1e-3)
    assert dragged == model().redraw(generated.reshape("head", _part(dragged, "head").box))  # one redraw, not a chain
    _assert_shows(dragged_screen, dragged)

    page.get_by_label("Add tail").click()
    expect(page.locator("#box-title")).to_have_text("Box of tail")
    with_tail, screen = _layout(page), _screen(page)
    assert set(with_tail.parts) - set(dragged.parts) == {_part(with_tail, "tail")}
    assert not np.array_equal(screen, dragged_screen)
    _assert_shows(screen, with_tail)

    page.keyboard.press("Control+z")
    assert np.array_equal(_screen(page), dragged_screen)
    assert np.array_equal(Image.open(io.BytesIO(_download(page, "labels"))), dragged.label_map(512))
    page.click("#undo")
    assert _layout(page) == generated
    page.click("#redo")
    assert _layout(page) == dragged


def test_resizing_and_cancelling(page, horse):
    page.get_by_role("button", name="head", exact=True).click()
    unit, grip = _frame_on_screen(page)[2] / 2, page.locator("[data-grip=nw]").bounding_box()
    for cancel in (True, False):
        _drag(page, grip["x"] + 5, grip["y"] + 5, -20, -40)
        if cancel:
            page.keyboard.press("Escape")
        page.mouse.up()
        change = np.subtract(_part(_layout(page), "head").box, _part(horse, "head").box) * unit
        np.testing.assert_allclose(change, [0, 0, 0, 0] if cancel else [-20, -40, 0, 0], atol=0.5)


def test_the_keyboard_moves_locks_reshuffles_and_removes(page, horse):
    for key in ("]", "Shift+ArrowRight", "l"):
        page.keyboard.press(key)
    expect(page.get_by_label("Lock body")).to_have_attribute("aria-pressed", "true")
    body = _part(_layout(page), "body")
    np.testing.assert_allclose(body.box, _part(horse.move("body", 0.1, 0), "body").box)
    for key in ("ArrowDown", "r"):
        page.keyboard.press(key)
    reshuffled = _layout(page)
    assert _part(reshuffled, "body") == body and _part(reshuffled, "head").box != _part(horse, "head").box
    for key in ("]", "Delete", "s"):
        page.keyboard.press(key)
    expect(page.locator("#gallery-title")).to_have_text("Similar objects")
    page.reload()
    assert _layout(page).parts == tuple(part for part in reshuffled.parts if part.name != "head")


def test_errors_show_in_place_and_names_stay_text(page, horse):
    _open(page, json.dumps(replace(horse, category="<img src=x>").to_dict()))
    expect(page.locator("#edit-error")).to_contain_text("Cannot open saved.json. Unknown category '<img src=x>'")
    assert page.locator("main img").count() == 0
    page.route("**/api/redraw", lambda route: route.abort())
    for key in ("]", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator("#edit-error")).to_contain_text("not answering")
    assert _layout(page) == horse


def test_a_phone_reaches_everything_without_scrolling_sideways(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for tab, control in (("Generate", "#gallery button"), ("Edit parts", "#legend button")):
        page.locator("nav").get_by_text(tab).click()
        for selector in (control, "#artboard", "#download", "#reshuffle"):
            expect(page.locator(selector).first).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
