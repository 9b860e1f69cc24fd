"""The studio's HTTP API. It keeps no state: a request carries its layout, and the page holds the history."""

import mimetypes
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.rendering import encode
from opal_keras.studio.guard import Guard
from opal_keras.studio.views import model_view, object_view

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

MAX_GALLERY, MAX_DOWNLOAD_SIZE = 64, 4096

_Seed = Annotated[int, Field(ge=0, lt=2**31)]
_Count = Annotated[int, Field(ge=1, le=MAX_GALLERY)]


class _Generate(BaseModel):
    category: str
    parts: list[str] | None = None
    count: _Count = 12
    seed: _Seed = 0
    temperature: Annotated[float, Field(ge=0, le=2)] = 1.0


class _Edit(BaseModel):
    layout: dict[str, Any]
    locked: list[int] = []
    seed: _Seed = 0


class _Add(_Edit):
    part: str


class _Remove(_Edit):
    part: int


class _Vary(_Edit):
    count: _Count = 12
    strength: Annotated[float, Field(ge=0, le=1)] = 0.3


class _Download(BaseModel):
    layout: dict[str, Any]
    format: str
    size: Annotated[int, Field(le=MAX_DOWNLOAD_SIZE)] = 512


def create_app(model: "OpalNet") -> FastAPI:
    """The page and its API for one model."""
    app = FastAPI(openapi_url=None)  # the generated API pages load scripts from the network
    app.add_middleware(Guard)
    app.add_exception_handler(OpalError, _report)
    app.add_exception_handler(RequestValidationError, _report)
    one_at_a_time = threading.Lock()

    def edited(request: _Edit, edit: Callable[[Layout], Layout]) -> Response:
        before = Layout.from_dict(request.layout)
        locked = before.select(request.locked)
        with one_at_a_time:
            after = edit(before)
        return JSONResponse(object_view(*_restore_locked(before, locked, after)))

    @app.get("/api/model")
    def describe() -> Response:
        return JSONResponse(model_view(model.taxonomy))

    @app.post("/api/generate")
    def generate(request: _Generate) -> Response:
        with one_at_a_time:
            layouts = model.generate(**request.model_dump())
        return JSONResponse([object_view(layout) for layout in layouts])

    @app.post("/api/vary")
    def vary(request: _Vary) -> Response:
        layout = Layout.from_dict(request.layout)
        with one_at_a_time:
            layouts = model.vary(layout, strength=request.strength, count=request.count, seed=request.seed)
        return JSONResponse([object_view(layout) for layout in layouts])

    @app.post("/api/open")
    async def open_layout(request: Request) -> Response:
        layout = Layout.from_json(await request.body())
        category = model.taxonomy[layout.category]
        category.request(layout.names)  # refuses what the model could not edit
        return JSONResponse(object_view(replace(layout, category=category.name)))

    @app.post("/api/redraw")
    def redraw(request: _Edit) -> Response:
        return edited(request, lambda layout: model.redraw(layout, seed=request.seed))

    @app.post("/api/add")
    def add(request: _Add) -> Response:
        return edited(request, lambda layout: model.add_parts(layout, [request.part], seed=request.seed))

    @app.post("/api/remove")
    def remove(request: _Remove) -> Response:
        return edited(request, lambda layout: model.remove_parts(layout, request.part))

    @app.post("/api/reshuffle")
    def reshuffle(request: _Edit) -> Response:
        return edited(request, lambda layout: model.complete(layout, keep=request.locked, seed=request.seed))

    @app.post("/api/download")
    def download(request: _Download) -> Response:
        content = encode(Layout.from_dict(request.layout), request.format, request.size)
        return Response(content, media_type="application/octet-stream")

    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say text/plain, which stops modules
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _restore_locked(before: Layout, locked: list[int], after: Layout) -> tuple[Layout, set[int]]:
    """Give locked parts their old masks back, and find their new positions. No edit moves a locked box."""
    waiting = {(before.parts[i].name, before.parts[i].box): before.parts[i] for i in locked}
    restored = [waiting.get((part.name, part.box)) for part in after.parts]
    parts = tuple(old or new for old, new in zip(restored, after.parts, strict=True))
    return replace(after, parts=parts), {i for i, old in enumerate(restored) if old}


def _report(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        message = " ".join(f"{str(entry['loc'][-1]).capitalize()}: {entry['msg']}." for entry in error.errors()[:3])
        return JSONResponse({"error": message}, 422)
    return JSONResponse({"error": str(error).encode(errors="replace").decode()}, 400)
