"""Uses the page in a real browser as a person would, and controls what the server's replies do."""

import io
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from scipy import ndimage

from opal_keras import Layout
from opal_keras.palette import PALETTE
from opal_keras.studio import Server
from tests.studio.stand_in import StandIn

expect.set_options(timeout=30_000)


def part(layout, selector):
    (index,) = layout.select(selector)
    return layout.parts[index]


class Studio:
    def __init__(self, page, shelf):
        self.page, self.shelf, self.model, self.faults, self.dialogs = page, shelf, StandIn(), [], []
        self._listeners = {"pageerror": self._note_error, "request": self._check_request, "dialog": self._accept}

    def _note_error(self, error):
        self.faults.append(error)

    def _check_request(self, request):
        if urlsplit(request.url.removeprefix("blob:")).hostname != "127.0.0.1":
            self.faults.append(request.url)

    def _accept(self, dialog):
        self.dialogs.append(dialog.type)
        dialog.accept()

    def __enter__(self):
        for event, listener in self._listeners.items():
            self.page.on(event, listener)
        self.start()
        self.visit()
        return self

    def __exit__(self, *_):
        self.page.goto("about:blank")
        self.page.unroute_all(behavior="ignoreErrors")
        self.stop()
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)

    def start(self, port=0):
        self.server = Server(port, self.shelf)
        self.server.start(self.model)

    def stop(self):
        self.server.__exit__()

    def visit(self):
        self.page.goto(self.server.url)
        self.settle()

    def restart(self):
        """Leave the page, stop the server, and come back on another port."""
        self.settle()
        self.page.goto("about:blank")
        with self.server:
            self.start()
        self.visit()

    def settle(self):
        self.page.wait_for_selector("#canvas[aria-busy=false]")

    @contextmanager
    def holding(self, route):
        """Delay the requests to `api/ROUTE` until the block ends. Yields a list of them."""
        held = []
        self.page.route(
            f"**/api/{route}", lambda request: held.append(request) if held is not None else request.continue_()
        )
        yield held
        waiting, held = held, None
        for request in waiting:
            request.continue_()

    def layout(self):
        """The object on the canvas, once nothing is pending."""
        self.settle()
        return Layout.from_dict(self.page.evaluate("async () => (await import('./store.js')).openView().layout"))

    def shelved(self):
        """The layouts in the shelf's folder, oldest first, once nothing is pending."""
        self.settle()
        return [Layout.load(path) for path in sorted(self.shelf.glob("[0-9]*.json"))]

    def download(self, format):
        self.page.click("#download")
        with self.page.expect_download() as download:
            self.page.click(f"[data-format={format}]")
        return download.value.path().read_bytes()

    def open(self, files):
        entries = [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
        self.page.set_input_files("#file", entries)

    def click(self, label):
        self.page.click(f'[aria-label="{label}"]')

    def pick(self, title):
        self.page.click(f'#legend .pick:has(:text-is("{title}"))')

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def frame(self):
        """Left, top and side of the layout's frame on the screen."""
        board = self.page.evaluate("document.getElementById('artboard').getBoundingClientRect()")
        side = board["width"] / 1.14
        return board["x"] + 0.07 * side, board["y"] + 0.07 * side, side

    def centre(self, layout, selector):
        left, top, side = self.frame()
        x, y = np.reshape(layout.pixel_boxes(1000)[layout.select(selector)[0]], (2, 2)).mean(0) * side / 1000
        return left + x, top + y

    def drag(self, start, right, down, release=True):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(start[0] + right, start[1] + down, steps=3)
        if release:
            self.page.mouse.up()

    def assert_shows(self, layout):
        """The pixels on the screen, without boxes or selection, are the layout's."""
        self.settle()
        left, top, side = self.frame()
        hide = "how => document.querySelectorAll('#selection, #hover').forEach(group => group.style.visibility = how)"
        self.page.evaluate(hide, "hidden")
        picture = Image.open(io.BytesIO(self.page.screenshot())).convert("RGB")
        self.page.evaluate(hide, "")
        screen = picture.resize((256, 256), Image.Resampling.NEAREST, (left, top, left + side, top + side))
        label_map = layout.label_map(256)
        inner = ndimage.minimum_filter(label_map, 3) == ndimage.maximum_filter(label_map, 3)
        agrees = (np.array(screen) == PALETTE[label_map]).all(-1)
        assert agrees[inner].mean() > 0.99 and agrees[inner & (label_map > 0)].mean() > 0.98
