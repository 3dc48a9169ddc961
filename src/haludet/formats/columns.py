"""Which of a row's columns holds which field."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from haludet.errors import HaludetError, RowError
from haludet.formats import cells
from haludet.formats.cells import key
from haludet.formats.evidence import holds_text
from haludet.formats.messages import is_chat, is_message

Columns = Mapping[str, str]
"""Field name to column name or nested path, as `--columns` gives it."""

# Other column names for each field. The field's own name wins, then the names before "|", then the
# ambiguous ("doubtful") ones after it.
_NAMES = {
    "answer": "response output outputs completion prediction generation reply model_output_text "
    "model_output chatgpt_response generated_text actual_output llm_response output_text "
    "gen_ai.output.messages gen_ai.completion llm.output_messages output.value "
    "| summary result choices",
    "question": "prompt query input inputs user_input user_query query_str model_input "
    "dialogue_history gen_ai.input.messages gen_ai.prompt llm.input_messages input.value "
    "instruction",
    "context": "contexts retrieved_context retrieved_contexts retrieval_context knowledge document "
    "documents docs passage passages evidence source_documents source_nodes source_text chunks "
    "retrieved_chunks retrieved_documents retrieved_docs retrieved_passages search_results "
    "context_str other_spans_of_the_trace | source sources article reference_contexts",
    "messages": "| conversation conversations turns",
    "system": "system_prompt system_message gen_ai.system_instructions | instructions",
    "tools_called": "intermediate_steps",
    "history": "chat_history conversation_history",
    "unread_evidence": "",
    "id": "",
    "lang": "language",
    "group": "",
    "gold": "reference references ground_truth ground_truths expected_output aliases",
    "generator_tokens": "model_output_tokens",
    "generator_logits": "model_output_logits",
    "right_answer": "right_response right_summary",
    "wrong_answer": "hallucinated_answer hallucinated_response hallucinated_summary",
    "label": "hallucination hallucinated is_hallucinated is_hallucination",
    "correct": "",
    "spans": "soft_labels",
    "hard_spans": "hard_labels",
    "span_texts": "hallucination_spans",
}
LABEL_FIELDS = ("label", "correct", "spans", "hard_spans", "span_texts")
_DOUBTFUL = 2
"""The rank of a name after "|". A field's own name has rank 0, and its other names 1."""
_FIELD_OF = {
    key(name): (field, rank)
    for field, names in _NAMES.items()
    for rank, group in enumerate([field, *names.split("|")])
    for name in group.split()
}


def _among(*fields: str, **more: str) -> dict[str, tuple[str, int]]:
    own = {name: found for name, found in _FIELD_OF.items() if found[0] in fields}
    return own | {name: (field, _DOUBTFUL) for field in more for name in more[field].split()}


# Columns that may hold an object, and what the names inside it mean.
_IN_REQUEST = _among(
    "question", "context", "messages", "system", "history", question="args text message"
)
_IN_RESPONSE = _among(
    "answer", "context", "system", answer="result text content message messages generations"
)
del _IN_RESPONSE["summary"]
_INSIDE = {
    **dict.fromkeys(["input", "inputs", "inputvalue", "request", "vars", "kwargs"], _IN_REQUEST),
    **dict.fromkeys(["output", "outputs", "outputvalue", "response", "result"], _IN_RESPONSE),
    "metadata": _among("context"),
}
_DEEPEST = 3


class Cell(NamedTuple):
    path: str
    """Its column, then any keys inside that."""
    value: Any


Fields = dict[str, list[Cell]]


def known_column(column: object, columns: Columns | None = None, doubtful: bool = True) -> bool:
    *outer, name = str(column).split(".")
    names = _INSIDE.get(key(outer[-1]), {}) if outer else {}
    _, rank = _FIELD_OF.get(key(column)) or names.get(key(name)) or ("", None)
    chosen = {key(part) for path in (columns or {}).values() for part in (path, path.split(".")[0])}
    return key(column) in chosen or (rank is not None and (doubtful or rank != _DOUBTFUL))


def _named_cells(
    row: Mapping[Any, Any], names: Mapping[str, tuple[str, int]], above: str, depth: int
) -> Iterator[tuple[str, tuple[int, int], Cell]]:
    """Each cell that may hold a field, as (field, rank, cell). A lower rank is a surer match."""
    for column, value in row.items():
        cell = Cell(f"{above}{column}", value)
        # A batch job's request and response each have a body.
        inside = names if above and column == "body" else _INSIDE.get(key(column))
        inner = cells.structure(value) if inside and depth < _DEEPEST else None
        if inside and isinstance(inner, Mapping) and not is_message(inner):
            found = list(_named_cells(inner, inside, f"{cell.path}.", depth + 1))
            # An answer may itself be JSON, such as {"price": 7, "summary": "Cheap."}.
            if inside is not _IN_RESPONSE or any(field == "answer" for field, _, _ in found):
                yield from found
                if found:
                    continue
        *outer, name = str(column).split(".")  # As json_normalize writes nested keys.
        flattened = _INSIDE.get(key(outer[-1]), {}) if outer else {}
        if match := names.get(key(column)) or flattened.get(key(name)):
            yield match[0], (match[1], depth + len(outer)), cell


