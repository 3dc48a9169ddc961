import asyncio
import copy
import json
import threading
from contextlib import ExitStack

import openai
import pytest
from fastapi.responses import JSONResponse, StreamingResponse

from haludet.serving.app import create_app
from haludet.serving.guard import WITHHELD
from haludet.serving.settings import ServiceSettings
from tests.mock_llm import completion, mock_llm

RIGHT, WRONG = "It is abcd, then.", "It is 4821, then."
ASK = {
    "model": "m",
    "messages": [{"role": "user", "content": "What is the name of the item that you have there?"}],
}


@pytest.fixture
def guarded(serving, detector):
    with ExitStack() as stack:

        def client(upstream, using=detector, **settings):
            if callable(upstream):
                upstream = stack.enter_context(serving(mock_llm(upstream)))[0]
            url, _ = stack.enter_context(
                serving(create_app(using, ServiceSettings(upstream=upstream, **settings)))
            )
            return stack.enter_context(
                openai.OpenAI(base_url=f"{url}/v1", api_key="client-key", max_retries=0)
            ).chat.completions

        yield client


def stream_of(text, gate=None):
    async def events():
        for part, finish in ((text[:5], None), (text[5:], "stop")):
            chunk = {
                "id": "c",
                "object": "chat.completion.chunk",
                "created": 1,
                "model": "m",
                "choices": [{"index": 0, "delta": {"content": part}, "finish_reason": finish}],
            }
            yield f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n"
            assert gate is None or await asyncio.to_thread(gate.wait, 20)
        yield "data: [DONE]\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


@pytest.mark.parametrize(("policy", "second"), [("annotate", WRONG), ("withhold", WITHHELD)])
def test_each_choice_gets_its_verdict(guarded, policy, second):
    reply = guarded(lambda *_: completion(RIGHT, WRONG), policy=policy).create(**ASK, n=2)
    assert [(c.message.content, c.haludet["verdict"]) for c in reply.choices] == [
        (RIGHT, "faithful"),
        (second, "hallucinated"),
    ]
    assert ("4821" in reply.to_json()) == (policy == "annotate")


def test_a_stream_is_not_delayed_and_ends_with_the_verdict(guarded):
    gate = threading.Event()
    stream = guarded(lambda *_: stream_of(WRONG + "\u2028", gate)).create(**ASK, stream=True)
    assert next(stream).choices[0].delta.content == "It is"
    gate.set()
    middle, last = stream
    assert (
        middle.choices[0].delta.content == " 4821, then.\u2028"
        and last.haludet["verdict"] == "hallucinated"
    )


@pytest.mark.parametrize(("text", "received"), [(RIGHT, RIGHT), (WRONG, WITHHELD)])
def test_withholding_a_stream(guarded, text, received):
    chunks = guarded(lambda *_: stream_of(text), policy="withhold").create(**ASK, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == received


def test_tool_calls_and_errors_pass_unharmed(guarded):
    calls = [{"id": "t", "type": "function", "function": {"name": "f", "arguments": "{}"}}]
    reply = guarded(
        lambda *_: completion(None, finish="tool_calls", tool_calls=calls), policy="withhold"
    ).create(**ASK)
    assert (
        reply.choices[0].message.tool_calls[0].to_dict() == calls[0]
        and reply.haludet["verdict"] == "unchecked"
    )
    with pytest.raises(openai.RateLimitError, match="slow down"):
        guarded(lambda *_: JSONResponse({"error": {"message": "slow down"}}, 429)).create(**ASK)


def test_evidence_reaches_the_detector_and_its_failure_is_unchecked(guarded, detector, caplog):
    failing, seen = copy.copy(detector), []
    client = guarded(lambda *_: RIGHT, using=failing)

    def judge(records, *_):
        seen.extend(records)
        raise RuntimeError(records[0].answer)

    failing.judge = judge
    reply = client.create(
        model="m",
        messages=[
            {"role": "system", "content": "The item costs 7 euros."},
            *ASK["messages"],
            {"role": "tool", "content": "t", "tool_call_id": "1"},
        ],
    )
    assert (reply.choices[0].message.content, reply.haludet["verdict"], seen[0].passages) == (
        RIGHT,
        "unchecked",
        ["The item costs 7 euros.", "t"],
    )
    assert RIGHT not in caplog.text


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({}, "Bearer client-key"),
        ({"key": "client-key"}, "none"),
        ({"upstream_key": "u"}, "Bearer u"),
    ],
)
def test_the_guards_own_key_never_goes_upstream(guarded, settings, sent):
    assert (
        guarded(lambda _, headers: headers.get("authorization", "none"), **settings)
        .create(**ASK)
        .choices[0]
        .message.content
        == sent
    )


def test_in_front_of_a_real_server(guarded, real_llm):
    client, ask = guarded(real_llm[0]), ASK | {"model": real_llm[1], "max_tokens": 6}
    whole, chunks = client.create(**ask), list(client.create(**ask, stream=True))
    assert (
        "".join(c.choices[0].delta.content or "" for c in chunks if c.choices)
        == whole.choices[0].message.content
    )
    assert chunks[-1].haludet["probability"] == pytest.approx(whole.haludet["probability"])
