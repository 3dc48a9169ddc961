"""The HTTP service."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from itertools import islice
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from haludet.detectors.detector import Detector
from haludet.errors import HaludetError
from haludet.formats.rows import to_records
from haludet.formats.writers import json_line
from haludet.records.verdict import Verdict
from haludet.serving.batcher import Batcher, Overloaded, Parsed
from haludet.serving.gate import Gate, refusal
from haludet.serving.guard import Guard
from haludet.serving.page import add_page
from haludet.serving.settings import ServiceSettings
from haludet.serving.telemetry import Telemetry

_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The rows can't be understood"},
    401: {"description": "The API key is missing or wrong"},
    403: {"description": "The request came from another site"},
    413: {"description": "Too many bytes or rows"},
    422: {"description": "The body is not an object with a list of records"},
    429: {"description": "The queue is full"},
}
_EXAMPLE = {"question": "When do you open?", "answer": "At 7.", "context": "We open at 9."}


class CheckRequest(BaseModel):
    records: list[Any] = Field(
        examples=[[_EXAMPLE]],
        description="Rows with an `answer`, and optionally `question`, `context`, `id` and `lang`.",
    )
    all_spans: bool = False


class CheckResponse(BaseModel):
    verdicts: list[Verdict]


def _json(body: Any) -> Response:
    return Response(json_line(body), media_type="application/json")


def _explain_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def http_error(_: Request, error: HTTPException) -> Response:
        response = refusal(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, _error: Exception) -> Response:
        return refusal(422, 'Send {"records": [...]} as application/json.')

    @app.exception_handler(HaludetError)
    async def unusable(_: Request, error: Exception) -> Response:
        return refusal(400, str(error).encode(errors="replace").decode())

    @app.exception_handler(Overloaded)
    async def overloaded(_: Request, _error: Exception) -> Response:
        return refusal(429, "The queue is full: try again shortly.")


def create_app(detector: Detector, settings: ServiceSettings | None = None) -> FastAPI:
    """The models load before the port opens, so any reply from `/health` means ready."""
    settings = settings or ServiceSettings()
    telemetry = Telemetry()
    batcher = Batcher(detector, settings.queue, telemetry)
    guard = Guard(settings, batcher) if settings.upstream else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(batcher.run())
        yield  # The server finishes its open requests before it comes back here.
        worker.cancel()
        if guard:
            await guard.client.aclose()

    app = FastAPI(title="haludet", lifespan=lifespan, redoc_url=None)
    app.add_middleware(Gate, settings=settings, telemetry=telemetry)
    _explain_errors(app)

    def parsed(rows: Iterable[Any]) -> list[Parsed]:
        found = list(islice(to_records(rows, labelled=False), batcher.capacity + 1))
        if len(found) > batcher.capacity:
            raise HTTPException(
                413, f"Send {batcher.capacity:,} rows at most, or use haludet check."
            )
        return found

    @app.post("/v1/check", response_model=CheckResponse, responses=_REFUSALS)
    async def check(body: CheckRequest) -> Response:
        """One verdict for each record, in order. A record that can't be read is `unchecked`."""
        verdicts = await batcher.check(parsed(body.records), body.all_spans)
        return _json({"verdicts": [verdict.model_dump() for verdict in verdicts]})

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ready"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        return Response(generate_latest(telemetry.registry), media_type=CONTENT_TYPE_LATEST)

    add_page(app, parsed, batcher.check, needs_key=bool(settings.key))
    if guard:
        app.add_api_route("/v1/chat/completions", guard.forward, methods=["POST"])
        app.add_api_route("/v1/embeddings", guard.forward, methods=["POST"])
        app.add_api_route("/v1/models", guard.forward, methods=["GET"])
    return app
