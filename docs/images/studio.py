"""Take the manual's picture of the studio: `python docs/images/studio.py`. It needs Playwright and Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import opal_keras as opal
from opal_keras.studio import Server

with tempfile.TemporaryDirectory() as shelf, Server(shelf=Path(shelf)) as server, sync_playwright() as playwright:
    server.start(opal.load_model())
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.goto(server.url)
    page.wait_for_selector("#canvas[aria-busy=false]")
    for category in ("person", "bird", "cow", "horse"):
        page.select_option("#category", category)
        page.wait_for_selector("#canvas[aria-busy=false]")
        page.click("#keep")
    page.get_by_label("Lock body").click()
    page.get_by_role("button", name="head", exact=True).click()
    for _ in range(3):
        page.keyboard.press("+")
    page.wait_for_selector("#canvas[aria-busy=false]")
    page.evaluate("document.activeElement.blur()")
    page.screenshot(path=Path(__file__).with_suffix(".png"), animations="disabled")
