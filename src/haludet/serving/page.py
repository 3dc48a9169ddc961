"""The web page, and the routes that only it uses. The browser holds the rows between requests."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from haludet.errors import HaludetError
from haludet.formats.rows import BadRow
from haludet.formats.uploads import unpacked
from haludet.formats.verdict_rows import beside
from haludet.formats.writers import json_line, rows_as_bytes
from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.reports.html import service_page
from haludet.reports.opening import opened_file
from haludet.reports.shown import shown_verdict


class _Batch(BaseModel):
    records: list[Any]


class _ReviewedRow(BaseModel):
    cells: str
    """As JSON, which the browser leaves unread: it would round a long number."""
    verdict: Verdict
    review: Literal["right", "wrong"] | None = None
    wrong_claims: list[str] = []


class _Sheet(BaseModel):
    format: Literal[".csv", ".tsv", ".xlsx", ".json", ".jsonl"]
    rows: list[_ReviewedRow]


def _sheet_file(content: bytes) -> bytes:
    text = unpacked("The download", content)
    try:
        sheet = _Sheet.model_validate(json.loads(text))
        rows = [(dict(json.loads(row.cells)), row) for row in sheet.rows]
    except ValueError, TypeError, RecursionError:
        raise HaludetError("These are not rows that the page made: reload it.") from None
    reviewed = any(row.review for row in sheet.rows)

    def marks(row: _ReviewedRow) -> dict[str, Any]:
        wrong_claims = "\n".join(row.wrong_claims) or None
        return {"review": row.review, "wrong_claims": wrong_claims} if reviewed else {}

    return rows_as_bytes(
        sheet.format, (beside(own, row.verdict, sheet.format, **marks(row)) for own, row in rows)
    )


def add_page(
    app: FastAPI,
    parse: Callable[[Iterable[Any]], list[Record | BadRow]],
    check: Callable[[list[Record | BadRow]], Awaitable[list[Verdict]]],
    needs_key: bool,
) -> None:
    page = service_page(needs_key=needs_key)
    # An unpacked file is many times a request's size, so only one is in memory at a time.
    one_file = asyncio.Lock()

    @app.post("/v1/page/open", include_in_schema=False)
    async def open_file(request: Request, name: str = "upload") -> Response:
        """A file's rows. Parameters such as `answer=Reply` choose its columns."""
        columns = {field: path for field, path in request.query_params.items() if field != "name"}
        content = await request.body()
        async with one_file:
            opened = await asyncio.to_thread(lambda: json_line(opened_file(name, content, columns)))
        return Response(opened, media_type="application/json")

    @app.post("/v1/page/check", include_in_schema=False)
    async def check_batch(batch: _Batch) -> Response:
        verdicts = await check(await asyncio.to_thread(parse, batch.records))
        shown = json_line({"rows": list(map(shown_verdict, verdicts))})
        return Response(shown, media_type="application/json")

    @app.post("/v1/page/sheet", include_in_schema=False)
    async def write_sheet(request: Request) -> Response:
        """The user's columns with the verdicts and marks, as a file."""
        content = await request.body()
        async with one_file:
            file = await asyncio.to_thread(_sheet_file, content)
        return Response(file, media_type="application/octet-stream")

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(page)
