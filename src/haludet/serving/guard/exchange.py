"""One request of the app: its reply is checked, and asked for again if it is wrong."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import httpx2
from fastapi.sse import KEEPALIVE_COMMENT
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from haludet.serving.gate import refusal
from haludet.serving.guard.answers import Json
from haludet.serving.guard.attempt import UNREADABLE, Attempt, is_stream
from haludet.serving.guard.codec import Codec
from haludet.serving.guard.reports import RecentVerdicts, feedback
from haludet.serving.guard.requests import Asked
from haludet.serving.guard.upstream import passed_on, returned_headers
from haludet.serving.scheduler import Scheduler
from haludet.serving.settings import ServiceSettings
from haludet.serving.telemetry import Telemetry

KEEP_ALIVE_SECONDS = 0.5


class Shared(NamedTuple):
    """What all exchanges have in common."""

    settings: ServiceSettings
    scheduler: Scheduler
    telemetry: Telemetry
    recent: RecentVerdicts


class Exchange(Response):
    def __init__(
        self,
        shared: Shared,
        codec: type[Codec],
        asked: Asked,
        reply: httpx2.Response,
        ask_again: Callable[[list[Json]], Awaitable[httpx2.Response]],
    ) -> None:
        """`ask_again` repeats the request with more turns."""
        super().__init__()
        self._shared, self._codec, self._asked = shared, codec, asked
        self._reply, self._ask_again = reply, ask_again
        self._heard = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if is_stream(self._reply):
                await self._stream(send)
            else:
                await (await self._whole())(scope, receive, send)
        finally:
            await self._reply.aclose()

    async def _attempt(self, retries: int, send: Callable[[bytes], None] | None) -> Attempt:
        settings, scheduler, *_ = self._shared
        attempt = Attempt(self._codec(), self._asked, settings, scheduler, self._reply, send)
        await attempt.read()
        for answer in attempt.codec.answers.values():
            answer.report |= {"retries": retries} if answer.report and retries else {}
        return attempt

    async def _another_try(self, attempt: Attempt, retries: int) -> Attempt | None:
        """Ask the upstream for a better answer. None if no retry is needed, or if it fails."""
        if attempt.failure or len(attempt.reviews) != 1:
            return None
        (review,) = attempt.reviews.values()
        if not review.ruling.deserves_retry or review.answer.calls_tools:
            return None
        self._shared.telemetry.retries.inc()
        turns = [("assistant", review.text), ("user", feedback(review.ruling.wrong))]
        try:
            self._reply = await self._ask_again([{"role": r, "content": c} for r, c in turns])
        except HTTPException:
            return None
        if not self._reply.is_success or is_stream(self._reply) != is_stream(attempt.reply):
            return None
        following = await self._attempt(retries, None)
        return None if following.failure else following

    async def _last_attempt(self, send: Callable[[bytes], None] | None = None) -> Attempt:
        settings, _, telemetry, recent = self._shared
        # Sent text can't be taken back, so hold the stream if a retry is possible.
        attempt = await self._attempt(0, None if settings.retry else send)
        for retries in range(1, settings.retry + 1):
            if (following := await self._another_try(attempt, retries)) is None:
                break
            attempt = following
        if attempt.reviews and not attempt.failure:
            reviews = list(attempt.reviews.values())
            telemetry.count(review.verdict for review in reviews)
            for review in reviews:
                telemetry.guarded.labels(review.answer.report["action"]).inc()
            if isinstance(name := self._asked.named.id or attempt.codec.reply_id, str):
                recent.add(name, reviews[0].answer.report)
        return attempt

    async def _whole(self) -> Response:
        attempt = await self._last_attempt()
        if attempt.write_whole:
            body, reply = json.dumps(attempt.write_whole()), attempt.reply
            return Response(body, reply.status_code, returned_headers(reply), "application/json")
        if attempt.failure == UNREADABLE and not self._shared.settings.fails_closed:
            return await passed_on(attempt.reply)
        return refusal(502, str(attempt.failure))

    async def _stream(self, send: Send) -> None:
        blocks: asyncio.Queue[bytes | None] = asyncio.Queue()
        start = Response(headers=returned_headers(self._reply) | {"x-accel-buffering": "no"})
        del start.headers["content-length"]
        await send({"type": "http.response.start", "status": 200, "headers": start.raw_headers})

        async def write(block: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": block, "more_body": more})

        reading = asyncio.create_task(self._last_attempt(blocks.put_nowait))
        reading.add_done_callback(lambda _: blocks.put_nowait(None))
        try:
            while (block := await self._next_block(blocks)) is not None:
                await write(block)
            await write(reading.result().take_rest(), more=False)
        finally:
            reading.cancel()

    async def _next_block(self, blocks: asyncio.Queue[bytes | None]) -> bytes | None:
        """The next block, or a keep-alive comment while the guard holds text back.

        No comment is sent while the upstream itself is silent, so that the app's timeout still works.
        """
        while True:
            try:
                async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                    return await blocks.get()
            except TimeoutError:
                before, self._heard = self._heard, self._reply.num_bytes_downloaded
                if self._reply.is_closed or self._heard != before:
                    return KEEPALIVE_COMMENT
