"""Anthropic's Messages API."""

from collections.abc import Callable, Iterator
from typing import Any

from haludet.serving.guard.answers import Json
from haludet.serving.guard.codec import (
    Codec,
    Event,
    Piece,
    Prompt,
    UnknownEvent,
    Unreadable,
    object_at,
    objects,
    only,
    text_at,
)

_MESSAGE = ("id", "type", "role", "model", "stop_reason", "stop_sequence", "usage", "container")


def _event(data: Json) -> Event:
    return Event(data, data["type"])


class Messages(Codec):
    def __init__(self) -> None:
        super().__init__()
        self._kinds: dict[Any, Any] = {}
        self._unopened: dict[Any, list[Json]] = {}
        """A text block's first events wait for its text: the API refuses an empty block sent back."""
        self._numbers: dict[Any, int] = {}
        """Each block's index for the app, which is lower where blocks before it were dropped."""

    @staticmethod
    def prompt(request: Json) -> Prompt:
        output_format = object_at(request, "output_config", "format") or request.get(
            "output_format"
        )
        hosted = any(t.get("type") not in (None, "custom") for t in objects(request.get("tools")))
        return Prompt(
            request.get("messages"),
            request.get("system"),
            wants_json=bool(output_format),
            evidence_may_follow=hosted or bool(request.get("mcp_servers")),
        )

    def _note(self, block: Json) -> range:
        answer, kind = self.answer(), str(block.get("type"))
        if kind == "text":  # Citations cut a sentence into blocks, so nothing goes between them.
            return answer.add(text_at(block, "text"))
        if "text" in block:
            raise Unreadable
        answer.start_paragraph()
        answer.calls_tools |= kind == "tool_use"
        if kind.endswith("tool_result"):
            answer.tool_results.append({"role": "user", "content": [block]})
        return range(0)

    def _stop(self, fields: Json) -> Json:
        answer = self.answer()
        waits = answer.calls_tools or fields.get("stop_reason") == "pause_turn"
        return {"stop_reason": "refusal"} if answer.is_withheld and not waits else {}

    def read_whole(self, reply: Json) -> Callable[[], Json]:
        self.reply_id, answer = reply.get("id"), self.answer()
        if not isinstance(reply.get("content"), list):
            raise Unreadable
        blocks = [(block, self._note(block)) for block in objects(reply["content"])]

        def kept() -> Iterator[Json]:
            for block, place in blocks:
                if text := answer.shown(place):
                    yield only(block, ("type", "citations")) | {"text": text}
                elif not place and (answer.shows_reasoning or block.get("type") != "thinking"):
                    yield block

        def write() -> Json:
            if not self.has_cuts:
                return reply | {"haludet": answer.report}
            own = {"content": list(kept()), "haludet": answer.report}
            return only(reply, _MESSAGE) | self._stop(reply) | own

        return write

    def _in_block(self, data: Json) -> Event:
        number = self._numbers.setdefault(data.get("index"), len(self._numbers))
        return _event(data | {"index": number})

    def _text(self, index: Any, place: range) -> Piece:
        def write(text: str, _intact: bool) -> Iterator[Event]:
            if text:
                yield from map(self._in_block, self._unopened.pop(index, []))
                own = {"index": index, "delta": {"type": "text_delta", "text": text}}
                yield self._in_block({"type": "content_block_delta"} | own)

        return Piece(write, self.answer(), place)

    def _block_event(self, data: Json) -> Iterator[Piece]:
        answer, index = self.answer(), data.get("index")
        block, delta = object_at(data, "content_block"), object_at(data, "delta")
        if block:
            self._kinds[index], place = block.get("type"), self._note(block)
        elif index not in self._kinds:
            raise Unreadable

        def write(*_: object) -> Iterator[Event]:
            if index in self._unopened:
                self._unopened[index].append(data)
            elif self._kinds[index] != "thinking" or answer.shows_reasoning:
                yield self._in_block(data)

        if block.get("type") == "text":
            self._unopened[index] = [data | {"content_block": block | {"text": ""}}]
            yield self._text(index, place)
        elif "text" in delta:
            yield self._text(index, answer.add(text_at(delta, "text")))
        else:
            thinks = self._kinds[index] == "thinking"
            yield Piece(write, answer, waits_for="reasoning" if thinks else "text")

    def read_event(self, data: Json, name: str | None) -> Iterator[Piece]:
        answer, kind = self.answer(), text_at(data, "type")

        def finish(_text: str, intact: bool) -> Iterator[Event]:
            delta = object_at(data, "delta")
            own = {"delta": delta | self._stop(delta), "haludet": answer.report}
            yield _event((data if intact else only(data, ("type", "usage"))) | own)

        if kind.startswith("content_block_"):
            yield from self._block_event(data)
        elif kind == "message_delta":
            self.finished = True
            yield Piece(finish, answer, waits_for="verdict")
        elif kind == "message_start" and not object_at(data, "message").get("content"):
            self.reply_id = object_at(data, "message").get("id")
            yield Piece.unchanged(_event(data))
        elif kind in ("ping", "message_stop"):
            self.closed = kind == "message_stop"
            yield Piece.unchanged(_event(data))
        else:
            raise Unreadable if kind == "message_start" else UnknownEvent

    def error(self, message: str) -> Event:
        return _event({"type": "error", "error": {"type": "api_error", "message": message}})
