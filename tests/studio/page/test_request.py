"""The first screen: the request and the gallery."""

import pytest
from playwright.sync_api import expect


def _first(studio):
    studio.settle()
    studio.page.locator("#gallery button").first.click()
    return studio.layout()


def test_it_starts_with_whole_objects_and_offers_their_attributes(studio, page):
    assert studio.layout().category == "horse"
    assert page.locator("[aria-label=pose] option").all_inner_texts() == ["any", "left", "right"]
    expect(page.locator("[aria-label=truncated]")).to_have_value("false")
    with page.expect_request("**/api/generate") as request:
        page.select_option("[aria-label=pose]", "right")
    assert request.value.post_data_json["where"] == {"pose": "right"}
    assert studio.layout() == studio.model.generate("horse")[0].mirror()
    page.select_option("#category", "car")
    expect(page.locator("#where select")).to_have_count(0)


def test_a_model_that_cannot_follow_attributes_offers_none(studio, page):
    studio.model.learns_attributes = False
    studio.restart()
    assert studio.layout().category == "horse" and page.locator("#where select").count() == 0


def test_generate_uses_a_typed_seed_and_then_the_next(studio, page):
    page.fill("#seed", "7")
    studio.press("Tab")
    for seed in (7, 8):
        page.click("#generate")
        assert _first(studio) == studio.model.generate("horse", seed=seed)[0]
        expect(page.locator("#seed")).to_have_value(str(seed))


def test_the_request_survives_another_category_and_a_restart(studio, page):
    page.select_option("#category", "person")
    page.select_option("[aria-label=truncated]", "true")
    page.uncheck("#automatic")
    page.locator("#wanted").get_by_label("head").uncheck()
    page.select_option("#category", "horse")
    page.uncheck("#automatic")
    page.select_option('[aria-label="Count of leg"]', "2")
    page.fill("#seed", "41")
    page.focus("#temperature")
    studio.press("ArrowLeft", "ArrowLeft")
    expect(page.locator("#variety")).to_have_text("0.8")
    page.select_option("#category", "car")

    studio.restart()
    assert studio.layout() == studio.model.generate("car", seed=41, temperature=0.8)[0]
    page.select_option("#category", "horse")
    assert studio.layout().names.count("leg") == 2
    page.select_option("#category", "person")
    assert studio.layout().names == ("torso", "left_arm")
    expect(page.locator("[aria-label=truncated]")).to_have_value("true")


def test_a_bad_request_is_explained_only_while_it_is_bad(studio, page):
    page.select_option("#category", "person")
    error = page.locator("#request-error")
    for text in ("-1", "1.5", "99999999999"):
        page.fill("#seed", text)
        expect(error).to_have_text("The seed is a whole number from 0 to 2,147,483,647.")
    page.click("#generate")
    expect(page.locator("#seed")).to_have_value("99999999999")
    page.fill("#seed", "3")
    page.uncheck("#automatic")
    for tick in page.locator("#wanted input").all():
        tick.uncheck()
    expect(error).to_have_text("Tick at least one part.")
    expect(error).to_be_in_viewport(ratio=1)
    page.check("#automatic")
    expect(error).to_be_hidden()


def test_long_part_lists_push_nothing_out_of_view(studio, page):
    page.select_option("#category", "car")
    page.uncheck("#automatic")
    studio.settle()
    studio.press("[")
    last_part = page.locator("#legend li").last
    for element in (page.locator("#gallery button").nth(5), page.locator("#generate"), page.locator("#box"), last_part):
        expect(element).to_be_in_viewport(ratio=0.99)


@pytest.fixture
def phone(page):
    laptop = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    yield page
    page.set_viewport_size(laptop)


def test_a_phone_reaches_everything_without_scrolling_sideways(phone):
    phone.click("#keep")
    for tab, control in (("Generate", "#gallery button"), ("Edit parts", "#legend button"), ("Shelf", "#shelf button")):
        phone.locator("nav").get_by_text(tab).click()
        for selector in (control, "#artboard", "#download", "#tools"):
            expect(phone.locator(selector).first).to_be_in_viewport(ratio=0.99)
        assert phone.evaluate("document.documentElement.scrollWidth") == 360
