"""Take the manual's picture of the studio: `python docs/images/studio.py`. It needs Playwright and Chromium."""

import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

import opal_keras as opal
from opal_keras.studio import Server

with Server() as server, sync_playwright() as playwright:
    server.start(opal.load_model())
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.goto(server.url)
    page.select_option("#category", "horse")
    expect(page.locator("#caption")).to_contain_text("horse", timeout=60_000)
    page.get_by_label("Lock body").click()
    page.get_by_role("button", name="head", exact=True).click()
    for _ in range(3):
        page.keyboard.press("+")
    expect(page.locator("#canvas")).to_have_attribute("aria-busy", "false")
    page.evaluate("document.activeElement.blur()")
    page.screenshot(path=Path(__file__).with_suffix(".png"), animations="disabled")
