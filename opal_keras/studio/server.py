"""Serve the studio on the loopback interface."""

import socket
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import uvicorn

from opal_keras.errors import OpalError
from opal_keras.studio.app import create_app
from opal_keras.studio.shelf import Shelf

if TYPE_CHECKING:
    from opal_keras.models import OpalNet


class Server:
    """A studio in a background thread, as a context manager.

    It takes its port at once, so that a busy one is reported before a model is loaded.

    Args:
        port: 0 takes any free port.
        shelf: The folder for edited objects. `None` is `shelf` in the user's data folder.
    """

    def __init__(self, port: int = 0, shelf: Path | None = None) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise OpalError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from error
        # Connections inherit this. Without it, every reply waits 40 ms for an acknowledgement of its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/"
        self.shelf = Shelf(shelf).folder
        self._running: tuple[uvicorn.Server, threading.Thread] | None = None

    def start(self, model: "OpalNet") -> None:
        """Compile the model's edits, so that no click waits for that, then answer requests."""
        (layout,) = model.generate(max(model.taxonomy, key=lambda category: category.has_masks).name)
        bare = replace(layout, parts=tuple(replace(part, mask=None) for part in layout.parts))
        model.vary(model.complete(model.redraw(bare), keep=0))
        app = create_app(model, self.shelf)
        # Uvicorn's own logging set-up would close the log handlers of the program that it runs in.
        config = uvicorn.Config(app, log_config=None, log_level="warning", timeout_graceful_shutdown=2)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[self._socket]], daemon=True)
        thread.start()
        self._running = server, thread

    def wait(self) -> None:
        """Block until Ctrl+C."""
        with suppress(KeyboardInterrupt):
            while self._running and self._running[1].is_alive():
                self._running[1].join(0.5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._running:
            server, thread = self._running
            server.should_exit = True
            thread.join()
        self._socket.close()
