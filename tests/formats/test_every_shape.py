"""Rows in every shape, written in every format, come back once each with their evidence."""

import csv
import gzip
import json
import random

import openpyxl
import pandas
import pytest

from haludet.formats.rows import to_records
from haludet.formats.sources import read_table
from haludet.formats.writers import write_rows

AWKWARD = [
    *("Summary", "answer", "007", "NA", "1e5", "a,b", "a;b", "a\tb", "a|b", 'say "hi"', "it's"),
    *(
        "=1+1",
        "-5",
        "[1]",
        "{x}",
        "\\n",
        "two\nlines",
        "Karadžić",
        "中文",
        "👩‍👩‍👧",
        "\u2028",
        " lead",
    ),
]


def said(role, content):
    return {"role": role, "content": content}


def tool_chat(question, passages):
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
    return [said("user", question), call, *(said("tool", passage) for passage in passages)]


def anthropic(question, answer, passages):
    results = [{"type": "tool_result", "content": [{"type": "text", "text": p}]} for p in passages]
    turns = [
        said("user", [{"type": "text", "text": question}]),
        said("assistant", [{"type": "tool_use", "name": "search"}]),
        said("user", results),
        said("assistant", [{"type": "text", "text": answer}]),
    ]
    return {"system": "You are a helpful assistant.", "messages": turns}


def responses(question, answer, passages):
    first, *others = passages
    given = [said("user", [{"type": "input_text", "text": question}]), {"type": "function_call"}]
    search = {"type": "file_search_call", "results": [{"text": p, "score": 1} for p in others]}
    reply = {"type": "message"} | said("assistant", [{"type": "output_text", "text": answer}])
    return {
        "input": [*given, {"type": "function_call_output", "output": first}],
        "output": [{"type": "reasoning"}, search, reply],
    }


def named(name):
    return lambda q, a, p: {"question": q, "answer": a, name: p}


SHAPES = {
    **{
        name: named(name)
        for name in ("context", "Source", "sources", "retrieved_context", "chunks", "article")
    },
    "ragas": lambda q, a, p: {"user_input": q, "response": a, "retrieved_contexts": p},
    "deepeval": lambda q, a, p: {
        "input": q,
        "actual_output": a,
        "context": None,
        "retrieval_context": p,
    },
    "nested": lambda q, a, p: {"input": {"query": q, "context": p}, "output": {"answer": a}},
    "flattened": lambda q, a, p: {"input.query": q, "input.context": p, "output.answer": a},
    "json in strings": lambda q, a, p: {
        "input": json.dumps(tool_chat(q, p)),
        "output": json.dumps(said("assistant", a)),
    },
    "documents": lambda q, a, p: {
        "query": q,
        "result": a,
        "source_documents": [{"page_content": t, "metadata": {"source": "a.md"}} for t in p],
    },
    "nodes": lambda q, a, p: {
        "query": q,
        "response": a,
        "source_nodes": [{"node": {"text": t, "id_": "1"}, "score": 0.5} for t in p],
    },
    "chat": lambda q, a, p: {"messages": [*tool_chat(q, p), said("assistant", a)]},
    "chat and response": lambda q, a, p: {"messages": tool_chat(q, p), "response": a},
    "completion": lambda q, a, p: {
        "request": {"messages": tool_chat(q, p)},
        "response": {"choices": [{"message": said("assistant", a)}]},
    },
    "langfuse": lambda q, a, p: {"input": tool_chat(q, p), "output": said("assistant", a)},
    "anthropic": anthropic,
    "responses": responses,
}


def flat(rows):
    names = list(rows[0])
    cells = [[json.dumps(v) if isinstance(v, list | dict) else v for v in r.values()] for r in rows]
    return [names, *cells]


def semicolons(path, rows):
    with path.open("w", encoding="utf-16", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Export"], [], *flat(rows)])


def two_sheets(path, rows):
    book, (header, *body) = openpyxl.Workbook(), flat(rows)
    for sheet, part in ((book.active, body[:2]), (book.create_sheet(), body[2:])):
        for row in (header, *part):
            sheet.append(row)
            for cell in sheet[sheet.max_row]:
                cell.data_type = "s" if cell.value else cell.data_type
    book.save(path)


def by_pandas(method, **options):
    return lambda path, rows: getattr(pandas.DataFrame(rows), method)(path, **options)


FORMATS = {
    **{
        f"ours.{kind}": write_rows
        for kind in ("jsonl", "jsonl.gz", "json", "csv", "tsv", "parquet", "xlsx")
    },
    "pandas.csv": by_pandas("to_csv"),
    "pandas.json": by_pandas("to_json"),
    "index.json": by_pandas("to_json", orient="index"),
    "split.json": by_pandas("to_json", orient="split"),
    "pandas.parquet": by_pandas("to_parquet"),
    "columns.json": lambda path, rows: path.write_text(
        json.dumps({n: [r[n] for r in rows] for n in rows[0]})
    ),
    "wrapped.json.gz": lambda path, rows: path.write_bytes(
        gzip.compress(json.dumps({"summary": "Ran.", "results": rows}, indent=1).encode())
    ),
    "titled.csv": semicolons,
    "sheets.xlsx": two_sheets,
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_row_comes_back_once_with_its_evidence(tmp_path, name):
    for shape, build in SHAPES.items():
        rng = random.Random(f"{name} {shape}")

        def text(rng=rng):
            return " ".join(rng.choices(AWKWARD, k=rng.randint(1, 3)))

        plain = [
            (f"{text()}?", text(), [f"{text()} is fact {n}." for n in range(rng.randint(1, 3))])
            for _ in range(rng.randint(3, 6))
        ]
        plain = [(q.strip(), a if a.strip() else "Summary", p) for q, a, p in plain]
        rows = [{"Ticket": f"#{text()}", **build(*row), "Notes": "Summary"} for row in plain]
        FORMATS[name](tmp_path / name, rows)
        records = list(to_records(read_table(tmp_path / name)))
        assert [(r.question, r.answer, r.passages) for r in records] == plain, shape
        assert [r.extra["Ticket"] for r in records] == [row["Ticket"] for row in rows], shape
        assert list(to_records(record.as_row() for record in records)) == records, shape
