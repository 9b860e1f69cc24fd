"""No edit is lost."""

from playwright.sync_api import expect

from tests.studio.page.driver import Studio


def test_edits_and_locks_survive_other_objects_and_a_restart(studio, page):
    studio.click("Lock head")
    studio.click("Remove tail")
    horse = studio.layout()
    studio.click("horse 2")
    page.select_option("#category", "person")
    studio.settle()
    page.click("#mirror")
    person = studio.layout()

    studio.restart()
    assert studio.layout() == person and studio.shelved() == [horse, person]
    page.wait_for_function("() => document.querySelector('#shelf img').naturalWidth > 0")
    studio.click("Open kept horse")
    assert studio.layout() == horse
    expect(page.locator('[aria-label="Lock head"]')).to_have_attribute("aria-pressed", "true")
    page.click("#mirror")
    assert studio.shelved() == [horse.mirror(), person] and not studio.dialogs


def test_each_object_has_its_own_history(studio, page):
    horse = studio.layout()
    studio.press("m")
    studio.click("horse 2")
    studio.press("Control+z")
    assert studio.shelved() == [horse.mirror()]
    studio.click("Open kept horse")
    studio.press("Control+z")
    assert studio.layout() == horse


def test_a_chosen_object_survives_a_reload_without_filling_the_shelf(studio):
    studio.click("horse 5")
    horse = studio.layout()
    studio.visit()
    assert studio.layout() == horse and not studio.shelved()


def test_removing_from_the_shelf_takes_one_and_can_be_undone(studio, page):
    for number in (1, 2):
        studio.click(f"horse {number}")
        studio.press("k")
    first, second = studio.shelved()
    page.locator("#shelf .remove").first.dblclick()
    assert studio.shelved() == [first]
    page.click("#notice-undo")
    assert studio.shelved() == [first, second]


def test_leaving_with_an_edit_under_way_asks_first(studio):
    with studio.holding("mirror") as held:
        studio.page.click("#mirror")
        studio.visit()
        held.clear()
    assert studio.dialogs == ["beforeunload"]


def test_two_tabs_keep_a_version_each(studio, page):
    studio.press("k")
    horse, other = studio.layout(), Studio(page.context.new_page(), studio.shelf)
    other.server = studio.server
    other.visit()
    other.click("Lock head")
    other.settle()
    other.page.close()
    studio.click("Lock tail")
    assert set(studio.shelved()) == {horse.lock("head"), horse.lock("tail")}


def test_a_shelf_that_cannot_be_written_is_reported_until_it_can(studio, page):
    studio.shelf.write_text("a file in the folder's place")
    studio.press("m")
    expect(page.locator("#trouble")).to_contain_text(f"not saved. The shelf's folder, {studio.shelf}, cannot be")
    studio.shelf.unlink()
    expect(page.locator("#trouble")).to_be_hidden()
    assert studio.shelved() == [studio.layout()]
