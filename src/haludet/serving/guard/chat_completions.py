"""OpenAI's Chat Completions."""

from collections.abc import Callable, Iterator
from typing import Any

from haludet.serving.guard.answers import Answer, Json
from haludet.serving.guard.codec import (
    DONE,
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

_HEADER = ("id", "object", "created", "model", "system_fingerprint", "service_tier")
_CALLS = ("tool_calls", "function_call")
_REASONING = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")


def _note(answer: Answer, message: Json) -> range:
    """Add a message or a delta to its answer, and give the place of its text."""
    answer.calls_tools |= any(map(message.get, _CALLS))
    # Azure's "on your data" returns what it retrieved.
    if citations := objects(object_at(message, "context").get("citations")):
        answer.tool_results.append({"role": "tool", "content": citations})
    if audio := object_at(message, "audio"):
        answer.is_spoken = True
    if isinstance(parts := message.get("content"), list):
        text = "".join(text_at(part, "text") for part in objects(parts))
        if len(objects(parts)) < len(parts):
            raise Unreadable
    else:
        text = text_at(message, "content")
    return answer.add(text or text_at(audio, "transcript"))


def _has_reasoning(message: Json) -> bool:
    in_parts = any("text" not in part for part in objects(message.get("content")))
    return in_parts or any(map(message.get, _REASONING))


def _known_fields(message: Json, answer: Answer) -> Json:
    return only(message, ("role", "refusal", *_CALLS, *_REASONING * bool(answer.shows_reasoning)))


def _finish_reason(choice: Json, answer: Answer) -> Any:
    stopped = answer.is_withheld and not answer.calls_tools
    return "content_filter" if stopped else choice.get("finish_reason")


class ChatCompletions(Codec):
    def __init__(self) -> None:
        super().__init__()
        self._header: Json = {}
        self._finishing: dict[int, Json] = {}
        """For each choice, the chunk that has its `finish_reason`."""
        self._usage: list[Json] = []
        self._said_done = False

    @staticmethod
    def prompt(request: Json) -> Prompt:
        searches = request.get("web_search_options") is not None
        return Prompt(
            request.get("messages"),
            unseen=("the upstream's web search",) * searches,
            wants_json=object_at(request, "response_format").get("type", "text") != "text",
            evidence_may_follow=bool(request.get("data_sources")),
        )

    def read_whole(self, reply: Json) -> Callable[[], Json]:
        self.reply_id, choices = reply.get("id"), objects(reply.get("choices"))
        if not choices or not all(isinstance(each.get("message"), dict) for each in choices):
            raise Unreadable
        places = [_note(self.answer(at), each["message"]) for at, each in enumerate(choices)]

        def written(choice: Json, answer: Answer, place: range) -> Json:
            if answer.cuts:
                message = _known_fields(choice["message"], answer)
                choice = {
                    "index": choice.get("index", answer.index),
                    "message": message | {"content": answer.shown(place)},
                    "logprobs": None,
                    "finish_reason": _finish_reason(choice, answer),
                }
            return choice | {"haludet": answer.report}

        return lambda: (
            (only(reply, (*_HEADER, "usage")) if self.has_cuts else reply)
            | {"choices": list(map(written, choices, self.answers.values(), places, strict=True))}
            | {"haludet": self.answer().report}
        )

    def read_done(self) -> None:
        self.finished = self.closed = self._said_done = True

    def read_event(self, data: Json, name: str | None) -> Iterator[Piece]:
        if not data.keys() & {"choices", "usage"}:
            raise UnknownEvent
        if data.get("id"):  # Azure's first chunk has none.
            self._header, self.reply_id = only(data, _HEADER), data["id"]
        if not (choices := objects(data.get("choices"))):
            if self._finishing or data.get("usage"):
                self._usage.append(data)
            else:
                yield Piece(lambda _, intact: [Event(data)] * intact)
        for choice in choices:
            yield from self._read_choice(data, choice)
        self.finished = bool(self._finishing) and self._finishing.keys() == self.answers.keys()

    def _read_choice(self, chunk: Json, choice: Json) -> Iterator[Piece]:
        index, delta = choice.get("index") or 0, object_at(choice, "delta")
        if not isinstance(index, int) or (not delta and choice.keys() & {"text", "message"}):
            raise Unreadable
        answer = self.answer(index)
        place = _note(answer, delta)
        if index in self._finishing and chunk.get("usage"):
            self._usage.append(chunk | {"choices": []})
        if choice.get("finish_reason"):
            # The text goes on ahead, and the finish waits for the verdict.
            finish = {key: value for key, value in choice.items() if key != "logprobs"}
            self._finishing.setdefault(index, chunk | {"choices": [finish]})
            if not any(delta.values()):
                return
            chunk, choice = only(chunk, _HEADER), only(choice, ("index", "delta", "logprobs"))
            choice["finish_reason"] = None
        unsent = dict(delta)

        def write(text: str, intact: bool) -> Iterator[Event]:
            if intact:
                yield Event(chunk | {"choices": [choice]})
            elif shown := _known_fields(unsent, answer) | ({"content": text} if text else {}):
                unsent.clear()
                own = {"index": index, "delta": shown, "finish_reason": None}
                yield Event(only(chunk, _HEADER) | {"choices": [own]})

        if delta.get("audio"):
            yield Piece(write, answer, place, "all text")
        else:
            yield Piece(write, answer, place, "reasoning" if _has_reasoning(delta) else "text")

    def _finish(self, answer: Answer) -> Piece:
        chunk = self._finishing.get(answer.index) or self._header | {"choices": [{}]}

        def write(_text: str, intact: bool) -> Iterator[Event]:
            (choice,), report = chunk["choices"], {"haludet": answer.report}
            own = {"index": answer.index, "finish_reason": _finish_reason(choice, answer)}
            # The openai client's stream helper keeps only what is in the delta.
            choice = (choice if intact else {}) | own | {"delta": report} | report
            rest = chunk if intact else only(chunk, (*_HEADER, "usage"))
            yield Event(rest | {"choices": [choice]} | report)

        return Piece(write, answer, waits_for="verdict")

    def _count(self, chunk: Json) -> Piece:
        known: Json = only(chunk, (*_HEADER, "usage")) | {"choices": []}
        return Piece(lambda _, intact: [Event(chunk if intact else known)])

    def ending(self) -> Iterator[Piece]:
        yield from map(self._finish, self.answers.values())
        yield from map(self._count, self._usage)
        if self._said_done:
            yield Piece.unchanged(Event(DONE))

    def error(self, message: str) -> Event:
        return Event({"error": {"message": message, "type": "server_error"}})
