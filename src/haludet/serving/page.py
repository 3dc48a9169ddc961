"""The web page, and the routes that only it uses."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse

from haludet.formats.rows import BadRow
from haludet.formats.sources import uploaded_rows
from haludet.formats.writers import json_line
from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.reports.html import service_page, shown_row


def add_page(
    app: FastAPI,
    parse: Callable[[Iterable[Any]], list[Record | BadRow]],
    check: Callable[[list[Record | BadRow]], Awaitable[list[Verdict]]],
    needs_key: bool,
) -> None:
    page = service_page(needs_key=needs_key)

    @app.post("/v1/check-file", include_in_schema=False)
    async def check_file(request: Request, name: str = "upload") -> Response:
        rows = await asyncio.to_thread(parse, uploaded_rows(name, await request.body()))
        shown = [
            shown_row(row if isinstance(row, Record) else None, verdict)
            for row, verdict in zip(rows, await check(rows), strict=True)
        ]
        return Response(json_line({"rows": shown}), media_type="application/json")

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(page)
