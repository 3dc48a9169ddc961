"""What a request must pass before its body is read."""

import asyncio
import hmac
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from haludet.serving.settings import ServiceSettings, is_loopback
from haludet.serving.telemetry import Telemetry

DOCS_FILES = "/docs/static"
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "haludet-key")
"""The key headers of OpenAI, Anthropic and Azure clients, and one of our own."""
STALL_SECONDS = 30
_OPEN_PATHS = ("/", "/health", "/ready", "/docs", "/openapi.json")


def refusal(status: int, message: str) -> JSONResponse:
    """An error response, in the shape that OpenAI clients show to their users."""
    headers = {"Retry-After": "1"} if status in (429, 503) else None
    return JSONResponse({"error": {"message": message}}, status, headers)


def carries(header: str | None, key: str | None) -> bool:
    given = header or ""
    given = given[7:] if given[:7].lower() == "bearer " else given
    return bool(key) and hmac.compare_digest(given.strip().encode(), (key or "").encode())


class Gate:
    def __init__(self, app: ASGIApp, settings: ServiceSettings, telemetry: Telemetry) -> None:
        self._app, self._settings, self._telemetry = app, settings, telemetry
        self._too_large = (
            f"The body is over {settings.body_limit:,} bytes: send fewer rows at a time."
        )

    def _objection(self, scope: Scope) -> JSONResponse | None:
        headers, key = Headers(scope=scope), self._settings.key
        host = headers.get("host", "")
        try:
            name, origin = (
                urlsplit(f"//{host}").hostname,
                urlsplit(headers.get("origin", f"//{host}")).netloc,
            )
        except ValueError:
            return refusal(400, "The Host or Origin header is malformed.")
        # Without a key, accept only loopback host names, against DNS rebinding.
        if origin != host or not (key or is_loopback(name)):
            return refusal(403, "Requests from other sites are refused.")
        is_open = scope["path"] in _OPEN_PATHS or scope["path"].startswith(f"{DOCS_FILES}/")
        if key and not is_open and not any(carries(headers.get(h), key) for h in KEY_HEADERS):
            return refusal(401, "Send the API key as 'Authorization: Bearer KEY'.")
        if int(headers.get("content-length", 0)) > self._settings.body_limit:
            return refusal(413, self._too_large)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received, uploading, start = 0, True, time.perf_counter()

        async def counted_receive() -> Message:
            nonlocal received, uploading
            try:
                message = await asyncio.wait_for(receive(), STALL_SECONDS if uploading else None)
            except TimeoutError:
                raise HTTPException(408, "The upload stalled: send it again.") from None
            uploading = message.get("more_body", False)
            received += len(message.get("body", b""))
            if received > self._settings.body_limit:  # A chunked body announces no length.
                raise HTTPException(413, self._too_large)
            return message

        async def observed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {"X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"}
                )
                self._telemetry.responses.labels(message["status"]).inc()
                if scope["method"] == "POST":
                    self._telemetry.seconds.observe(time.perf_counter() - start)
            await send(message)

        await (self._objection(scope) or self._app)(scope, counted_receive, observed_send)
