"""OpenAI's Responses API."""

import re
from collections.abc import Callable, Iterator
from itertools import count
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

_STATE = {
    "previous_response_id": "an earlier response",
    "conversation": "a stored conversation",
    "prompt": "a stored prompt",
}
_STATE_ITEMS = {"item_reference": "an earlier item", "compaction": "a compacted conversation"}
_APP_TOOLS = ("function", "custom", "namespace")
_APP_CALL = re.compile(r"(function|custom_tool|computer|(local_)?shell|apply_patch)_call|mcp_app.*")
_RESPONSE = re.compile(
    r"id|object|created_at|completed_at|status|error|incomplete_details|model|usage|metadata|text"
    r"|instructions|tools|tool_choice|parallel_tool_calls|temperature|top_p|max_\w+|reasoning|store"
    r"|previous_response_id|conversation|service_tier|truncation|background|user"
)
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_HOLDS_NO_ANSWER = re.compile(r"keepalive|response\.(refusal|mcp_\w+|\w+_call\w*)\..*")
_ADDRESS = ("type", "item_id", "output_index", "content_index")


def _input(request: Json) -> list[Json]:
    given = request.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)


def _is_text(part: Json) -> bool:
    return part.get("type") in ("output_text", "text")


class Responses(Codec):
    def __init__(self) -> None:
        super().__init__()
        self._places: dict[tuple[Any, Any], range] = {}
        """By item and part, where each text lies in the answer."""
        self._noted: set[Any] = set()
        self._numbers = count()

    @staticmethod
    def prompt(request: Json) -> Prompt:
        items = _input(request)
        kinds = [str(i.get("type", "" if "role" in i else "item_reference")) for i in items]
        unseen = [name for field, name in _STATE.items() if request.get(field)]
        unseen += [_STATE_ITEMS[kind] for kind in kinds if kind in _STATE_ITEMS]
        return Prompt(
            [item for item, kind in zip(items, kinds, strict=True) if kind not in _STATE_ITEMS],
            request.get("instructions"),
            tuple(unseen),
            object_at(request, "text", "format").get("type", "text") != "text",
            any(tool.get("type") not in _APP_TOOLS for tool in objects(request.get("tools"))),
        )

    @staticmethod
    def continued(request: Json, turns: list[Json]) -> Json:
        if request.get("conversation"):  # The upstream has stored the rest.
            return request | {"input": turns[-1:]}
        return request | {"input": [*_input(request), *turns]}

    def _add(self, key: tuple[Any, Any], text: str) -> range:
        answer, last = self.answer(), next(reversed(self._places), None)
        if key != last and key in self._places:
            raise Unreadable  # Interleaved parts can't be read as one text.
        if last and key[0] != last[0]:
            answer.start_paragraph()
        place = answer.add(text)
        self._places[key] = range(self._places.get(key, place).start, place.stop)
        return place

    def _text_of(self, place: range) -> str:
        return self.answer().text[place.start : place.stop]

    def _note_text(self, key: tuple[Any, Any], text: str) -> None:
        """Several events repeat a part's text, and one of them may be the first to bring it."""
        if self.finished and key not in self._places:  # Some servers renumber the parts here.
            same = [place for place in self._places.values() if self._text_of(place) == text]
            self._places |= {key: same[0]} if same else {}
        known = self._text_of(self._places.get(key, range(0)))
        if not (text.startswith(known) or known.startswith(text)):
            raise Unreadable
        if len(text) > len(known):
            self._add(key, text[len(known) :])

    def _note_item(self, at: Any, item: Json, is_whole: bool) -> None:
        answer, kind = self.answer(), str(item.get("type"))
        if kind == "message":
            for number, part in enumerate(objects(item.get("content"))):
                if _is_text(part):
                    self._note_text((at, number), text_at(part, "text"))
                elif part.get("type") != "refusal":
                    raise Unreadable
        elif _APP_CALL.fullmatch(kind):
            answer.calls_tools = True
        elif kind.endswith(("_call", "_output")) and is_whole and at not in self._noted:
            self._noted.add(at)
            if result := item.get("results") or item.get("output") or item.get("outputs"):
                answer.tool_results.append({"role": "tool", "content": result})
            elif item.get("results") != []:
                answer.unread.append(f"the result of {kind}")

    def _part(self, key: tuple[Any, Any], part: Json) -> Json:
        if not self.has_cuts or not _is_text(part):
            return part
        text = self.answer().shown(self._places[key]) if part.get("text") else ""
        return {"type": part["type"], "text": text, "annotations": [], "logprobs": []}

    def _item(self, at: Any, item: Json) -> Json:
        if item.get("type") == "reasoning" and self.answer().shows_reasoning is False:
            return only(item, ("id", "type", "status", "encrypted_content")) | {"summary": []}
        if item.get("type") != "message" or not self.has_cuts:
            return item
        parts = [self._part((at, n), part) for n, part in enumerate(objects(item.get("content")))]
        return only(item, ("id", "type", "role", "status", "phase")) | {"content": parts}

    def read_whole(self, reply: Json) -> Callable[[], Json]:
        self.reply_id, answer = reply.get("id"), self.answer()
        if not isinstance(reply.get("output"), list) and not self.finished:
            raise Unreadable
        items = objects(reply.get("output"))
        for at, item in enumerate(items):
            self._note_item(at, item, is_whole=True)

        def write() -> Json:
            if not self.has_cuts:
                return reply | {"haludet": answer.report}
            output = [self._item(at, item) for at, item in enumerate(items)]
            known = only(reply, list(filter(_RESPONSE.fullmatch, reply)))
            return known | {"output": output, "haludet": answer.report}

        return write

    def _numbered(self, data: Json) -> list[Event]:
        """Events are split and dropped on the way, so they are counted anew."""
        return [Event(data | {"sequence_number": next(self._numbers)}, data["type"])]

    def read_event(self, data: Json, name: str | None) -> Iterator[Piece]:
        answer, kind = self.answer(), text_at(data, "type")
        key, address = (data.get("output_index"), data.get("content_index")), only(data, _ADDRESS)
        part, item = object_at(data, "part"), object_at(data, "item")

        def repeating(rewritten: Callable[[], Json], has_reasoning: bool = False) -> Piece:
            return Piece(
                lambda _, intact: self._numbered(data if intact else address | rewritten()),
                answer,
                range(len(answer.text), len(answer.text)),
                "reasoning" if has_reasoning else "text",
            )

        def delta(text: str, intact: bool) -> list[Event]:
            own = address | {"delta": text, "logprobs": []}
            return self._numbered(data if intact else own) if intact or text else []

        def reasoning(*_: object) -> list[Event]:
            return self._numbered(data) if answer.shows_reasoning else []

        if kind in _LAST_EVENTS:
            self.finished = self.closed = True
            write = self.read_whole(object_at(data, "response"))
            yield Piece(
                lambda *_: self._numbered(address | {"response": write()}),
                answer,
                waits_for="verdict",
            )
        elif kind == "response.output_text.delta":
            yield Piece(delta, answer, self._add(key, text_at(data, "delta")))
        elif kind == "response.output_text.done":
            self._note_text(key, text_at(data, "text"))
            whole = {"type": "output_text", "text": data.get("text")}
            yield repeating(lambda: only(self._part(key, whole), ("text", "logprobs")))
        elif kind.startswith("response.reasoning") or part.get("type") == "reasoning_text":
            yield Piece(reasoning, answer, waits_for="reasoning")
        elif kind in ("response.content_part.added", "response.content_part.done"):
            self._note_text(key, text_at(part, "text"))
            yield repeating(lambda: {"part": self._part(key, part)})
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._note_item(key[0], item, is_whole=kind.endswith("done"))
            thinks = item.get("type") == "reasoning" and (
                item.get("summary") or item.get("content")
            )
            yield repeating(lambda: {"item": self._item(key[0], item)}, bool(thinks))
        elif "response" in data and not object_at(data, "response").get("output"):
            self.reply_id = object_at(data, "response").get("id")
            yield Piece(lambda *_: self._numbered(data))
        elif _HOLDS_NO_ANSWER.fullmatch(kind):
            yield Piece(lambda *_: self._numbered(data))
        elif kind == "response.output_text.annotation.added":  # Its offsets hold only without cuts.
            yield Piece(
                lambda _, intact: self._numbered(data) if intact else [],
                answer,
                waits_for="all text",
            )
        else:
            raise UnknownEvent

    def error(self, message: str) -> Event:
        # The spec has the fields at the top, and the openai client raises on `error`.
        problem = {"code": "server_error", "message": message, "param": None}
        return self._numbered({"type": "error", **problem, "error": problem})[0]
