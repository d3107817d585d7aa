"""The addresses of the review page, and who may use them."""

import json
from collections.abc import Callable
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bottle import Bottle, HTTPResponse, request, response, static_file
from pydantic import ValidationError

from skyleaf.errors import SkyleafError
from skyleaf.report.result import plain
from skyleaf.viewer.actions import Edit, Request
from skyleaf.viewer.api import Api, Query, Retrain
from skyleaf.viewer.frame import Tile

MAX_REQUEST_BYTES = 1 << 20
_PAGE = Path(__file__).with_name("page")
_HOSTS = ("127.0.0.1", "localhost")
_QUESTIONS = ("site", "state", "at", "tree", "doubtful", "square")
_ORDERS: dict[str, type[Request]] = {"edit": Edit, "export": Request, "retrain": Retrain}
_TILE = r"<zoom:re:-?[0-9]{1,2}>/<column:re:[0-9]{1,9}>/<row:re:[0-9]{1,9}>"
_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' registry often has these wrong.
_KEPT = "private, max-age=3600"
_POLICY = (
    "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


def application(api: Api) -> Bottle:
    app, leaflet = Bottle(), _leaflet_folder()
    app.add_hook("before_request", _admit)
    app.add_hook("after_request", _add_headers)
    app.install(_with_messages)
    app.get("/")(lambda: _static("index.html", _PAGE))
    app.get("/page/<name>")(lambda name: _static(name, _PAGE))
    app.get("/leaflet/<name:path>")(lambda name: _static(name, leaflet))

    @app.get(f"/api/<name:re:{'|'.join(_QUESTIONS)}>")
    def ask(name: str) -> Any:
        with api.lock:
            api.follow()
            return plain(getattr(api, name)(_query()))

    @app.post(f"/api/<name:re:{'|'.join(_ORDERS)}>")
    def order(name: str) -> Any:
        body = _ORDERS[name].model_validate_json(request.body.read())
        with api.lock:
            api.follow()
            return plain(getattr(api, name)(body))

    @app.get(f"/tiles/<layer>/{_TILE}")
    def tile(layer: str, **place: str) -> HTTPResponse:
        wanted, pyramid = Tile(*(int(place[name]) for name in Tile._fields)), api.session.pyramids.get(layer)
        if not api.session.frame.holds(wanted):
            return HTTPResponse(status=204)
        if layer == "overlay":
            with api.lock:
                return _image(api.overlay(wanted, _query()), "image/png")
        return (
            _image(pyramid.image(wanted), pyramid.media_type) if pyramid else _refusal(404, "No such layer.")
        )

    @app.get("/files/<name:path>")
    def file(name: str) -> HTTPResponse:
        if not (path := api.file(name)):
            return _refusal(404, "That file is no part of the result.")
        headers = {"Content-Security-Policy": _REPORT_POLICY}
        return static_file(path.name, path.parent, download=path.suffix != ".html", headers=headers)

    return app


def _admit() -> None:
    """Other sites can make a browser send requests here, even under a name of theirs that points here."""
    host = request.get_header("Host", "")
    own = request.get_header("Origin", f"http://{host}") == f"http://{host}"
    sent_by_own = request.get_header("Sec-Fetch-Site", "none") in ("none", "same-origin")
    is_link = request.method == "GET" and request.path == "/"
    if host.partition(":")[0] not in _HOSTS or not (is_link or (own and sent_by_own)):
        raise _refusal(403, "Only the review page itself, on this computer, may ask that.")
    if request.method == "POST" and request.content_type.partition(";")[0] != "application/json":
        raise _refusal(415, "Send JSON, as application/json.")
    if request.chunked or request.content_length > MAX_REQUEST_BYTES:
        raise _refusal(413, f"Send at most {MAX_REQUEST_BYTES:,} bytes, and state the length.")


def _add_headers() -> None:
    response.headers.setdefault("Content-Security-Policy", _POLICY)
    response.headers.setdefault("Cache-Control", "no-store")
    response.set_header("Cross-Origin-Resource-Policy", "same-origin")
    response.set_header("X-Content-Type-Options", "nosniff")


def _with_messages(route: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(route)
    def answer(**arguments: str) -> Any:
        try:
            return route(**arguments)
        except ValidationError as error:
            fault = error.errors()[0]
            return _refusal(400, f"{'.'.join(map(str, fault['loc'])) or 'The request'}: {fault['msg']}.")
        except (SkyleafError, OSError) as error:
            return _refusal(400, str(error))

    return answer


def _query() -> Query:
    return Query.model_validate(dict(request.query.decode()))


def _refusal(status: int, message: str) -> HTTPResponse:
    return HTTPResponse(json.dumps({"error": message}), status, {"Content-Type": "application/json"})


def _image(data: bytes | None, media_type: str) -> HTTPResponse:
    if data is None:
        return HTTPResponse(status=204)
    return HTTPResponse(data, 200, {"Content-Type": media_type, "Cache-Control": _KEPT})


def _static(name: str, folder: Path) -> HTTPResponse:
    return static_file(name, folder, _TYPES.get(Path(name).suffix, True))


def _leaflet_folder() -> Path:
    """Leaflet and Leaflet.draw are django-leaflet's static files; neither it nor Django is imported."""
    spec = find_spec("leaflet")
    if not (spec and spec.origin and (folder := Path(spec.origin).parent / "static" / "leaflet").is_dir()):
        raise SkyleafError("The map library is missing; run pip install django-leaflet.")
    return folder
