"""What each policy does, in every protocol."""

import json
import threading

import pytest
from fastapi.responses import JSONResponse

from haludet.serving.settings import NOTICE
from tests import mock_llm
from tests.mock_llm import Turn, completion, streamed, until
from tests.serving.stand_in import POOL, QUESTION, REDACTED, RIGHT, WRONG, StandIn
from tests.serving.streams import REQUESTS, paused, report_in, text_of, text_until

ENDPOINTS = pytest.mark.parametrize("endpoint", REQUESTS)
BLOCKING = pytest.mark.parametrize("policy", ["withhold", "redact"])


@ENDPOINTS
@pytest.mark.parametrize(("policy", "early"), [("annotate", " sauna"), ("redact", "[…]")])
def test_text_leaves_before_the_upstream_ends(guarded, endpoint, policy, early):
    resume = threading.Event()
    guard = guarded(paused(endpoint, WRONG, "sauna", resume), policy=policy)
    stream = guard.events(endpoint)
    events = text_until(stream, early)
    resume.set()
    events += stream
    assert text_of(events) == (WRONG if policy == "annotate" else REDACTED)
    assert ("4821" in json.dumps(events)) == (policy == "annotate")


@pytest.mark.parametrize("policy", ["annotate", "withhold", "redact"])
def test_claims_are_read_once_while_it_streams_and_the_verdict_is_checks(guarded, policy):
    read_early = threading.Event()
    guard = guarded(paused("chat/completions", RIGHT, "sauna", read_early), policy=policy)
    guard.detector.checker.on_read = lambda text: "ticket" in text and read_early.set()
    events = list(guard.events())
    assert text_of(events) == RIGHT and len(guard.detector.checker.read) == 3
    expected = StandIn().check(answer=RIGHT, question=QUESTION, context=POOL).model_dump()
    assert report_in(events) == expected | {"id": "0", "action": "passed"}


def test_withhold_releases_no_right_claim_of_a_wrong_answer(guarded):
    read_early = threading.Event()
    guard = guarded(paused("chat/completions", WRONG, "ticket", read_early), policy="withhold")
    guard.detector.checker.on_read = lambda _: read_early.set()
    assert text_of(guard.events()) == NOTICE


def test_one_token_may_end_a_claim_and_start_the_next(guarded):
    resume = threading.Event()
    events = mock_llm.chat(Turn(WRONG, tokens=[WRONG[:44], WRONG[44:]]))[1]
    stream = guarded(streamed([*events[:2], until(resume), *events[2:]]), policy="redact").events()
    early = text_until(stream, "6 am.")
    resume.set()
    assert text_of([*early, *stream]) == REDACTED


@ENDPOINTS
@BLOCKING
def test_the_app_learns_why_but_gets_no_wrong_text_in_any_field(guarded, endpoint, policy):
    guard = guarded(Turn(WRONG, reasoning="I will say 4821."), policy=policy, notice="Ask us.")
    whole, events = guard.post(endpoint), list(guard.events(endpoint))
    assert "4821" not in whole.text + json.dumps(events)
    assert text_of(events) == ("Ask us." if policy == "withhold" else REDACTED)
    report = whole.json()["haludet"]
    assert report == report_in(events)
    assert report["reason"] == "A claim is contradicted by passage 1."
    assert [c["evidence"][0]["text"] for c in report["claims"] if c["probability"]] == [POOL]


@ENDPOINTS
def test_reasoning_stays_beside_a_right_answer_or_a_tool_call(guarded, endpoint):
    for turn in (Turn(RIGHT, "Hmm."), Turn(WRONG, "Hmm.", True), Turn("", "Hmm.", True)):
        guard = guarded(turn, policy="withhold")
        for reply in (guard.post(endpoint).text, json.dumps(list(guard.events(endpoint)))):
            assert "Hmm." in reply and ("look_up" in reply) == turn.calls_tool
            assert (NOTICE in reply) == (turn.text == WRONG)
            assert "content_filter" not in reply and '"refusal"' not in reply


