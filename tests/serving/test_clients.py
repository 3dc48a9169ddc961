"""The guard as the real client libraries see it."""

import asyncio

import anthropic
import openai
import pytest
from pydantic import BaseModel

from haludet.serving.settings import NOTICE
from tests.mock_llm import CHUNK, Turn, chat, streamed
from tests.serving.stand_in import POOL, QUESTION, REDACTED, RIGHT, WRONG
from tests.serving.streams import REQUESTS

POLICIES = pytest.mark.parametrize(
    ("policy", "shown", "action"),
    [
        ("annotate", WRONG, "passed"),
        ("withhold", NOTICE, "withheld"),
        ("redact", REDACTED, "redacted"),
    ],
    ids=["annotate", "withhold", "redact"],
)


def openai_client(guard):
    return openai.OpenAI(base_url=f"{guard.url}/v1", api_key="client-key", max_retries=0)


def told(report):
    return report["verdict"], report["action"]


@POLICIES
def test_chat_completions(guarded, policy, shown, action):
    client = openai_client(guarded(WRONG, policy=policy)).chat.completions
    ask = REQUESTS["chat/completions"] | {"model": "m"}
    whole = client.create(**ask)
    with client.stream(**ask, stream_options={"include_usage": True}) as stream:
        *_, finishing, last = [event.chunk for event in stream if event.type == "chunk"]
        try:
            final = stream.get_final_completion()
        except openai.ContentFilterFinishReasonError as filtered:
            final = filtered.completion
    assert whole.choices[0].message.content == final.choices[0].message.content == shown
    assert whole.haludet == whole.choices[0].haludet == final.choices[0].message.haludet
    assert told(finishing.haludet) == ("hallucinated", action)
    finish = "content_filter" if policy == "withhold" else "stop"
    assert finishing.choices[0].finish_reason == whole.choices[0].finish_reason == finish
    assert (last.choices, final.usage.total_tokens) == ([], 7)


@POLICIES
def test_responses(guarded, policy, shown, action):
    client = openai_client(guarded(WRONG, policy=policy)).responses
    ask = REQUESTS["responses"] | {"model": "m"}
    whole = client.create(**ask)
    with client.stream(**ask) as stream:
        events, final = list(stream), stream.get_final_response()
    deltas = "".join(e.delta for e in events if e.type == "response.output_text.delta")
    assert whole.output_text == final.output_text == deltas == shown
    assert [e.text for e in events if e.type == "response.output_text.done"] == [shown]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert told(whole.haludet) == told(final.haludet) == ("hallucinated", action)


@POLICIES
def test_messages(guarded, policy, shown, action):
    guard = guarded(Turn(WRONG, reasoning="Let me see."), policy=policy)
    client = anthropic.Anthropic(base_url=guard.url, api_key="client-key", max_retries=0).messages
    ask = REQUESTS["messages"] | {"model": "m"}
    whole = client.create(**ask)
    with client.stream(**ask) as stream:
        (finishing,) = [event for event in stream if event.type == "message_delta"]
        final = stream.get_final_message()
    for message in (whole, final):
        assert message.content[-1].text == shown
        assert len(message.content) == (2 if policy == "annotate" else 1)
        assert message.stop_reason == ("refusal" if policy == "withhold" else "end_turn")
    assert told(whole.haludet) == told(finishing.haludet) == ("hallucinated", action)


def test_a_streamed_message_goes_back_upstream_without_its_verdict(guarded):
    guard = guarded(RIGHT)
    client, ask = openai_client(guard).chat.completions, REQUESTS["chat/completions"]["messages"]
    with client.stream(model="m", messages=ask) as stream:
        message = stream.get_final_completion().choices[0].message
    client.create(model="m", messages=[*ask, message, ask[-1]])
    assert message.haludet and "haludet" not in guard.requests[1][1]["messages"][2]


