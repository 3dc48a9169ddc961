"""The HTTP service."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.metadata import version
from itertools import islice
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from haludet.detectors.detector import Detector
from haludet.errors import HaludetError
from haludet.formats.rows import to_records
from haludet.formats.writers import json_line
from haludet.records.verdict import Verdict
from haludet.serving.disconnects import CancelOnDisconnect
from haludet.serving.gate import DOCS_FILES, Gate, refusal
from haludet.serving.guard.proxy import Guard
from haludet.serving.page import add_page
from haludet.serving.scheduler import Overloaded, Scheduler
from haludet.serving.settings import ServiceSettings
from haludet.serving.telemetry import Telemetry
from haludet.serving.worker import Parsed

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
    """The models load before the port opens, so no request meets a cold detector."""
    settings = settings or ServiceSettings()
    telemetry = Telemetry()
    scheduler = Scheduler(detector, settings.queue, telemetry)
    guard = Guard(settings, scheduler, telemetry) if settings.upstream else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(scheduler.run())
        yield  # The server finishes its open requests before it comes back here.
        worker.cancel()
        if guard:
            await guard.close()

    app = FastAPIOffline(
        title="haludet",
        version=version("haludet"),
        lifespan=lifespan,
        redoc_url=None,
        static_url=DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None},  # It would ask swagger.io for a badge.
    )
    # The gate checks the key. This only gives the docs a place to type it.
    keyed = [Depends(HTTPBearer(scheme_name="API key", auto_error=False))] if settings.key else []
    app.add_middleware(CancelOnDisconnect)
    app.add_middleware(Gate, settings=settings, telemetry=telemetry)
    _explain_errors(app)

    def parsed(rows: Iterable[Any]) -> list[Parsed]:
        found = list(islice(to_records(rows, labelled=False), scheduler.capacity + 1))
        if len(found) > scheduler.capacity:
            raise HTTPException(
                413, f"Send {scheduler.capacity:,} rows at most, or use haludet check."
            )
        return found

    @app.post("/v1/check", response_model=CheckResponse, responses=_REFUSALS, dependencies=keyed)
    async def check(body: CheckRequest) -> Response:
        """One verdict for each record, in order. A record that can't be read is `unchecked`."""
        rows = await asyncio.to_thread(parsed, body.records)
        verdicts = await scheduler.check(rows, body.all_spans)
        return _json({"verdicts": [verdict.model_dump() for verdict in verdicts]})

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The process is alive, and its models are loaded."""
        return {"status": "ready"}

    @app.get("/ready", responses={503: {"description": "The queue is full"}})
    async def ready() -> dict[str, str]:
        """There is room for another request."""
        if not scheduler.has_room:
            raise HTTPException(503, "The queue is full.")
        return {"status": "ready"}

    @app.get("/metrics", response_class=Response, dependencies=keyed)
    async def metrics() -> Response:
        return Response(generate_latest(telemetry.registry), media_type=CONTENT_TYPE_LATEST)

    add_page(app, parsed, scheduler.check, needs_key=bool(settings.key))
    if guard:
        app.include_router(guard.routes, dependencies=keyed)
    return app
