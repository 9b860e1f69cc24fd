"""The main flow in Firefox, through Selenium, since Playwright drives only a build of its own."""

import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from opal_keras import Layout
from opal_keras.studio import Server
from tests.studio.page.driver import part
from tests.studio.stand_in import StandIn

FIREFOX, DRIVER = shutil.which("firefox") or shutil.which("firefox-esr"), shutil.which("geckodriver")

pytestmark = pytest.mark.skipif(not (FIREFOX and DRIVER), reason="There is no firefox with geckodriver on PATH")


@pytest.fixture
def firefox(tmp_path):
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as firefox:
        yield firefox


def test_drag_type_lock_reload_download(firefox, tmp_path):
    def find(selector):
        return WebDriverWait(firefox, 60, 0.05).until(lambda _: firefox.find_element("css selector", selector))

    def keys(*keys):
        ActionChains(firefox).send_keys(*keys).perform()

    horse = StandIn().generate("horse", count=2)[1]
    with Server(shelf=tmp_path / "shelf") as server:
        server.start(StandIn())
        firefox.get(server.url)
        find('[aria-label="horse 2"]').click()
        tail = find(f"#shapes path:nth-child({horse.select('tail')[0] + 1})")
        unit = find("#artboard").rect["width"] / 1.14 / 2
        ActionChains(firefox).drag_and_drop_by_offset(tail, 0, 30).perform()
        find("[aria-label=Width]").send_keys(Keys.CONTROL, "a")
        keys("0.3", Keys.ENTER)
        find('[aria-label="Lock tail"]').click()
        keys("r", "m")
        find("#canvas[aria-busy=false]")
        firefox.refresh()
        find("#shelf [aria-pressed=true]")
        keys("d", Keys.UP, Keys.ENTER)
        file = tmp_path / "horse-layout.json"
        WebDriverWait(firefox, 60, 0.05).until(lambda _: file.exists() and file.stat().st_size)

    edited = Layout.load(file).mirror()
    (x0, y0, x1, _), before = part(edited, "tail").box, part(horse, "tail").box
    np.testing.assert_allclose([x1 - x0, y0 - before[1]], [0.3, 30 / unit], atol=0.01)
    assert part(edited, "tail").locked and part(edited, "body").box != part(horse, "body").box
