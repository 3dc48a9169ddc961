"""The guard proxy: an OpenAI-compatible chat endpoint that attaches verdicts to the upstream's answers."""

import asyncio
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from typing import Any

import httpx
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from haludet.formats.rows import to_records
from haludet.records.verdict import Verdict
from haludet.serving.batcher import Batcher, Overloaded
from haludet.serving.gate import carries, refusal
from haludet.serving.settings import ServiceSettings

WITHHELD = "This answer was withheld because it is likely to be wrong."
_FORWARDED = (
    "authorization",
    "content-type",
    "accept",
    "api-key",
    "openai-organization",
    "openai-project",
    "openai-beta",
)
_NOT_RETURNED = (
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "connection",
    "keep-alive",
    "date",
    "server",
    "set-cookie",
)
_DONE = b"data: [DONE]\n\n"


def _object(text: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _choices(body: Mapping[str, Any], part: str) -> list[dict[str, Any]]:
    choices = body.get("choices")
    if not isinstance(choices, list):
        return []
    return [
        choice
        for choice in choices
        if isinstance(choice, dict) and isinstance(choice.get(part), dict)
    ]


def _event(body: Mapping[str, Any]) -> bytes:
    return b"data: " + json.dumps(body).encode() + b"\n\n"


async def _events(reply: httpx.Response) -> AsyncIterator[bytes]:
    """Server-sent events, split as bytes: as text, U+2028 in an answer would count as a line break."""
    pending = b""
    try:
        async for block in reply.aiter_bytes():
            *whole, pending = (pending + block).replace(b"\r\n", b"\n").split(b"\n\n")
            for event in whole:
                yield event + b"\n\n"
        if pending.strip():
            yield pending.rstrip() + b"\n\n"
    except httpx.HTTPError:
        yield _event({"error": {"message": "The upstream's stream broke off."}})
    finally:
        await reply.aclose()


def _data(event: bytes) -> bytes:
    return b"\n".join(line[5:].strip() for line in event.split(b"\n") if line.startswith(b"data:"))


class Guard:
    def __init__(self, settings: ServiceSettings, batcher: Batcher) -> None:
        self._settings, self._batcher = settings, batcher
        url = httpx.URL(settings.upstream or "")
        self.client = httpx.AsyncClient(
            base_url=url if url.path != "/" else url.join("/v1"),
            timeout=httpx.Timeout(600, connect=10),
            limits=httpx.Limits(max_connections=settings.queue),
        )

    async def forward(self, request: Request) -> Response:
        headers = {
            name: request.headers[name]
            for name in _FORWARDED
            if request.headers.get(name, "é").isascii()
        }
        if carries(headers.get("authorization"), self._settings.key):
            del headers["authorization"]  # Our key is not the upstream's to see.
        if self._settings.upstream_key:
            headers["authorization"] = f"Bearer {self._settings.upstream_key}"
        body, path = await request.body(), request.url.path.removeprefix("/v1/")
        outgoing = self.client.build_request(
            request.method, path, content=body, headers=headers, params=request.url.query
        )
        try:
            reply = await self.client.send(outgoing, stream=True)
            returned = {
                name: value for name, value in reply.headers.items() if name not in _NOT_RETURNED
            }
            guarded = path == "chat/completions" and reply.is_success
            messages = _object(body).get("messages") if guarded else None
            if guarded and "text/event-stream" in reply.headers.get("content-type", ""):
                return StreamingResponse(self._stream(reply, messages), reply.status_code, returned)
            content = await reply.aread()
        except httpx.HTTPError:
            return refusal(502, "The upstream server did not answer.")
        return Response(
            await self._whole(content, messages) if guarded else content,
            reply.status_code,
            returned,
        )

    async def _verdicts(self, messages: Any, answers: Mapping[int, Any]) -> dict[int, Verdict]:
        chats = [
            {
                "id": index,
                "messages": messages,
                "answer": {"role": "assistant", "content": answer or ""},
            }
            for index, answer in answers.items()
        ]
        # Off the event loop, since a long prompt takes a while to search for sources.
        rows = await asyncio.to_thread(list, to_records(chats))
        try:
            verdicts = await self._batcher.check(rows)
        except Overloaded:
            verdicts = [
                Verdict(id=str(i), verdict="unchecked", reason="The guard's queue is full.")
                for i in answers
            ]
        return dict(zip(answers, verdicts, strict=True))

    def _withholds(self, verdict: Verdict) -> bool:
        return self._settings.policy == "withhold" and verdict.verdict == "hallucinated"

    def _attached(self, verdict: Verdict) -> dict[str, Any]:
        # These quote the answer, and would give a withheld one away.
        quoting: dict[str, Any] = {"spans": [], "claims": [], "reason": None}
        return verdict.model_dump() | (quoting if self._withholds(verdict) else {})

    @staticmethod
    def _blank(choice: dict[str, Any], part: str) -> None:
        """Take the text out of a choice. Its tool calls stay."""
        choice[part] = {
            key: value
            for key, value in choice[part].items()
            if key in ("role", "tool_calls", "function_call")
        }
        choice["logprobs"] = None
        if choice.get("finish_reason") in ("stop", "length"):
            choice["finish_reason"] = "content_filter"

    async def _whole(self, content: bytes, messages: Any) -> bytes:
        body = _object(content)
        choices = _choices(body, "message")
        if not choices:
            return content
        verdicts = await self._verdicts(
            messages, {at: c["message"].get("content") for at, c in enumerate(choices)}
        )
        for choice, verdict in zip(choices, verdicts.values(), strict=True):
            if self._withholds(verdict):
                self._blank(choice, "message")
                choice["message"]["content"] = WITHHELD
            choice["haludet"] = self._attached(verdict)
        return json.dumps(body | {"haludet": choices[0]["haludet"]}).encode()

    async def _stream(self, reply: httpx.Response, messages: Any) -> AsyncIterator[bytes]:
        """Annotating passes each event on at once. Withholding must wait for the verdict."""
        texts: dict[int, str] = defaultdict(str)
        held: list[bytes] = []
        header: dict[str, Any] = {}
        async for event in _events(reply):
            if _data(event) == b"[DONE]":
                continue
            chunk = _object(_data(event))
            header = header or {
                key: chunk[key] for key in ("id", "object", "created", "model") if key in chunk
            }
            for choice in _choices(chunk, "delta"):
                texts[choice.get("index", 0)] += str(choice["delta"].get("content") or "")
            if self._settings.policy == "withhold":
                held.append(event)
            else:
                yield event
        verdicts = await self._verdicts(messages, dict(sorted(texts.items())))
        withheld = {index for index, verdict in verdicts.items() if self._withholds(verdict)}
        for event in held:
            chunk = _object(_data(event))
            blanked = [
                choice for choice in _choices(chunk, "delta") if choice.get("index", 0) in withheld
            ]
            for choice in blanked:
                self._blank(choice, "delta")
            yield _event(chunk) if blanked else event
        last = [
            {
                "index": index,
                "delta": {"content": WITHHELD} if index in withheld else {},
                "finish_reason": None,
                "haludet": self._attached(verdict),
            }
            for index, verdict in verdicts.items()
        ]
        if last:
            yield _event(header | {"choices": last, "haludet": last[0]["haludet"]})
        yield _DONE
