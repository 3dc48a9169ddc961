"""URLs, keys, headers, and upstreams that are odd or break."""

import json
import threading

import pytest
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse

from haludet.serving.guard import exchange
from haludet.serving.settings import NOTICE
from tests import mock_llm
from tests.mock_llm import Turn, chunk, completion, streamed, until
from tests.serving.stand_in import REDACTED, RIGHT, WRONG
from tests.serving.streams import REQUESTS, events_of, report_in, text_of

BEARER, ANTHROPIC = {"authorization": "Bearer ours"}, {"anthropic-version": "2023-06-01"}


@pytest.mark.parametrize(
    ("settings", "given", "sent"),
    [
        ({}, BEARER, BEARER),
        ({"key": "ours"}, {"authorization": "bearer  ours", "api-key": "ours"}, {}),
        ({"key": "ours"}, {"haludet-key": "ours", "x-api-key": "own"}, {"x-api-key": "own"}),
        ({"upstream_key": "u"}, BEARER | {"api-key": "x"}, {"authorization": "Bearer u"}),
        (
            {"key": "ours", "upstream_key": "u"},
            ANTHROPIC | {"x-api-key": "ours"},
            {"x-api-key": "u"},
        ),
    ],
)
def test_the_guards_own_key_never_goes_upstream(guarded, settings, given, sent):
    guard = guarded(RIGHT, **settings)
    guard.post(headers=given)
    ((request, _),) = guard.requests
    assert {k: v for k, v in request.headers.items() if "key" in k or "auth" in k} == sent


def test_end_to_end_headers_pass_both_ways_and_cookies_do_not(guarded):
    headers = {"x-request-id": "r1", "set-cookie": "user=a"}
    guard = guarded(JSONResponse(completion(RIGHT), headers=headers))
    given = {"traceparent": "00-a-b-01", "connection": "x-hop", "x-hop": "1", "cookie": "a=b"}
    for _ in range(2):
        reply = guard.post(headers=given)
    seen = guard.requests[1][0].headers
    assert seen["traceparent"] == "00-a-b-01" and not {"x-hop", "cookie"} & set(seen)
    assert reply.headers["x-request-id"] == "r1" and "set-cookie" not in reply.headers


@pytest.mark.parametrize(
    ("base", "asked", "sent"),
    [
        ("", "/v1/models/org/name:1?a=b", "/v1/models/org/name:1?a=b"),
        ("/api/v2/", "/v1/models", "/api/v2/models"),
        ("/openai/v1?api-version=1", "/v1/models?a=b", "/openai/v1/models?a=b&api-version=1"),
        ("/gateway/openai", "/openai/v1/models", "/gateway/openai/v1/models"),
        (
            "/openai/deployments/ours",
            "/openai/deployments/x/models",
            "/openai/deployments/ours/models",
        ),
    ],
)
def test_urls(guarded, base, asked, sent):
    guard = guarded({"id": "m"}, base=base)
    assert guard.http.get(asked).json() == {"id": "m"}
    assert str(guard.requests[0][0].url).endswith(sent)


def test_nothing_goes_around_the_guard(guarded):
    guard = guarded(RedirectResponse("/elsewhere"), policy="withhold")
    assert guard.http.post("/v1/completions", json={}).status_code == 404
    assert guard.http.get("/v1/models/%2e%2e/responses/r1").status_code == 404
    assert guard.http.get("/v1/responses/r1").status_code == 403
    assert guard.post("responses", background=True).status_code == 400
    assert guard.http.post("/v1/messages", content=b"[").status_code == 400
    assert guard.requests == [] and guard.post().status_code == 502
    assert guarded({"id": "r1"}).http.get("/v1/responses/r1").json() == {"id": "r1"}


def test_the_upstreams_errors_pass(guarded):
    error = {"error": {"message": "slow down"}}
    guard = guarded(JSONResponse(error, 429, {"retry-after": "3"}), streamed([error]))
    reply = guard.post()
    assert (reply.status_code, reply.json(), reply.headers["retry-after"]) == (429, error, "3")
    assert list(guard.events()) == [error]


@pytest.mark.parametrize("reply", [PlainTextResponse(WRONG), {"choices": [{"text": WRONG}]}])
def test_a_reply_in_an_unknown_shape_passes_only_if_told_to(guarded, reply):
    refused = guarded(reply, policy="withhold").post()
    assert refused.status_code == 502 and "4821" not in refused.text
    assert WRONG in guarded(reply, policy="withhold", pass_unchecked=True).post().text


@pytest.mark.parametrize("endpoint", REQUESTS)
def test_an_unknown_event_is_dropped_unless_the_policy_is_annotate(guarded, endpoint):
    first, *rest = events_of(endpoint, Turn(RIGHT))
    for policy in ("annotate", "redact"):
        reply = streamed([first, {"type": "new_kind", "draft": WRONG}, *rest])
        events = list(guarded(reply, policy=policy).events(endpoint))
        assert text_of(events) == RIGHT and ("4821" in json.dumps(events)) == (policy == "annotate")