def _at_path(value: Any, path: list[str]) -> Iterator[Cell]:
    """The cells at `path`. A key may contain dots. A list is indexed by a number, or else mapped over."""
    value = cells.structure(value)
    if isinstance(value, list) and path[0].isdecimal():
        value = {str(at): item for at, item in enumerate(value)}
    if isinstance(value, list):
        if found := [cell for item in value for cell in _at_path(item, path)]:
            yield Cell(found[0].path, [cell.value for cell in found])
    elif isinstance(value, Mapping):
        for taken in range(len(path), 0, -1):
            wanted, rest = ".".join(path[:taken]), path[taken:]
            for name in (
                [wanted] if wanted in value else [n for n in value if key(n) == key(wanted)]
            ):
                if not rest:
                    yield Cell(str(name), value[name])
                for inner in _at_path(value[name], rest) if rest else ():
                    yield Cell(f"{name}.{inner.path}", inner.value)


def cell_at(row: Mapping[Any, Any], path: str) -> Cell | None:
    """By a column's name or a nested path, whatever its letter case and spacing."""
    return next(_at_path(row, path.split(".")), None)


def _is_empty_list(value: Any) -> bool:
    return isinstance(items := cells.structure(value), list) and all(map(cells.blank, items))


def _is_meant(field: str, rank: int, cell: Cell) -> bool:
    """Whether the value suits the field: `source` may hold "Wikipedia", and `system` a model's name."""
    if field == "system":
        return holds_text(cell.value)
    if field == "context" and rank == _DOUBTFUL:
        return holds_text(cell.value) or _is_empty_list(cell.value)
    if rank == _DOUBTFUL and (field == "messages" or cell.path == "choices"):
        return is_chat(cell.value)
    return True


def _best(field: str, ranked: list[tuple[tuple[int, int], Cell]]) -> list[Cell]:
    ranked = sorted(
        ((rank, cell) for rank, cell in ranked if _is_meant(field, rank[0], cell)),
        key=lambda each: each[0],
    )
    if field == "answer":  # A summary never stands in for an empty answer.
        ranked = [each for each in ranked if key(each[1].path) != "summary"] or ranked
    given = [(rank, cell) for rank, cell in ranked if not cells.blank(cell.value)]
    if not given:
        return sorted((cell for _, cell in ranked), key=lambda c: cells.missing(c.value))[:1]
    (best, first), *others = given
    if field == "context":  # Evidence may come from several columns.
        held = [first, *(cell for rank, cell in others if rank[0] != _DOUBTFUL)]
        first, *more = sorted(held, key=lambda cell: _is_empty_list(cell.value))
        return [first, *(cell for cell in more if holds_text(cell.value))]
    for rank, cell in others:
        rivals = rank == best and rank[0] != _DOUBTFUL
        if rivals and cells.text(cell.value) != cells.text(first.value):
            raise RowError(
                f"Both {first.path!r} and {cell.path!r} could be the {field}: rename one, or "
                f"choose with --columns {field}=NAME."
            )
    return [first]


def find_fields(
    row: Mapping[Any, Any], columns: Columns | None = None, labelled: bool = True
) -> Fields:
    """Each field's cell, whatever the columns' letter case and spacing. Evidence may have several."""
    columns = columns or {}
    if unknown := columns.keys() - _NAMES.keys():
        raise HaludetError(
            f"{min(unknown)!r} is not a field: use answer, question, context, messages, history, "
            "system, id, lang, label, correct, spans, group or gold."
        )
    chosen = {field: list(filter(None, [cell_at(row, path)])) for field, path in columns.items()}
    taken = set(map(key, columns.values()))
    ranked: dict[str, list[tuple[tuple[int, int], Cell]]] = {}
    for field, rank, cell in _named_cells(row, _FIELD_OF, "", 0):
        # `correct` is a label that points the other way, and is used only when asked for.
        unasked = field == "correct" or key(cell.path) in taken
        # `result` is an answer only beside `query` (LangChain). Elsewhere it is a grade: "passed".
        is_grade = key(cell.path) == "result" and not (cell.path == "result" and "query" in row)
        if field not in columns and not unasked and not is_grade:
            ranked.setdefault(field, []).append((rank, cell))
    wanted = [f for f in (*ranked, *chosen) if labelled or f not in LABEL_FIELDS]
    found = {f: chosen[f] if f in chosen else _best(f, ranked[f]) for f in wanted}
    return {field: held for field, held in found.items() if held}


def other_cells(row: Mapping[Any, Any], used: Collection[str], above: str = "") -> dict[str, Any]:
    """The cells that no field was read from. A partly used object is flattened to dotted paths."""
    others: dict[str, Any] = {}
    for column, value in row.items():
        path = f"{above}{column}"
        opened = any(each.startswith(f"{path}.") for each in used)
        if opened and isinstance(inner := cells.structure(value), Mapping):
            others |= other_cells(inner, used, f"{path}.")
        elif path not in used and not (cells.blank(value) and known_column(path)):
            others[path] = value
    return others
