"""The studio's HTTP API. A request carries its layout, so any of them can be sent again. Only the shelf has state."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import Base64Bytes, BaseModel, Field

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.rendering import encode
from opal_keras.rendering.rasters import png
from opal_keras.studio.edits import EDITS, Edit, Seed
from opal_keras.studio.guard import Guard
from opal_keras.studio.opening import open_files
from opal_keras.studio.refusal import report
from opal_keras.studio.shelf import Shelf
from opal_keras.studio.views import GALLERY, model_view, object_view

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

MAX_GALLERY, MAX_DOWNLOAD_SIZE = 64, 4096

_Count = Annotated[int, Field(ge=1, le=MAX_GALLERY)]


class _Generate(BaseModel):
    category: str
    parts: list[str] | None = None
    where: dict[str, str] | None = None
    count: _Count = GALLERY
    seed: Seed = 0
    temperature: Annotated[float, Field(ge=0, le=2)] = 1.0


class _Object(BaseModel):
    layout: dict[str, Any]


class _Similar(_Object):
    count: _Count = GALLERY
    seed: Seed = 0


class _Download(_Object):
    format: str
    size: Annotated[int, Field(le=MAX_DOWNLOAD_SIZE)] = 512


class _Keep(_Object):
    stamp: Annotated[int, Field(ge=0, lt=2**53)]
    replaces: str | None = None


class _Open(BaseModel):
    files: dict[str, Base64Bytes]
    category: str


class _PageFiles(StaticFiles):
    def file_response(self, full_path: Any, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        if Path(full_path).suffix == ".js":  # the Windows registry may say text/plain, which stops modules
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


def create_app(model: "OpalNet", shelf: Path | None = None) -> FastAPI:
    """The page and its API for one model. `shelf` is the folder for edited objects; see `Server`."""
    app = FastAPI(openapi_url=None)  # the generated API pages load scripts from the network
    app.add_middleware(Guard)
    app.add_exception_handler(OpalError, report)
    app.add_exception_handler(RequestValidationError, report)
    for routes in (_model_routes(model), _file_routes(model), _shelf_routes(Shelf(shelf))):
        app.include_router(routes, prefix="/api")
    app.mount("/", _PageFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _model_routes(model: "OpalNet") -> APIRouter:
    routes, one_at_a_time, description = APIRouter(), threading.Lock(), model_view(model)

    @routes.get("/model")
    def describe() -> Response:
        return JSONResponse(description)

    @routes.post("/generate")
    def generate(request: _Generate) -> Response:
        with one_at_a_time:
            layouts = model.generate(**request.model_dump(exclude_none=True))
        return JSONResponse([object_view(layout) for layout in layouts])

    @routes.post("/similar")
    def vary(request: _Similar) -> Response:
        with one_at_a_time:
            layouts = model.vary(Layout.from_dict(request.layout), count=request.count, seed=request.seed)
        return JSONResponse([object_view(layout) for layout in layouts])

    def add_edit(name: str, kind: type[Edit]) -> None:
        @routes.post(f"/{name}")
        def edit(request: kind) -> Response:  # type: ignore[valid-type]
            return edited(request)

    def edited(request: Edit) -> Response:
        before = Layout.from_dict(request.layout)
        with one_at_a_time:
            after = request.apply(model, before)
        return JSONResponse(object_view(after) | {"origins": request.origins(before, after)})

    for name, kind in EDITS.items():
        add_edit(name, kind)
    return routes


def _file_routes(model: "OpalNet") -> APIRouter:
    routes = APIRouter()

    @routes.post("/open")
    def open_file(request: _Open) -> Response:
        return JSONResponse(object_view(open_files(request.files, model.taxonomy, request.category)))

    @routes.post("/view")
    def view(request: _Object) -> Response:
        return JSONResponse(object_view(Layout.from_dict(request.layout)))

    @routes.post("/download")
    def download(request: _Download) -> Response:
        layout = Layout.from_dict(request.layout)
        in_place = layout.source_map and request.format == "labels"
        content = png(layout.image()) if in_place else encode(layout, request.format, request.size)
        return Response(content, media_type="application/octet-stream")

    return routes


def _shelf_routes(shelf: Shelf) -> APIRouter:
    routes = APIRouter()

    @routes.get("/shelf")
    def entries() -> Response:
        return JSONResponse({"objects": shelf.entries(), "session": shelf.session()})

    @routes.post("/shelf")
    def keep(request: _Keep) -> Response:
        return JSONResponse(shelf.keep(Layout.from_dict(request.layout), request.stamp, request.replaces))

    @routes.get("/shelf/{file}")
    def view(file: str) -> Response:
        return JSONResponse(object_view(shelf.layout(file)))

    @routes.get("/shelf/{file}/picture")
    def picture(file: str) -> Response:
        return Response(encode(shelf.layout(file), "color", 128), media_type="image/png")

    @routes.delete("/shelf/{file}")
    def discard(file: str) -> None:
        shelf.discard(file)

    @routes.post("/session")
    def keep_session(session: dict[str, Any]) -> None:
        shelf.keep_session(session)

    return routes
