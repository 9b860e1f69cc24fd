import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.studio.page.driver import Studio

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="package")
def tab():
    """One tab for all the tests, which is much cheaper than one each."""
    if not CHROMIUM:
        pytest.skip("There is no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield browser.new_context(viewport={"width": 1280, "height": 720}, reduced_motion="reduce").new_page()


@pytest.fixture
def studio(tab, tmp_path):
    """A new studio with an empty shelf, showing the stand-in's first horse."""
    with Studio(tab, tmp_path / "shelf") as studio:
        yield studio
    assert not studio.faults


@pytest.fixture
def page(studio):
    return studio.page
