"""Has other projects' own packages write the files in `exports/`. It is not part of the suite.

In an environment of its own, with ragas, deepeval, langfuse, llama-index-core, anthropic,
opentelemetry-util-genai and openinference-instrumentation: `python write_exports.py exports`.
"""

import json
import os
import sys
from pathlib import Path

# Before the imports, which would otherwise report home.
os.environ.update(
    RAGAS_DO_NOT_TRACK="true",
    DEEPEVAL_TELEMETRY_OPT_OUT="1",
    LANGSMITH_TRACING="false",
    HF_HUB_OFFLINE="1",
    OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="SPAN_ONLY",
)

QUESTION, ANSWER = "How much is a ticket?", "It costs 7 euros."
POOL = ["The pool opens at 6 am on weekdays.", "An adult ticket costs 7 euros."]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def ragas(folder):
    from ragas import EvaluationDataset, MultiTurnSample, SingleTurnSample
    from ragas.messages import AIMessage, HumanMessage, ToolCall, ToolMessage

    single = SingleTurnSample(user_input=QUESTION, response=ANSWER, retrieved_contexts=POOL)
    turns = [
        HumanMessage(content=QUESTION),
        AIMessage(content="", tool_calls=[ToolCall(name="search", args={})]),
        *(ToolMessage(content=passage) for passage in POOL),
        AIMessage(content=ANSWER),
    ]
    for name, sample in {"ragas": single, "ragas-turns": MultiTurnSample(user_input=turns)}.items():
        EvaluationDataset([sample]).to_jsonl(folder / f"{name}.jsonl")
        EvaluationDataset([sample]).to_csv(folder / f"{name}.csv")


def deepeval(folder):
    from deepeval.dataset import ConversationalGolden, EvaluationDataset, Golden
    from deepeval.test_case import Turn
    from deepeval.test_case.llm_test_case import RetrievedContextData

    found = [RetrievedContextData(context=POOL[0], source="pool.md"), POOL[1]]
    single = Golden(input=QUESTION, actual_output=ANSWER, retrieval_context=found)
    turns = [
        Turn(role="user", content=QUESTION),
        Turn(role="assistant", content=ANSWER, retrieval_context=found),
    ]
    chat = ConversationalGolden(scenario="A guest asks about prices.", turns=turns)
    for name, golden in {"deepeval": single, "deepeval-turns": chat}.items():
        for kind in ("json", "jsonl", "csv"):
            EvaluationDataset(goldens=[golden]).save_as(kind, str(folder), name)


def llama_index(folder):
    from llama_index.core.llms import ChatMessage
    from llama_index.core.prompts.chat_prompts import CHAT_TEXT_QA_PROMPT
    from llama_index.core.schema import MediaResource, Node, NodeWithScore, TextNode

    nodes = [
        TextNode(id_="a", text=POOL[0], metadata={"file_name": "pool.md"}),
        Node(id_="b", text_resource=MediaResource(text=POOL[1])),
    ]
    found = [NodeWithScore(node=node, score=0.8).model_dump(mode="json") for node in nodes]
    write_lines(
        folder / "llamaindex.jsonl",
        [{"query": QUESTION, "response": ANSWER, "source_nodes": found}],
    )
    chat = CHAT_TEXT_QA_PROMPT.format_messages(context_str="\n\n".join(POOL), query_str=QUESTION)
    chat.append(ChatMessage(role="assistant", content=ANSWER))
    messages = [message.model_dump(mode="json") for message in chat]
    write_lines(folder / "llamaindex-chat.jsonl", [{"messages": messages}])