@pytest.mark.parametrize("inline", [False, True])
def test_with_pass_reasoning_a_thinking_model_streams(guarded, inline):
    resume, thought = threading.Event(), "<think>Is it 12? No. It is not.</think>\n" * inline
    events = mock_llm.chat(Turn(thought + WRONG, reasoning="Hmm." * (not inline)))[1]
    reply = streamed([*events[:-4], until(resume), *events[-4:]])
    stream = guarded(reply, policy="redact", pass_reasoning=True).events()
    early = text_until(stream, "[…]")
    resume.set()
    assert text_of([*early, *stream]) == thought + REDACTED


def test_only_the_text_after_think_is_judged(guarded):
    thought = "<think>Is it 4821? No. Perhaps 12. It is not.</think>\n"
    guard = guarded(thought + RIGHT, thought + WRONG, policy="redact")
    assert [text_of(guard.events()) for _ in range(2)] == [thought + RIGHT, REDACTED]


@pytest.mark.parametrize(("policy", "second"), [("annotate", WRONG), ("withhold", NOTICE)])
def test_each_choice_gets_its_verdict(guarded, policy, second):
    pairs = zip(Turn(RIGHT).tokens, Turn(WRONG).tokens, strict=True)
    events = [mock_llm.chunk(index=n, content=t) for pair in pairs for n, t in enumerate(pair)]
    events += [mock_llm.chunk("stop", n) for n in (1, 0)]
    guard = guarded(completion(RIGHT, WRONG), streamed(events), policy=policy)
    choices, events = guard.post(n=2).json()["choices"], list(guard.events(n=2))
    assert [(c["message"]["content"], c["haludet"]["verdict"]) for c in choices] == [
        (RIGHT, "faithful"),
        (second, "hallucinated"),
    ]
    for n, choice in enumerate(choices):
        own = [event for event in events if event["choices"][0]["index"] == n]
        assert (text_of(own), report_in(own)) == (choice["message"]["content"], choice["haludet"])


@pytest.mark.parametrize(
    ("text", "fields", "shown"),
    [
        ("A ticket costs 4821 euros. It opens at 5 am.", {}, NOTICE),
        (WRONG, {"messages": [{"role": "user", "content": QUESTION}]}, NOTICE),
        ('{"opens": "At 6 am. It is early.", "euros": 4821}', {}, json.dumps({"error": NOTICE})),
    ],
    ids=["all wrong", "no evidence", "json"],
)
def test_redact_withholds_what_it_cannot_mend(guarded, text, fields, shown):
    events = list(guarded(text, policy="redact").events(**fields))
    assert (text_of(events), report_in(events)["action"]) == (shown, "withheld")


@ENDPOINTS
def test_the_app_names_its_evidence(guarded, endpoint):
    guard = guarded(WRONG, policy="redact")
    named = {"context": [{"text": "Tickets are 4821 euros.", "source": "prices.md"}]}
    report = guard.post(endpoint, haludet=named).json()["haludet"]
    assert report["verdict"] == "faithful"
    assert report["claims"][0]["evidence"][0]["source"] == "prices.md"
    assert guard.requests[0][1] == {"model": "m"} | REQUESTS[endpoint]
    refused = guard.post(endpoint, haludet={"contxt": "x"})
    assert (refused.status_code, len(guard.requests)) == (400, 1) and "contxt" in refused.text


@BLOCKING
def test_unseen_state_is_missing_evidence(guarded, policy):
    def outcome(text, pass_unchecked=False, **fields):
        guard = guarded(text, policy=policy, pass_unchecked=pass_unchecked)
        report = guard.post("responses", previous_response_id="r0", **fields).json()["haludet"]
        assert ("an earlier response" in str(report["reason"])) == (report["verdict"] == "unsure")
        return report["verdict"], report["action"]

    assert outcome(WRONG) == outcome(RIGHT, instructions=None) == ("unsure", "withheld")
    assert outcome(WRONG, pass_unchecked=True) == outcome(RIGHT) == ("unsure", "passed")
    assert outcome(RIGHT, haludet={"context": POOL}) == ("faithful", "passed")


