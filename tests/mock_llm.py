"""A server that speaks Chat Completions, Responses and Messages, with replies that a test decides."""

import asyncio
import json
import re
from dataclasses import dataclass, field

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

CHUNK = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
CALL = {"id": "t1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
USAGE = {"prompt_tokens": 3, "completion_tokens": 4, "total_tokens": 7}
_TOKENS = {"input_tokens": 3, "output_tokens": 4}


@dataclass
class Turn:
    """What the model writes, in whichever protocol was asked for."""

    text: str = ""
    reasoning: str = ""
    calls_tool: bool = False
    tokens: list[str] = field(default_factory=list)
    """How the text is streamed. By default, a word at a time."""

    def __post_init__(self):
        self.tokens = self.tokens or re.findall(r"\s*\S+|\s+", self.text)


def completion(*texts, finish="stop", **message):
    choices = [
        {
            "index": n,
            "finish_reason": finish,
            "message": {"role": "assistant", "content": text, **message},
        }
        for n, text in enumerate(texts)
    ]
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "choices": choices}


def chunk(finish=None, index=0, **delta):
    return CHUNK | {"choices": [{"index": index, "delta": delta, "finish_reason": finish}]}


def chat(turn):
    """The whole reply, and its events. So too for the other protocols."""
    finish = "tool_calls" if turn.calls_tool else "stop"
    thought = {"reasoning_content": turn.reasoning} if turn.reasoning else {}
    calls = {"tool_calls": [CALL]} if turn.calls_tool else {}
    content = (turn.text or None) if turn.calls_tool else turn.text
    whole = completion(content, finish=finish, **thought, **calls) | {"usage": USAGE}
    return whole, [
        chunk(role="assistant", content=""),
        *[chunk(**thought)] * bool(thought),
        *(chunk(content=token) for token in turn.tokens),
        *[chunk(tool_calls=[CALL | {"index": 0}])] * turn.calls_tool,
        chunk(finish),
        CHUNK | {"choices": [], "usage": USAGE},
        "[DONE]",
    ]


def responses(turn):
    items, events = [], []

    def item(done, empty, *inner):
        at = {"output_index": len(items)}
        events.append({"type": "response.output_item.added", "item": done | empty, **at})
        events.extend(
            {"type": f"response.{kind}", "item_id": done["id"], **at, **own} for kind, own in inner
        )
        events.append({"type": "response.output_item.done", "item": done, **at})
        items.append(done)

    if turn.reasoning:
        item(
            {"id": "rs1", "type": "reasoning"}
            | {"summary": [{"type": "summary_text", "text": turn.reasoning}]},
            {"summary": []},
            ("reasoning_summary_text.delta", {"summary_index": 0, "delta": turn.reasoning}),
        )
    if turn.text:
        part = {"type": "output_text", "text": turn.text, "annotations": [], "logprobs": []}
        first, message = {"content_index": 0}, {"type": "message", "role": "assistant"}
        item(
            {"id": "msg1", **message, "status": "completed", "content": [part]},
            {"content": [], "status": "in_progress"},
            ("content_part.added", first | {"part": part | {"text": ""}}),
            *(("output_text.delta", first | {"delta": t, "logprobs": []}) for t in turn.tokens),
            ("output_text.done", first | {"text": turn.text, "logprobs": []}),
            ("content_part.done", first | {"part": part}),
        )
    if turn.calls_tool:
        item(
            {"id": "fc1", "type": "function_call", "call_id": "t1", **CALL["function"]},
            {"arguments": ""},
            ("function_call_arguments.delta", {"delta": "{}"}),
        )
    usage = _TOKENS | {
        "total_tokens": 7,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    started = {"id": "c1", "object": "response", "created_at": 1, "model": "m", "output": []}
    started |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    whole = started | {"status": "completed", "output": items, "usage": usage}
    events.insert(0, {"type": "response.created", "response": started | {"status": "in_progress"}})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def messages(turn):
    blocks, events = [], []

    def block(done, empty, *deltas):
        at = {"index": len(blocks)}
        events.append({"type": "content_block_start", "content_block": done | empty, **at})
        events.extend({"type": "content_block_delta", "delta": delta, **at} for delta in deltas)
        events.append({"type": "content_block_stop", **at})
        blocks.append(done)

    if turn.reasoning:
        block(
            {"type": "thinking", "thinking": turn.reasoning, "signature": "s"},
            {"thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": turn.reasoning},
            {"type": "signature_delta", "signature": "s"},
        )
    if turn.text:
        deltas = ({"type": "text_delta", "text": token} for token in turn.tokens)
        block({"type": "text", "text": turn.text}, {"text": ""}, *deltas)
    if turn.calls_tool:
        call = {"type": "tool_use", "id": "t1", "name": "look_up", "input": {}}
        block(call, {}, {"type": "input_json_delta", "partial_json": "{}"})
    started = {"id": "c1", "type": "message", "role": "assistant", "model": "m", "usage": _TOKENS}
    stop = {"stop_reason": "tool_use" if turn.calls_tool else "end_turn", "stop_sequence": None}
    return started | stop | {"content": blocks}, [
        {"type": "message_start", "message": started | {"content": []}},
        {"type": "ping"},
        *events,
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 4}},
        {"type": "message_stop"},
    ]


PROTOCOLS = {"completions": chat, "responses": responses, "messages": messages}


def streamed(events, line_end="\n"):
    """Among the events, bytes are sent as they are, and a function is awaited."""

    async def body():
        for event in events:
            if callable(event):
                await event()
            elif isinstance(event, bytes):
                yield event
            else:
                name = [f"event: {event['type']}"] if "type" in event else []
                data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
                yield line_end.join([*name, f"data: {data}", "", ""])

    return StreamingResponse(body(), media_type="text/event-stream")


def until(happened):
    """Holds a stream until a `threading.Event` is set, and breaks it off if none is."""

    async def wait():
        assert await asyncio.to_thread(happened.wait, 20)

    return wait


def mock_llm(reply):
    """`reply(body, headers)` gives a text, a `Turn`, a whole reply or a Response.

    The app's `state.requests` keeps each request with its body.
    """
    app = FastAPI()
    app.state.requests = []

    @app.api_route("/{path:path}", methods=["GET", "POST"], response_model=None)
    async def answer(request: Request, path: str) -> Response | dict:
        body = await request.json() if request.method == "POST" else {}
        app.state.requests.append((request, body))
        result = reply(body, request.headers)
        if isinstance(result, str | Turn):
            turn = Turn(result) if isinstance(result, str) else result
            whole, events = PROTOCOLS[path.rpartition("/")[2]](turn)
            return streamed(events) if body.get("stream") else whole
        return result

    return app
