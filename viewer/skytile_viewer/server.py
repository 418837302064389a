"""Serves the page and its routes from a thread of its own. Every request passes one guard."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Callable, Iterable
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError, validate_call
from pydantic_core import to_json

from skytile_edge.errors import LOG, explain, first_problem, gist
from skytile_viewer.access import Address

MAX_CONNECTIONS, MAX_REQUEST_BYTES, IDLE_S = 64, 8190, 30
_LAST_ANSWERS_S = 1.0
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_QUIET = logging.Logger(__name__)
_QUIET.addHandler(logging.NullHandler())  # a malformed request is its sender's business


class Server:
    def __init__(self, address: Address, routes: Iterable[web.RouteDef]) -> None:
        listener, self.address = address.listen()
        self._page = {each.name: each for each in (files(__package__) / "page").iterdir()}
        self._faults: set[type] = set()

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            response = await self._answer(request, handler)
            response.headers.update(_HEADERS)
            return response

        app = web.Application(middlewares=[guard], client_max_size=MAX_REQUEST_BYTES)
        app.add_routes([*routes, web.get("/", self._file), web.get("/page/{name}", self._file)])
        self._runner = web.AppRunner(
            app,
            access_log=None,
            logger=_QUIET,
            keepalive_timeout=IDLE_S,
            shutdown_timeout=_LAST_ANSWERS_S / 2,
            max_line_size=MAX_REQUEST_BYTES,
            max_field_size=MAX_REQUEST_BYTES,
            auto_decompress=False,
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="viewer", daemon=True)
        self._thread.start()
        self._wait_for(self._runner.setup())
        self._listening = self._wait_for(self._loop.create_server(self._admit, sock=listener))

    def close(self) -> None:
        if not self._loop.is_closed():
            self._wait_for(self._shut_down())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _wait_for(self, work: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _shut_down(self) -> None:
        self._listening.close()
        transports = self._transports()
        await self._runner.cleanup()
        for transport in transports:  # one whose reader has stopped would never finish closing
            transport.abort()
        await self._loop.shutdown_default_executor()

    def _transports(self) -> list[asyncio.Transport]:
        assert self._runner.server
        return [each.transport for each in self._runner.server.connections if each.transport]

    def _admit(self) -> asyncio.Protocol:
        """The oldest connection gives way, so that forgotten ones cannot keep the crew out."""
        assert self._runner.server
        self._loop.call_later(0.01, self._evict)  # once this one is counted
        return self._runner.server()

    def _evict(self) -> None:
        if self._runner.server:
            for transport in self._transports()[:-MAX_CONNECTIONS]:
                transport.abort()

    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if why := self.address.foreign(request.headers):
            return web.Response(status=403, text=why)
        cookie = f"skytile-{self.address.port}"
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not self.address.admits(request.query.get("token") or bearer or request.cookies.get(cookie, "")):
            return web.Response(
                status=403, text="This needs the token. Use the address that skytile printed."
            )
        try:
            response = await handler(request)
        except web.HTTPException as error:
            return web.Response(status=error.status, text=error.text)
        except ValidationError as error:
            return web.Response(status=400, text=first_problem(error))
        except Exception as error:  # the run, and the flight, go on whatever a page asks for
            if explained := explain(error):
                return web.Response(status=409, text=explained[0].encode(errors="replace").decode())
            if type(error) not in self._faults:
                self._faults.add(type(error))
                LOG.warning(f"The page's request for {request.path} failed ({gist(error)}).")
            return web.Response(status=500, text="skytile could not answer that.")
        if self.address.token and request.path == "/":
            response.set_cookie(cookie, self.address.token, httponly=True, samesite="Strict")
        return response

    async def _file(self, request: web.Request) -> web.Response:
        if not (file := self._page.get(request.match_info.get("name", "index.html"))):
            raise web.HTTPNotFound
        kind = _TYPES[PurePath(file.name).suffix]
        return web.Response(body=file.read_bytes(), content_type=kind, charset="utf-8")


def get_route(path: str, answer: Callable[..., object]) -> web.RouteDef:
    """The query gives the arguments of `answer`, checked by their types. It runs on another thread."""
    names, checked = inspect.signature(answer).parameters, validate_call(answer)

    def respond(request: web.Request) -> web.Response:
        result = checked(**{name: request.query[name] for name in names if name in request.query})
        return result if isinstance(result, web.Response) else json_response(result)

    async def handle(request: web.Request) -> web.Response:
        return await asyncio.to_thread(respond, request)

    return web.get(path, handle)


def to_body(value: object) -> bytes:
    """A number that JSON cannot hold is null, and a byte of a name that is not text is a question mark."""
    try:
        return to_json(value, inf_nan_mode="null")
    except ValueError:
        return to_json(_encodable(value), inf_nan_mode="null")


def json_response(value: object) -> web.Response:
    return web.Response(
        body=value if isinstance(value, bytes) else to_body(value), content_type="application/json"
    )


def _encodable(value: object) -> object:
    if isinstance(value, dict):
        return {_encodable(key): _encodable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_encodable, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
