"""One reply of the upstream, from its first byte to the app."""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

import httpx2
from fastapi.sse import format_sse_event

from haludet.serving.guard.answers import EVERYTHING, Answer, Json
from haludet.serving.guard.codec import DONE, Codec, Event, Piece, UnknownEvent, Unreadable
from haludet.serving.guard.requests import Asked, json_object
from haludet.serving.guard.review import Review
from haludet.serving.guard.upstream import BROKE_OFF
from haludet.serving.scheduler import Scheduler
from haludet.serving.settings import ServiceSettings

UNREADABLE = "The upstream's reply is in a shape that the guard can't check."
_LAST_BYTES_SECONDS = 0.05
_LARGEST_EVENT = 64_000_000  # A generated image comes as one event.


def is_stream(reply: httpx2.Response) -> bool:
    return "text/event-stream" in reply.headers.get("content-type", "").lower()


def encoded(event: Event) -> bytes:
    data = event.data if isinstance(event.data, str) else json.dumps(event.data)
    return format_sse_event(data_str=data, event=event.name)


def _is_ready(piece: Piece, answer: Answer) -> bool:
    return {
        "text": answer.decided >= piece.place.start,
        "reasoning": answer.shows_reasoning is not None and answer.decided >= piece.place.start,
        "all text": answer.decided == EVERYTHING,
        "verdict": bool(answer.report),
    }[piece.waits_for]


class Attempt:
    def __init__(
        self,
        codec: Codec,
        asked: Asked,
        settings: ServiceSettings,
        scheduler: Scheduler,
        reply: httpx2.Response,
        send: Callable[[bytes], None] | None = None,
    ) -> None:
        """`send` gets a stream's events as soon as the app may see them. Without it, they are held."""
        self.codec, self._asked, self._settings = codec, asked, settings
        self._scheduler, self.reply, self._send = scheduler, reply, send
        self.reviews: dict[int, Review] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._pieces: deque[Piece] = deque()
        self._partly_written: Piece | None = None
        self.write_whole: Callable[[], Json] | None = None
        self.failure: str | Event | None = None
        """Why the reply is of no use: in our words, or the upstream's own error."""

    async def read(self) -> None:
        """Returns when every answer is decided, or the reply has failed."""
        reply = self.reply
        try:
            if is_stream(reply):
                await self._read_stream(reply)
            else:
                await self._read_whole(reply)
            await reply.aclose()
            if not self.failure:
                self._follow([])
                for answer in self.codec.answers.values():
                    answer.ended = True
                    answer.changed.set()
                await asyncio.gather(*self._tasks)
        finally:
            for task in self._tasks:
                task.cancel()
            await reply.aclose()

    async def _read_whole(self, reply: httpx2.Response) -> None:
        try:
            self.write_whole = self.codec.read_whole(json_object(await reply.aread()) or {})
        except httpx2.HTTPError:
            self.failure = BROKE_OFF
        except Unreadable:
            self.failure = UNREADABLE

    async def _read_stream(self, reply: httpx2.Response) -> None:
        codec = self.codec
        events = aiter(httpx2.EventSource(reply, max_event_size=_LARGEST_EVENT))
        with suppress(httpx2.HTTPError, TimeoutError):  # `finished` tells if it was cut short.
            async for event in events:
                self._read_event(event.data, None if event.event == "message" else event.event)
                if codec.closed or self.failure:
                    # A connection can be used again only if its reply was read to the end.
                    await asyncio.wait_for(anext(events, None), _LAST_BYTES_SECONDS)
                    break
        if not codec.finished and not self.failure:
            self.failure = BROKE_OFF
        if not self.failure:
            self._follow(codec.ending())

    def _read_event(self, text: str, name: str | None) -> None:
        data = json_object(text)
        try:
            if text.strip() == DONE:
                self.codec.read_done()
            elif data and (data.get("error") or data.get("type") == "error"):
                self.failure = Event(data, name)
            elif data:
                self._follow(list(self.codec.read_event(data, name)))
            elif text.strip():
                raise Unreadable
        except Unreadable as error:
            if not self._settings.fails_closed:
                self._follow([Piece(lambda _, intact: [Event(text, name)] * intact)])
            elif not isinstance(error, UnknownEvent):
                self.failure = UNREADABLE

    def _follow(self, pieces: Iterable[Piece]) -> None:
        self._pieces += pieces
        for index, answer in self.codec.answers.items():
            if index not in self.reviews:
                wake = self._send_ready if self._send else None
                review = Review(answer, self._asked, self._settings, self._scheduler, wake)
                self.reviews[index] = review
                self._tasks.append(asyncio.create_task(review.run()))
        self._send_ready()

    def _send_ready(self) -> None:
        if self._send and (ready := self.take_ready()):
            self._send(ready)

    def take_ready(self) -> bytes:
        """The events that the app may see now, in the upstream's order."""
        events: list[Event] = []
        while self._pieces:
            piece = self._pieces[0]
            answer, place = piece.answer, piece.place
            if answer and not _is_ready(piece, answer):
                break
            stop = min(place.stop, max(answer.decided, place.start)) if answer else place.stop
            if stop == place.start < place.stop:
                break
            text = answer.shown(range(place.start, stop)) if answer else ""
            is_whole = stop == place.stop and piece is not self._partly_written
            events += piece.write(text, is_whole and not self.codec.has_cuts)
            if stop < place.stop:
                piece.place, self._partly_written = range(stop, place.stop), piece
                break
            self._pieces.popleft()
        return b"".join(map(encoded, events))

    def take_rest(self) -> bytes:
        """The end of a stream. If it failed, what is still undecided is dropped."""
        rest, failure = self.take_ready(), self.failure
        if failure is None:
            return rest
        return rest + encoded(self.codec.error(failure) if isinstance(failure, str) else failure)
