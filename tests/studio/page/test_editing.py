"""Editing with the pointer, the keyboard and the box fields."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from opal_keras import Layout
from tests.studio.page.driver import part


def test_drag_add_undo_download(studio, page):
    studio.click("horse 2")
    horse = studio.layout()
    assert horse == studio.model.generate("horse", count=12)[1]
    studio.assert_shows(horse)

    unit = studio.frame()[2] / 2
    studio.drag(studio.centre(horse, "neck"), 30, 15)
    dragged = studio.layout()
    np.testing.assert_allclose(dragged.boxes, horse.move("neck", 30 / unit, 15 / unit).boxes, atol=1e-3)
    assert part(dragged, "eye#1").box != part(horse, "eye#1").box
    assert part(dragged, "neck").mask[0, 0] == 1  # one redraw, not a chain
    studio.assert_shows(dragged)

    studio.click("Remove tail")
    studio.click("Add tail")
    expect(page.locator("#box-title")).to_have_text("Box of tail")
    with_tail = Layout.from_json(studio.download("layout"))
    assert set(with_tail.parts) - set(dragged.parts) == {part(with_tail, "tail")}

    studio.press("Control+z", "Control+z")
    assert np.array_equal(Image.open(io.BytesIO(studio.download("labels"))), dragged.label_map(512))
    page.click("#undo")
    assert studio.layout() == horse
    page.click("#redo")
    assert studio.layout() == dragged


def test_resizing_and_cancelling(studio, page):
    horse, unit = studio.layout(), studio.frame()[2] / 2
    studio.pick("head")
    grip = page.locator("[data-grip=nw]").bounding_box()
    studio.drag((grip["x"] + 5, grip["y"] + 5), -10, -20, release=False)
    page.wait_for_selector("#shelf li")
    studio.press("Escape")
    page.mouse.up()
    assert studio.layout() == horse and not studio.shelved()

    studio.drag((grip["x"] + 5, grip["y"] + 5), -10, -20)
    change = np.subtract(part(studio.layout(), "head").box, part(horse, "head").box) * unit
    np.testing.assert_allclose(change, [-10, -20, 0, 0], atol=0.5)


def test_the_caption_names_flaws_while_they_last(studio, page):
    studio.drag(studio.centre(studio.layout(), "tail"), 30, -150)
    (flaw, *_) = studio.layout().flaws()
    expect(page.locator("#caption")).to_contain_text(flaw)
    studio.press("Control+z")
    expect(page.locator("#caption span")).to_be_empty()


def test_a_modifier_or_the_switch_changes_one_box_alone(studio, page):
    horse = studio.layout()
    page.keyboard.down("Control")
    studio.drag(studio.centre(horse, "neck"), 20, 0)
    page.keyboard.up("Control")
    studio.press("Control+ArrowUp", "f", "+")
    changed = (studio.layout().boxes != horse.boxes).any(1)
    assert np.flatnonzero(changed).tolist() == horse.select("neck")


def test_the_keyboard_scales_locks_reshuffles_removes_and_mirrors(studio, page):
    horse = studio.layout()
    studio.pick("head")
    studio.press("+", "Shift+ArrowRight")
    edited = studio.layout()
    np.testing.assert_allclose(edited.boxes, horse.scale("head", 1.1).move("head", 0.1, 0).boxes)

    studio.press("l", "ArrowDown", "r", "]", "Delete")
    reshuffled = studio.layout()
    assert part(reshuffled, "head") == part(edited.lock("head"), "head")
    assert part(reshuffled, "body").box != part(edited, "body").box and "muzzle" not in reshuffled.names
    studio.press("m")
    assert studio.layout() == reshuffled.mirror()


def test_similar_objects_keep_locked_parts(studio, page):
    studio.click("Lock head")
    page.click("#similar")
    horse = studio.layout()
    studio.click("horse 3")
    similar = studio.layout()
    assert part(similar, "head") == part(horse, "head") and part(similar, "head").locked
    assert part(similar, "body").box != part(horse, "body").box


def test_an_eye_is_picked_from_nearby_and_moves_instead_of_growing(studio, page):
    horse, unit = studio.layout(), studio.frame()[2] / 2
    assert np.ptp(part(horse, "eye#1").box[::2]) * unit < 4
    x, y = studio.centre(horse, "eye#1")
    page.mouse.move(x - 6, y + 7)
    expect(page.locator("#hover")).to_have_text("eye#1")
    page.mouse.click(x - 6, y + 7)
    expect(page.locator("#box-title")).to_have_text("Box of eye#1")
    page.mouse.click(*studio.centre(horse, "eye#2"))  # under a grip of the other
    expect(page.locator("#box-title")).to_have_text("Box of eye#2")
    x, y = studio.centre(horse, "eye#2")
    studio.drag((x + 3, y + 3), 0, 12)
    change = np.subtract(part(studio.layout(), "eye#2").box, part(horse, "eye#2").box) * unit
    np.testing.assert_allclose(change, [0, 12, 0, 12], atol=0.5)


def test_the_wheel_zooms_about_the_pointer(studio, page):
    horse, whole = studio.layout(), studio.frame()
    eye = studio.centre(horse, "eye#1")
    page.mouse.move(*eye)
    page.mouse.wheel(0, -500)
    expect(page.locator("#fit")).to_be_visible()
    assert studio.frame()[2] > 3 * whole[2]
    np.testing.assert_allclose(studio.centre(horse, "eye#1"), eye, atol=4)
    studio.press("0")
    assert studio.frame() == whole


def test_box_fields_refuse_absurd_sizes_and_redo_survives(studio, page):
    horse = studio.layout()
    studio.pick("head")
    studio.press("+", "Control+z")
    studio.settle()
    for text in ("0", "-1", "1e6", ""):
        page.fill("[aria-label=Width]", text)
        studio.press("Enter")
        expect(page.locator("#box-error")).to_have_text("The width is a number from 0.01 to 4.")
    expect(page.locator("#box-error")).to_be_in_viewport(ratio=1)
    studio.press("Escape")
    expect(page.locator("#box-error")).to_be_hidden()
    assert studio.layout() == horse
    page.click("#redo")
    np.testing.assert_allclose(studio.layout().boxes, horse.scale("head", 1.1).boxes)


def test_scaling_stops_at_a_size_that_can_be_seen(studio, page):
    studio.pick("eye#1")
    studio.press(*"-" * 6)
    assert 0.01 <= np.ptp(part(studio.layout(), "eye#1").box[::2]) < 0.015
    expect(page.locator("#notice-text")).to_have_text("Could not shrink eye#1. It would be too small.")


def test_undo_in_the_seed_field_undoes_the_text(studio, page):
    page.click("#mirror")
    mirrored = studio.layout()
    page.click("#seed")
    studio.press("End", "7", "Control+z")
    expect(page.locator("#seed")).to_have_value("0")
    assert studio.layout() == mirrored


def test_the_download_menu_works_from_the_keyboard(studio, page):
    studio.press("d")
    expect(page.locator("#formats button").first).to_be_focused()
    with page.expect_download() as download:
        studio.press("ArrowUp", "Enter")
    assert Layout.load(download.value.path()) == studio.layout()