def test_a_withheld_structured_output_raises_the_clients_own_error(guarded):
    class Ticket(BaseModel):
        euros: int

    client = openai_client(guarded('{"euros": 4821}', policy="redact")).chat.completions
    with pytest.raises(openai.ContentFilterFinishReasonError):
        client.parse(model="m", **REQUESTS["chat/completions"], response_format=Ticket)


@pytest.mark.parametrize("base", ["", "/openai"])
def test_azure(guarded, base):
    opening = CHUNK | {"id": "", "object": "", "choices": [], "prompt_filter_results": []}
    stream = streamed([opening, *chat(Turn(WRONG))[1]])
    guard = guarded(stream, WRONG, base=base, policy="redact", key="ours", upstream_key="theirs")
    client = openai.AzureOpenAI(azure_endpoint=guard.url, api_key="ours", api_version="2025-04-01")
    chunks = list(
        client.chat.completions.create(model="d1", **REQUESTS["chat/completions"], stream=True)
    )
    assert "".join(c.choices[0].delta.content or "" for c in chunks if c.choices) == REDACTED
    assert [c.id for c in chunks] == ["", *["c1"] * (len(chunks) - 1)]
    assert client.responses.create(model="d1", **REQUESTS["responses"]).output_text == REDACTED
    assert [(r.url.path, r.url.query, r.headers["api-key"]) for r, _ in guard.requests] == [
        ("/openai/deployments/d1/chat/completions", "api-version=2025-04-01", "theirs"),
        ("/openai/responses", "api-version=2025-04-01", "theirs"),
    ]
    assert not any("ours" in str(request.headers) for request, _ in guard.requests)


@pytest.mark.parametrize("streams", [False, True])
def test_an_agents_tool_result_is_its_evidence(guarded, streams):
    import agents

    guard = guarded(Turn(calls_tool=True), WRONG, policy="redact")

    @agents.function_tool
    def look_up() -> str:
        return POOL

    async def run():
        async with openai.AsyncOpenAI(base_url=f"{guard.url}/v1", api_key="k") as client:
            model = agents.OpenAIResponsesModel("m", client)
            agent = agents.Agent(name="desk", tools=[look_up], model=model)
            if not streams:
                return await agents.Runner.run(agent, QUESTION)
            result = agents.Runner.run_streamed(agent, QUESTION)
            async for _ in result.stream_events():
                pass
            return result

    result = asyncio.run(run())
    assert result.final_output == REDACTED
    assert guard.http.get(f"/v1/verdicts/{result.last_response_id}").json()["action"] == "redacted"


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_langchain(guarded, protocol):
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI

    guard = guarded(WRONG, policy="redact")
    if protocol == "messages":
        model = ChatAnthropic(model="m", base_url=guard.url, api_key="k")
    else:
        responses = protocol == "responses"
        model = ChatOpenAI(
            model="m", base_url=f"{guard.url}/v1", api_key="k", use_responses_api=responses
        )
    model = model.bind(extra_body={"haludet": {"context": [POOL], "id": "turn-7"}})
    assert model.invoke(QUESTION).text == REDACTED
    assert "".join(part.text for part in model.stream(QUESTION)) == REDACTED
    assert guard.http.get("/v1/verdicts/turn-7").json() == {
        "verdict": "hallucinated",
        "probability": 1.0,
        "action": "redacted",
        "reason": "A claim is contradicted by passage 1.",
    }


def test_in_front_of_a_real_server(guarded, detector, real_llm):
    client = openai_client(guarded(upstream=real_llm[0], detector=detector)).chat.completions
    ask = {"model": real_llm[1], "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 6}
    whole, chunks = client.create(**ask), list(client.create(**ask, stream=True))
    text = "".join(c.choices[0].delta.content or "" for c in chunks if c.choices)
    assert text == whole.choices[0].message.content
    assert chunks[-1].haludet["probability"] == pytest.approx(whole.haludet["probability"])