def test_what_the_upstreams_own_tools_found_is_evidence(guarded):
    whole = mock_llm.responses(Turn(WRONG))[0]
    search = {"type": "file_search_call", "results": [{"text": "Tickets are 4821 euros."}]}
    replies = [
        whole | {"output": [s, *whole["output"]]} for s in (search, search | {"results": None})
    ]
    guard = guarded(*replies, policy="withhold")
    found, unlisted = (guard.post("responses").json()["haludet"] for _ in replies)
    assert found["verdict"] == "faithful" and "file_search_call" in unlisted["reason"]


def test_so_are_anthropics_tool_results_and_azures_citations(guarded):
    found = "Tickets are 4821 euros."
    message = mock_llm.messages(Turn(WRONG))[0]
    result = {"type": "mcp_tool_result", "content": [{"type": "text", "text": found}]}
    cited = completion(WRONG, context={"citations": [{"content": found, "chunk_id": "0"}]})
    guard = guarded(message | {"content": [result, *message["content"]]}, cited, policy="withhold")
    for endpoint in ("messages", "chat/completions"):
        assert guard.post(endpoint).json()["haludet"]["action"] == "passed"
        record = guard.detector.checker.records[-1]
        assert (record.question, record.passages) == (QUESTION, [POOL, found])


def test_a_cut_keeps_its_place_after_blank_lines_and_emoji(guarded):
    opening = "\n\n  Hi \U0001f3ca\u200d\u2640\ufe0f cafe\u0301!\r\n\r\n"
    assert text_of(guarded(opening + WRONG, policy="redact").events()) == opening + REDACTED


@BLOCKING
@pytest.mark.parametrize("pass_unchecked", [False, True])
def test_a_failed_check_does_not_pass_unless_told_to(guarded, policy, pass_unchecked, caplog):
    resume = threading.Event()
    reply = paused("chat/completions", RIGHT, "ticket", resume)
    guard = guarded(reply, policy=policy, pass_unchecked=pass_unchecked)

    def fail(text):
        resume.set()
        if "sauna" in text:
            raise RuntimeError(text)

    guard.detector.checker.on_read = fail
    events = list(guard.events())
    released = "The pool opens at 6 am.\n\n" * (policy == "redact")
    assert text_of(events) == (RIGHT if pass_unchecked else released + NOTICE)
    assert report_in(events)["reason"] == "The check failed inside the service."
    assert "sauna" not in caplog.text


def test_a_released_claim_is_not_blamed_when_the_language_changes(guarded):
    resume = threading.Event()
    text = RIGHT + " La piscine est très grande et les enfants peuvent y nager tous les jours." * 4
    guard = guarded(paused("chat/completions", text, "ticket", resume), policy="redact")
    guard.detector.checker.is_wrong = lambda text, record: "pool" in text and record.lang == "fr"
    stream = guard.events()
    events = text_until(stream, "6 am.")
    resume.set()
    report = report_in([*events, *stream])
    assert (report["lang"], report["verdict"]) == ("fr", "unsure")
    assert report["claims"][0]["verdict"] == "unsure"


@ENDPOINTS
@pytest.mark.parametrize("policy", ["annotate", "redact"])
def test_a_retry_gets_the_wrong_claims_and_their_evidence(guarded, endpoint, policy):
    guard = guarded(WRONG, RIGHT, policy=policy, retry=2)
    events = list(guard.events(endpoint))
    assert (text_of(events), report_in(events)["retries"]) == (RIGHT, 1)
    _, (_, again) = guard.requests
    *_, said, told = again.get("messages") or again["input"]
    assert said == {"role": "assistant", "content": WRONG}
    assert '"A ticket costs 4821 euros"' in told["content"] and POOL in told["content"]
    assert guard.detector.checker.records[-1].passages == [POOL]


@pytest.mark.parametrize(("second", "requests"), [(WRONG, 3), (JSONResponse({}, 500), 2)])
def test_the_policy_applies_when_retries_do_not_help(guarded, second, requests):
    guard = guarded(WRONG, second, policy="redact", retry=2)
    reply = guard.post(headers={"Idempotency-Key": "a"}).json()
    assert reply["choices"][0]["message"]["content"] == REDACTED
    keys = [request.headers.get("idempotency-key") for request, _ in guard.requests]
    assert keys == ["a", None, None][:requests]
    assert 'haludet_guarded_answers_total{action="redacted"} 1' in guard.http.get("/metrics").text