def anthropic(folder):
    from anthropic.types import Message, TextBlock, ThinkingBlock, Usage

    blocks = [TextBlock(type="text", text=text) for text in (ANSWER[:9], ANSWER[9:])]
    reply = Message(
        id="msg_1",
        type="message",
        role="assistant",
        model="m",
        content=[ThinkingBlock(type="thinking", thinking="Let me see.", signature=""), *blocks],
        usage=Usage(input_tokens=1, output_tokens=1),
    )
    plain = {"type": "text", "media_type": "text/plain", "data": POOL[0]}
    document = {"type": "document", "title": "pool.md", "source": plain}
    result = {
        "type": "tool_result",
        "tool_use_id": "1",
        "content": [{"type": "text", "text": POOL[1]}],
    }
    messages = [
        {"role": "user", "content": [document, {"type": "text", "text": QUESTION}]},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "1", "name": "s", "input": {}}],
        },
        {"role": "user", "content": [result]},
    ]
    row = {"request": {"model": "m", "messages": messages}, "response": reply.to_dict(mode="json")}
    write_lines(folder / "anthropic.jsonl", [row])


def langfuse(folder):
    from langfuse.api import ObservationV2

    def observation(kind, given, returned):
        return ObservationV2(
            id=kind.lower(),
            trace_id="t1",
            project_id="p",
            start_time="2025-01-01T00:00:00Z",
            type=kind,
            input=json.dumps(given),
            output=json.dumps(returned) if not isinstance(returned, str) else returned,
        ).model_dump(mode="json", by_alias=True)

    prompt = [
        {"role": "system", "content": "\n\n".join(POOL)},
        {"role": "user", "content": QUESTION},
    ]
    rows = [
        observation("SPAN", {"args": [QUESTION], "kwargs": {}}, ANSWER),
        observation("RETRIEVER", QUESTION, [{"page_content": p, "metadata": {}} for p in POOL]),
        observation("GENERATION", prompt, {"role": "assistant", "content": ANSWER}),
    ]
    (folder / "langfuse.json").write_text(json.dumps({"data": rows, "meta": {"cursor": None}}))


def recorded(folder, name, work):
    """As the console exporter writes the spans, and as OTLP's JSON."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(resource=Resource({})), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    work(provider)
    spans = exporter.get_finished_spans()
    (folder / f"{name}.json").write_text("".join(span.to_json() + "\n" for span in spans))
    write_lines(folder / f"{name}-otlp.jsonl", [MessageToDict(encode_spans(spans))])


def genai(provider):
    from opentelemetry.util.genai import types
    from opentelemetry.util.genai.handler import TelemetryHandler

    with TelemetryHandler(tracer_provider=provider).inference("openai") as call:
        call.system_instruction = [types.TextPart("Answer briefly.")]
        call.input_messages = [
            types.InputMessage("user", [types.TextPart(QUESTION)]),
            types.InputMessage("assistant", [types.ToolCallRequestPart({}, "search", "1")]),
            types.InputMessage("tool", [types.ToolCallResponsePart(p, "1") for p in POOL]),
        ]
        call.output_messages = [types.OutputMessage("assistant", [types.TextPart(ANSWER)], "stop")]


def openinference(provider):
    from openinference import instrumentation as oi

    tracer = oi.OITracer(provider.get_tracer("test"), oi.TraceConfig())
    prompt = [
        {"role": "system", "content": "\n\n".join(POOL)},
        {"role": "user", "contents": [{"type": "text", "text": QUESTION}]},
    ]
    reply = [{"role": "assistant", "content": ANSWER}]
    with tracer.start_as_current_span("ask", openinference_span_kind="chain") as chain:
        with tracer.start_as_current_span("find", openinference_span_kind="retriever") as span:
            span.set_attributes(
                oi.get_retriever_attributes(documents=[{"content": p} for p in POOL])
            )
        with tracer.start_as_current_span("write", openinference_span_kind="llm") as span:
            span.set_attributes(oi.get_llm_attributes(input_messages=prompt, output_messages=reply))
        chain.set_input(QUESTION)
        chain.set_output(ANSWER)


if __name__ == "__main__":
    out = Path(sys.argv[1])
    recorded(out, "otel-genai", genai)
    recorded(out, "openinference", openinference)
    for write in (anthropic, langfuse, llama_index, deepeval, ragas):
        write(out)
