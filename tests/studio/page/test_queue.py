"""Slow, hung, failed and refused replies."""

import json
from dataclasses import replace

import numpy as np
from playwright.sync_api import expect

from opal_keras import OpalError
from tests.studio.page.driver import part


def test_edits_wait_behind_a_slow_one_and_all_apply_in_order(studio, page):
    horse, unit = studio.layout(), studio.frame()[2] / 2
    with studio.holding("remove"):
        studio.click("Remove leg#1")  # every later part changes its position
        studio.drag(studio.centre(horse, "tail"), 0, 24)
        studio.press("ArrowDown", "l", "m", "Control+z")
        studio.click("Remove leg#2")
        expect(page.locator("#activity-text")).to_have_text("Working: remove leg#1, then 6 more")
        expect(page.locator("#activity")).to_be_visible()
    edited = studio.layout()
    expect(page.locator("#activity")).to_be_hidden()
    assert [edited.parts[i].box for i in edited.instances("leg")] == [part(horse, f"leg#{n}").box for n in (3, 4)]
    moved = horse.move("tail", 0, 24 / unit + 0.02)
    np.testing.assert_allclose(part(edited, "tail").box, part(moved, "tail").box, atol=1e-3)
    assert part(edited, "tail").locked


def test_a_drag_stays_live_and_sends_only_its_latest_box(studio, page):
    horse, sent = studio.layout(), []
    redraw = studio.model.redraw
    studio.model.redraw = lambda layout: sent.append(layout) or redraw(layout)
    x, y = studio.centre(horse, "tail")
    with studio.holding("reshape"):
        studio.drag((x, y), 0, 60, release=False)
        outline = page.locator("#selection .outline").bounding_box()
        assert abs(outline["y"] + outline["height"] / 2 - y - 60) < 1
    page.wait_for_selector("#activity", state="hidden")
    page.mouse.up()
    assert studio.layout() == redraw(sent[-1]) and len(sent) == 2


def test_a_pending_edit_stays_with_its_object(studio):
    first, second = studio.model.generate("horse", count=2)
    with studio.holding("mirror"):
        studio.press("m")
        studio.click("horse 2")
        studio.click("Lock body")
    assert studio.layout() == second.lock("body")
    assert studio.shelved() == [first.mirror(), second.lock("body")]


def test_a_reply_takes_no_digit_from_a_box_field(studio, page):
    studio.pick("head")
    with studio.holding("reshape"):
        page.fill("[aria-label=Width]", "0.61")
        studio.press("Tab", "0", ".", "4")
    studio.settle()
    studio.press("5", "Enter")
    x0, y0, x1, y1 = part(studio.layout(), "head").box
    np.testing.assert_allclose([x1 - x0, y1 - y0], [0.61, 0.45])


def test_a_double_click_on_a_bin_removes_one_part(studio, page):
    with studio.holding("remove"):
        page.dblclick('[aria-label="Remove leg#1"]')
    assert len(studio.layout().parts) == 19
    page.hover('[aria-label="Remove leg#1"]')
    for count in (1, 2):  # the reply comes between the clicks
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        assert len(studio.layout().parts) == 18


def test_a_hung_reply_can_be_cancelled(studio, page):
    horse = studio.layout()
    with studio.holding("reshuffle"):
        studio.click("Lock head")
        studio.press("r", "m")
        expect(page.locator("#activity-text")).to_have_text("Working: reshuffle, then 1 more")
        page.wait_for_selector("#shelf li")
        page.click("#cancel")
        assert studio.shelved() == [horse.lock("head")]
    studio.click("Lock body")
    assert studio.layout() == horse.lock(["head", "body"])


def test_a_hung_request_is_sent_again(studio, page):
    horse = studio.layout()
    page.evaluate("() => { window.delay = setTimeout; setTimeout = (run, ms) => delay(run, ms == 10000 ? 50 : ms) }")
    with studio.holding("mirror") as held:
        studio.press("m")
        expect(page.locator("#trouble")).to_contain_text("not answering")
        page.evaluate("() => { setTimeout = delay }")
        while len(held) < 2:
            page.wait_for_timeout(10)
        del held[0]  # never answered
    assert studio.layout() == horse.mirror()
    expect(page.locator("#trouble")).to_be_hidden()


def test_edits_outlast_a_stopped_server(studio, page):
    horse = studio.layout()
    studio.stop()
    studio.press("m")
    studio.click("Lock head")
    expect(page.locator("#trouble")).to_be_in_viewport(ratio=1)
    studio.start(int(studio.server.url.split(":")[-1].strip("/")))
    assert studio.shelved() == [horse.mirror().lock("head")]
    expect(page.locator("#trouble")).to_be_hidden()


def test_a_new_request_stops_a_slow_gallery(studio, page):
    with studio.holding("similar"):
        page.click("#similar")
        expect(page.locator("#gallery")).to_have_attribute("aria-busy", "true")
        page.select_option("#category", "person")
        assert studio.layout().category == "person"


def test_a_refused_edit_is_told_plainly_and_keeps_redo(studio, page):
    def refuse(*_, **__):
        raise OpalError("temperature must be a number. Received: None.")

    horse = studio.layout()
    studio.model.complete = refuse
    studio.press("m", "Control+z", "r")
    expect(page.locator("#notice")).to_be_in_viewport(ratio=1)
    assert "Could not reshuffle." in page.inner_text("#notice") and "Received" not in page.inner_text("#notice")
    page.click("#notice summary")
    assert "Received: None" in page.inner_text("#notice")
    page.click("#redo")
    assert studio.layout() == horse.mirror()
    expect(page.locator("#notice")).to_be_hidden()


def test_a_bad_file_is_named_and_names_stay_text(studio, page):
    horse = studio.layout()
    for content, reason in (
        (b"{", "It is not a saved layout, or it is damaged."),
        (bytes(3 << 20), "The studio opens files of up to 2 MB."),
        (
            json.dumps(replace(horse, category="<img src=x>").to_dict()).encode(),
            "This model does not know the category “<img src=x>”.",
        ),
    ):
        studio.open({"saved.json": content})
        expect(page.locator("#notice-text")).to_have_text(f"Could not open saved.json. {reason}")
    assert page.locator("main img").count() == 0 and studio.layout() == horse
    studio.open({"saved.json": json.dumps(horse.lock("tail").to_dict()).encode()})
    expect(page.locator('[aria-label="Lock tail"]')).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#notice")).to_be_hidden()
