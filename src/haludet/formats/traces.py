"""Spans of OpenTelemetry, Phoenix, Langfuse and LangSmith traces as rows.

A model's span holds its own prompt. The span around it holds only a question and an answer, and
gets its evidence from the other spans of its trace.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from haludet.errors import RowError
from haludet.formats import cells
from haludet.formats.conversations import read_prompt
from haludet.formats.evidence import is_document
from haludet.formats.messages import is_chat, read_messages

_KINDS = {
    "model": "llm generation chat textcompletion generatecontent",
    "evidence": "retriever retrieval tool executetool",
    "step": "embedding embeddings reranker guardrail evaluator event prompt parser createagent",
    "chain": "chain agent span unknown invokeagent invokeworkflow",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_ATTRIBUTES = {
    "input": ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "input.value"),
    "output": (
        "gen_ai.output.messages",
        "llm.output_messages",
        "gen_ai.completion",
        "output.value",
    ),
    "system": ("gen_ai.system_instructions",),
    "found": ("retrieval.documents", "gen_ai.retrieval.documents", "gen_ai.tool.call.result"),
}
_EVIDENCE = "other spans of the trace"


class Span(NamedTuple):
    trace: str
    kind: str
    row: dict[str, Any]
    """Its columns, and its attributes as more columns."""

    def get(self, what: str) -> Any:
        names = (*_ATTRIBUTES[what], what, f"{what}s")
        return next((self.row[n] for n in names if not cells.blank(self.row.get(n))), None)


class NoAnswer(NamedTuple):
    id: Any
    reason: str


def _otlp_value(value: Any) -> Any:
    """OTLP's JSON wraps each value in its type, and holds an object as a list of keys and values."""
    if isinstance(value, list):
        pairs = (pair for pair in value if isinstance(pair, Mapping) and "key" in pair)
        return {str(pair["key"]): _otlp_value(pair.get("value")) for pair in pairs}
    kind, inner = (
        next(iter(value.items()), ("", None)) if isinstance(value, Mapping) else ("", value)
    )
    items = inner.get("values", []) if isinstance(inner, Mapping) else []
    if kind == "arrayValue" and isinstance(items, list):
        return [_otlp_value(item) for item in items]
    return _otlp_value(items) if kind == "kvlistValue" else inner


def _attribute(attributes: Mapping[str, Any], name: str) -> Any:
    """What is under `name`, whether keys are nested or spelled out as in "name.0.message.role"."""
    if name in attributes:
        return attributes[name]
    for outer, inner in attributes.items():
        if name.startswith(f"{outer}.") and isinstance(inner := cells.structure(inner), Mapping):
            return _attribute(cells.filled(inner), name.removeprefix(f"{outer}."))
    below = {k[len(name) + 1 :]: v for k, v in attributes.items() if k.startswith(f"{name}.")}
    if not below:
        return None
    heads = list(dict.fromkeys(path.partition(".")[0] for path in below))
    if all(head.isdecimal() and len(head) < 9 for head in heads):
        return [_attribute(below, head) for head in sorted(heads, key=int)]
    return {head: _attribute(below, head) for head in heads}


def _span(row: Any) -> Span | None:
    if not isinstance(row, Mapping):
        return None
    named = {cells.key(name): value for name, value in row.items() if not cells.missing(value)}
    if not {"attributes", "spankind", "traceid", "contexttraceid"} & named.keys():
        return None
    context = cells.structure(named.get("context"))
    ids = context if isinstance(context, Mapping) and "trace_id" in context else {}
    trace = ids.get("trace_id") or named.get("traceid") or named.get("contexttraceid")
    given = cells.structure(named.get("attributes"))
    cells.refuse_deep_nesting(given)
    given = _otlp_value(given) if isinstance(given, list) else given
    attributes = cells.filled(given if isinstance(given, Mapping) else {}) | {
        name.removeprefix("attributes."): value
        for name, value in cells.filled(row).items()
        if name.startswith("attributes.")
    }
    attributes = {n: v for n, v in attributes.items() if n.count(".") < cells.MAX_NESTING}
    stated = (
        *(_attribute(attributes, n) for n in ("openinference.span.kind", "gen_ai.operation.name")),
        *(named.get(name) for name in ("spankind", "runtype", "type")),
    )
    kind = next(filter(None, (_KIND_OF.get(cells.key(str(each))) for each in stated)), None)
    span_id = ids.get("span_id") or named.get("spanid") or named.get("contextspanid")
    if not trace or "answer" in named or not (kind or (span_id and "attributes" in named)):
        return None
    own = {str(name): value for name, value in row.items() if not (ids and name == "context")}
    for names in _ATTRIBUTES.values():
        found = ((name, _attribute(attributes, name)) for name in names)
        own |= dict([(name, value) for name, value in found if not cells.blank(value)][:1])
    span = Span(str(trace), kind or "model", own | ({"id": span_id} if span_id else {}))
    output = cells.structure(span.get("output"))
    if span.kind == "chain" and isinstance(output, list) and output and not is_chat(output):
        # An untyped step whose output is documents is a retriever.
        return span._replace(kind="evidence") if all(map(is_document, output)) else span
    return span


def _evidence(spans: list[Span]) -> list[Any] | None:
    """What the retrievers and tools returned, or else the sources in the models' prompts."""
    found: list[Any] = []
    steps = [span for span in spans if span.kind == "evidence"]
    for span in steps:
        given = span.get("output") if span.get("found") is None else span.get("found")
        result = cells.structure(given)
        if isinstance(result, Mapping) and "documents" in result:
            result = result["documents"]
        found += result if isinstance(result, list) else [] if given is None else [given]
    for span in spans if not steps else ():
        with suppress(RowError):  # That span's own verdict says what is wrong with it.
            if span.kind == "model" and is_chat(prompt := span.get("input")):
                system = read_messages(span.get("system") or "", "system")
                topic = cells.text(span.get("output"))
                _, evidence = read_prompt(system + read_messages(prompt, "user"), topic)
                found += evidence.passages
    return found if steps or found else None


def _readable(span: Span, evidence: list[Any] | None) -> Mapping[str, Any] | NoAnswer:
    if span.kind in ("evidence", "step"):
        return NoAnswer(span.row.get("id"), "This span is a step of a trace, and holds no answer.")
    if span.kind == "chain" and evidence is not None:
        return span.row | {_EVIDENCE: evidence}
    return span.row


def as_span(row: Any) -> Span | None:
    with suppress(RowError):  # The row is then read as it is, and says what is wrong with it.
        return _span(row)
    return None


def _with_observations(row: Any) -> Any:
    """A Langfuse trace may hold its spans."""
    inner = cells.structure(row.get("observations")) if isinstance(row, Mapping) else None
    if isinstance(inner, list):
        found = _evidence(list(filter(None, map(as_span, inner))))
        return row if found is None else {**row, _EVIDENCE: found}
    return row


def joined_traces(rows: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """Pairs of a row as given and the row to parse, which has the evidence from its trace.

    From the first trace span on, all rows are held in memory, as a trace may be in any order.
    """
    rows = iter(rows)
    for row in rows:
        if as_span(row) is None:
            yield row, _with_observations(row)
            continue
        held = [(each, as_span(each)) for each in (row, *rows)]
        traces: dict[str, list[Span]] = defaultdict(list)
        for span in filter(None, (span for _, span in held)):
            traces[span.trace].append(span)
        evidence = {trace: _evidence(spans) for trace, spans in traces.items()}
        for each, found in held:
            yield each, _readable(found, evidence[found.trace]) if found else each
