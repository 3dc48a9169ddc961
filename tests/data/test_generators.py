"""Models that think first, and servers that refuse a parameter, run out of quota or keep failing."""

import pytest
import torch
from fastapi.responses import JSONResponse

from haludet import HaludetError
from haludet.generation import local
from haludet.generation.backends import open_generator
from haludet.generation.endpoint import Endpoint
from haludet.generation.prompts import answer_request
from haludet.generation.requests import Reply, Request
from haludet.records.record import Record
from tests.mock_llm import completion, mock_llm

QUESTIONS = [answer_request(Record(question=f"Question {n}?", answer="")) for n in range(40)]


def refusal(status, message, **more):
    return JSONResponse({"error": {"message": message, **more}}, status)


@pytest.fixture
def ask(serving):
    """The replies to the first few questions. `ask.sent` has the server's requests."""

    def replies(reply, count=3, path="/v1", **options):
        app = mock_llm(lambda body, _: reply(body))
        replies.sent = app.state.requests
        with serving(app) as (url, _):
            endpoint = Endpoint("m", url + path, concurrency=1, retries=0, **options)
            return [reply for _, reply in endpoint.generate(QUESTIONS[:count])]

    return replies


@pytest.mark.parametrize(
    ("begun", "whole"),
    [
        ("<think>\nHmm", completion("<think>\nHmm</think>\n\nOslo")),
        ("Let me see.\nIt", completion("Let me see.\nIt is.</think>Oslo")),
        (None, completion("Oslo", reasoning_content="Hmm")),
        ("", completion("Oslo")),
    ],
)
def test_a_model_that_thinks_gets_room_and_only_its_answer_is_kept(ask, begun, whole):
    def reply(body):
        return whole if body["max_tokens"] > 1000 else completion(begun, finish="length")

    assert ask(reply) == [Reply("Oslo")] * 3 and len(ask.sent) == 4


def test_a_model_that_only_rambles_is_given_room_once(ask):
    assert (
        ask(lambda _: completion("Well, it", finish="length")) == [Reply("Well, it", "cut off")] * 3
    )
    assert [body["max_tokens"] > 1000 for _, body in ask.sent] == [False, True, False, False]


@pytest.mark.parametrize(
    ("text", "finish", "ending"),
    [("<think>\nHmm", "stop", "cut off"), ("Os", "abort", "failed"), ("Os", "error", "failed")],
)
def test_an_unfinished_reply_is_no_answer(ask, text, finish, ending):
    assert ask(lambda _: completion(text, finish=finish), 1)[0].ending == ending


def test_a_refused_parameter_is_left_out_from_then_on(ask):
    def reply(body):
        if "max_tokens" in body:
            return refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if "temperature" in body:
            return refusal(400, "'temperature' does not support 0 with this model.")
        return str(body["max_completion_tokens"])

    assert ask(reply) == [Reply("24")] * 3 and len(ask.sent) == 5


@pytest.mark.parametrize(
    ("status", "code", "requests"),
    [(429, "insufficient_quota", 1), (402, None, 1), (400, None, 16)],
)
def test_a_hopeless_run_stops_early_with_the_servers_reason(
    ask, monkeypatch, status, code, requests
):
    monkeypatch.setenv("HALUDET_API_KEY", "secret-key")

    def reply(_):
        return refusal(status, "No credit for secret-key", code=code)

    with pytest.raises(HaludetError, match=rf"answered {status} \(No credit for …\)"):
        ask(reply, 40)
    assert len(ask.sent) == requests
    with pytest.raises(HaludetError, match=rf"answered {status}[.:]"):
        ask(reply, 40, quotes_errors=False)


def test_a_run_that_makes_nothing_fails(command, jsonl, serving, tmp_path):
    rows, out = jsonl([{"question": "Where?", "gold": "Oslo"}]), tmp_path / "out.jsonl"
    with serving(mock_llm(lambda *_: refusal(400, "Not today"))) as (url, _):
        code, *_ = command(
            "data", "generate", rows, "--model", "m", "--endpoint", url, "--out", out
        )
    assert code == 2 and not out.exists()
    assert "Not today" in (tmp_path / "out.set-aside.jsonl").read_text()


def test_an_azure_url_keeps_its_query(ask, monkeypatch):
    monkeypatch.setenv("HALUDET_API_KEY", "key")
    path = "/openai/deployments/d/chat/completions?api-version=2025-01-01"
    assert ask(lambda _: "Oslo", 1, path) == [Reply("Oslo")]
    ((request, _),) = ask.sent
    assert str(request.url).endswith(path) and request.headers["api-key"] == "key"


@pytest.mark.parametrize(
    ("prompt", "says", "reply"),
    [
        ("Q:", "<think>\nA long thought.\n</think>\nOslo\n", Reply("Oslo")),
        ("Q: <think>\n", "A long\nthought.</think>Oslo\n", Reply("Oslo")),
        ("Q:", "<think>Hmm</think>Oslo, and on and on", Reply("Oslo, and", "cut off")),
        ("Q:", "<think>\nHmm</s>", Reply("", "cut off")),
    ],
)
def test_a_local_model_may_think_first(model, monkeypatch, prompt, says, reply):
    writer = open_generator(model("llama"))
    script = iter(writer.frozen.tokenizer(says, add_special_tokens=False)["input_ids"])

    class Scripted(local.Continuations):
        def _forward(self, *inputs):
            return torch.eye(259)[[next(script)]], super()._forward(*inputs)[1]

    monkeypatch.setattr(local, "Continuations", Scripted)
    request = Request((), plain=prompt, max_tokens=10, one_line=True)
    assert list(writer.generate([request])) == [(0, reply)]