@pytest.mark.parametrize("endpoint", REQUESTS)
@pytest.mark.parametrize("policy", ["annotate", "withhold"])
def test_a_stream_that_breaks_off_shows_it(guarded, endpoint, policy):
    events = list(
        guarded(streamed(events_of(endpoint, Turn(WRONG))[:8]), policy=policy).events(endpoint)
    )
    assert "broke off" in events[-1]["error"]["message"] and "[DONE]" not in events
    assert bool(text_of(events)) == (policy == "annotate")


def test_keep_alives_pass_while_the_text_is_held(guarded, monkeypatch):
    monkeypatch.setattr(exchange, "KEEP_ALIVE_SECONDS", 0.01)
    heard = threading.Event()
    events = mock_llm.chat(Turn(RIGHT))[1]
    guard = guarded(
        streamed([*events[:3], b": busy\n\n", until(heard), *events[3:]]), policy="withhold"
    )
    with guard.http.stream(
        "POST", "/v1/chat/completions", json=REQUESTS["chat/completions"]
    ) as reply:
        lines = reply.iter_lines()
        assert any(line.startswith(":") for line in lines)
        heard.set()
        assert "data: [DONE]" in lines


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_other_framings_and_content_as_a_list(guarded, line_end):
    parts = [chunk(content=[{"type": "text", "text": t}]) for t in Turn(WRONG + "\u2028").tokens]
    guard = guarded(streamed([*parts, chunk("stop"), "[DONE]"], line_end), policy="redact")
    *events, done = guard.events()
    text = "".join(map(str, (e["choices"][0]["delta"].get("content", "") for e in events)))
    assert (done, guard.detector.checker.records[-1].answer) == ("[DONE]", WRONG + "\u2028")
    assert "4821" not in text and "[…]" in text


@pytest.mark.parametrize(("policy", "shown"), [("withhold", NOTICE), ("redact", REDACTED)])
def test_no_field_of_the_servers_own_gives_the_text_away(guarded, policy, shown):
    def with_extras(reply, text):
        extras = {
            "token_ids": [4821] * ("4821" in text),
            "logprobs": {"content": [{"token": text}]},
        }
        return reply | {"__verbose": text, "choices": [c | extras for c in reply["choices"]]}

    *tokens, last = Turn(WRONG).tokens
    events = [with_extras(chunk(content=token), token) for token in tokens]
    events += [
        with_extras(e, WRONG) for e in (chunk("stop", content=last), mock_llm.chat(Turn())[1][-2])
    ]
    guard = guarded(with_extras(completion(WRONG), WRONG), streamed(events), policy=policy)
    whole, events = guard.post(), list(guard.events())
    assert "4821" not in whole.text + json.dumps(events)
    assert text_of(events) == shown and events[-1]["usage"] == mock_llm.USAGE


def test_speech_is_judged_by_its_transcript_and_withheld_whole(guarded):
    def spoken(text):
        audio = [{"transcript": token, "data": "c291bmQ="} for token in Turn(text).tokens]
        return streamed([*(chunk(audio=each) for each in audio), chunk("stop")])

    whole = completion(None, audio={"transcript": WRONG, "data": "c291bmQ="})
    guard = guarded(whole, spoken(WRONG), spoken(RIGHT), policy="redact")
    for reply in (guard.post().text, json.dumps(list(guard.events()))):
        assert NOTICE in reply and "4821" not in reply and "c291bmQ=" not in reply
    assert "c291bmQ=" in json.dumps(list(guard.events()))


def test_json_mode_gets_a_notice_in_json(guarded):
    guard = guarded("[4821]", policy="withhold")
    reply = guard.post(response_format={"type": "json_object"}).json()
    assert json.loads(reply["choices"][0]["message"]["content"]) == {"error": NOTICE}


@pytest.mark.parametrize("kept", ["output_text.done", "output_item.done", "completed"])
def test_a_response_whose_text_comes_without_deltas_is_checked(guarded, kept):
    events = mock_llm.responses(Turn(WRONG))[1]
    events = [e for e in events if e["type"].endswith(("created", kept, "completed"))]
    events = list(guarded(streamed(events), policy="redact").events("responses"))
    assert "4821" not in json.dumps(events) and len(report_in(events)["claims"]) == 3
    assert events[-1]["response"]["output"][0]["content"][0]["text"] == REDACTED


def test_a_sentence_that_citations_cut_into_blocks_leaves_no_empty_block(guarded):
    texts = ["The pool opens at 6 am. A ticket costs ", "4821 euros", ". The sauna is closed."]
    whole, (start, *_, finish, stop) = mock_llm.messages(Turn("x"))
    blocks = [
        event | {"index": n}
        for n, text in enumerate(texts)
        for event in mock_llm.messages(Turn(text))[1][2:-2]
    ]
    whole |= {"content": [{"type": "text", "text": text} for text in texts]}
    guard = guarded(whole, streamed([start, *blocks, finish, stop]), policy="redact")
    kept = [block["text"] for block in guard.post("messages").json()["content"]]
    assert kept == ["The pool opens at 6 am. […]", " The sauna is closed."]
    events = list(guard.events("messages"))
    assert text_of(events) == REDACTED
    assert [e["index"] for e in events if e["type"] == "content_block_stop"] == [0, 1]
