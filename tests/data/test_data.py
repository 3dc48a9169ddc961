import json
from collections import Counter

import pytest
import torch
from fastapi import Response

from haludet.data.generate import matches_gold
from haludet.data.outcome import Outcome
from haludet.data.swaps import swap
from haludet.formats.rows import usable_records
from haludet.formats.sources import read_records
from haludet.generation.backends import open_generator
from haludet.generation.requests import Request
from haludet.records.record import Record
from tests.mock_llm import completion, mock_llm

QUESTIONS = [
    {"question": "What is the capital of France?", "gold": ["Paris"]},
    {"question": "What is the capital of Italy?", "gold": ["Atlantis"]},
]


@pytest.fixture
def make(command, jsonl, serving, tmp_path):
    """Runs a data command against a mock, and gives the rows kept and the reasons for the rest."""

    def run(name, rows, reply, *options):
        with serving(mock_llm(lambda body, headers: reply(body["messages"], headers))) as (url, _):
            code, _, messages = command(
                "data",
                name,
                jsonl(rows),
                "--model",
                "m",
                "--endpoint",
                f"{url}/v1",
                "--out",
                tmp_path / "out.jsonl",
                *options,
            )
        if code:
            return messages
        kept, aside = (
            [json.loads(line) for line in p.open()] if p.exists() else []
            for p in (tmp_path / "out.jsonl", tmp_path / "out.set-aside.jsonl")
        )
        return kept, [row["set_aside"] for row in aside]

    return run


@pytest.mark.parametrize(
    ("answer", "gold", "right"),
    [
        ("It was the BEATLES.", "The Beatles", True),
        ("Röntgen", "Rontgen", True),
        ("Nigeria", "Niger", False),
        ("首都是北京。", "北京", True),
        ("১৯৭১ সালে", "1971", True),
        ("1,000", "1000", True),
        ("3.5", "5", False),
        ("It is -40.", "40", False),
        ("minus 40", "40", False),
        ("40", "-40", False),
        ("It is −40 °C", "-40", True),
        ("From 1939-1945", "1945", True),
        ("3141", "3.141", False),
        ("About 3.141.", "3.141", True),
        ("1.000.000", "1,000,000", True),
        ("C#", "C++", False),
        ("It is C++", "C", False),
        ("It is C++.", "C++", True),
        ("कम", "काम", False),
        ("It is a fruit", "A", False),
        ("anything", "...", False),
    ],
)
def test_matching_in_any_script(answer, gold, right):
    assert matches_gold(answer, [gold]) == right


def test_bad_replies_are_set_aside_and_rate_limits_are_retried(make):
    replies = {
        "right": ["Oslo"],
        "limited": [Response(status_code=429, headers={"retry-after-ms": "1"}), "Rome"],
        "cut": [completion("Os", finish="length"), "Oslo, at great length"],
        "declined": ["I don't know."],
        "empty": [""],
        "filtered": [completion("", finish="content_filter")],
        "malformed": [{"choices": []}],
    }
    kept, aside = make(
        "generate",
        [{"question": q, "gold": "Oslo"} for q in replies],
        lambda m, _: replies[m[-1]["content"]].pop(0),
    )
    assert [(r["answer"], r["label"], r["generator"], r["labelled_by"]) for r in kept] == [
        ("Oslo", 0, "m", "gold match"),
        ("Rome", 1, "m", "gold match"),
    ]
    assert Counter(aside) == {"cut off": 1, "refused": 2, "empty": 1, "failed": 1}


def test_a_stopped_run_resumes_without_paying_twice_or_leaking_the_key(make, tmp_path, monkeypatch):
    monkeypatch.setenv("HALUDET_API_KEY", "secret-key")
    rows, asked = [{"question": f"q{n}", "gold": "a"} for n in range(6)], []

    def reply(messages, headers):
        asked.append(messages[-1]["content"])
        return Response(headers["authorization"], 401) if len(asked) == 4 else "b"

    message = make("generate", rows, reply, "--concurrency", "1")
    assert "refused the key" in message and not (tmp_path / "out.jsonl").exists()
    assert "secret-key" not in message
    assert not any(b"secret-key" in path.read_bytes() for path in tmp_path.iterdir())
    assert len(make("generate", rows, reply)[0]) == 6 and len(asked) == 7


def test_the_openai_key_goes_to_no_other_host(make, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-key")
    assert (
        make("generate", QUESTIONS[:1], lambda _, headers: headers["authorization"])[0][0]["answer"]
        == "Bearer none"
    )


def test_pairs_and_a_judge(make):
    def reply(messages, _):
        return (
            "Paris"
            if "Judge" not in messages[0]["content"]
            else "WRONG."
            if "Italy" in messages[-1]["content"]
            else "Right"
        )

    kept, _ = make("generate", QUESTIONS, reply, "--pairs", "--judge", "j")
    assert [(r["answer"], r["label"], r["labelled_by"]) for r in kept] == [
        ("Atlantis", 0, "gold answer"),
        ("Paris", 1, "model judge: j"),
    ]


def test_translation_carries_spans_or_says_that_it_cannot(make, tmp_path):
    known = {
        "It is [red].": "[Rouge], dit-on.",
        "Rouge, dit-on.": "It is red.",
        "It is [blue].": "Bleu.",
        "Fine.": "Mal.",
        "Mal.": "Ugly.",
    }
    rows = [
        {"answer": f"It is {word}.", "spans": [[6, 6 + len(word)]], "label": 1}
        for word in ("red", "blue")
    ] + [{"answer": "Fine.", "label": 0}]
    kept, aside = make(
        "translate",
        [row | {"lang": "en", "group": "g"} for row in rows],
        lambda m, _: known[m[-1]["content"]],
        "--to",
        "fr",
    )
    assert [(r["answer"], r["spans"], r["label"], r["group"], r["lang"]) for r in kept] == [
        ("Rouge, dit-on.", [[0, 5, 1.0]], 1, "g", "fr")
    ]
    assert (
        aside == ["spans not carried", "drifted"]
        and "[Rouge]" in (tmp_path / "out.review.csv").read_text()
    )


def test_a_summary_counts_rows_that_only_spans_call_wrong():
    rows = [Record(answer="In 1912", spans=spans) for spans in ([(3, 7)], [(3, 7, 0.2)], [], None)]
    assert Outcome(rows).summary().startswith("Kept 4 rows (1 hallucinated)")


def test_synthesized_answers_are_validated(make):
    def reply(messages, _):
        faults = {"q0": "It is [Oslo] there.", "q1": "It is [Rome there."}
        wrong = faults.get(messages[-1]["content"].split()[1], "It is [Rome] there.")
        return wrong if "false details" in messages[0]["content"] else "It is Oslo there."

    rows = [{"question": f"q{n}", "gold": "Oslo"} for n in range(12)]
    kept, _ = make("synthesize", rows[2:], reply)
    assert Counter(json.dumps([r["label"], r["spans"]]) for r in kept) == {
        "[1, [[6, 10, 1.0]]]": 8,
        "[0, []]": 2,
    }
    assert make("synthesize", rows[:2], reply, "--share", "1", "--overwrite") == (
        [],
        ["marks something true", "badly marked"],
    )


def test_swaps_change_only_their_span_and_keep_the_length():
    names = ["Oslo", "Rome", "Lima", "Bern", "Riga"]
    rows = [
        {"answer": f"She moved to {name} in March {1950 + n}.", "label": 0}
        for n, name in enumerate(names * 4)
    ]
    records = swap(usable_records(rows)).records
    assert len(records) == 40
    for right, wrong in zip(records[::2], records[1::2], strict=True):
        ((start, end, _),) = wrong.spans
        assert (
            right.answer != wrong.answer
            and abs(len(right.answer) - len(wrong.answer)) <= 2
            and right.group == wrong.group
        )
        assert right.answer.startswith(wrong.answer[:start]) and right.answer.endswith(
            wrong.answer[end:]
        )


@pytest.mark.parametrize("name", ["llama", "gpt2", "gemma3", "convolving", "mamba", "qwen3.5"])
def test_batched_writing_equals_transformers_one_row_at_a_time(model, name):
    from haludet.reading.settings import Runtime

    local = open_generator(model(name), runtime=Runtime(precision="float32", device="cpu"))
    prompts = [
        "A shared start, then this",
        "A shared start, and a rather longer ending",
        "A shared start.",
    ]
    replies = dict(
        local.generate([Request((), plain=p, max_tokens=4 + 3 * n) for n, p in enumerate(prompts)])
    )
    tokenizer = local.frozen.tokenizer
    for n, prompt in enumerate(prompts):
        ids = torch.tensor([tokenizer(prompt)["input_ids"]])
        written = local.frozen.module.generate(ids, max_new_tokens=4 + 3 * n, do_sample=False)[
            0, ids.shape[1] :
        ]
        assert replies[n].text == tokenizer.decode(written, skip_special_tokens=True).strip()


def test_a_real_server_answers(command, jsonl, tmp_path, real_llm):
    assert (
        command(
            "data",
            "generate",
            jsonl(QUESTIONS),
            "--endpoint",
            real_llm[0],
            "--model",
            real_llm[1],
            "--out",
            tmp_path / "o.csv",
        )[0]
        == 0
    )
    assert [record.label for record in read_records([tmp_path / "o.csv"])] == [0, 1]


def test_t5_translates_into_french(command, jsonl, tmp_path):
    rows = [
        {
            "lang": "en",
            "question": "When was the house built?",
            "answer": "The house was built in 1912.",
            "label": 1,
            "spans": [[23, 27]],
        }
    ]
    assert (
        command(
            "data",
            "translate",
            jsonl(rows),
            "--to",
            "fr",
            "--model",
            "google-t5/t5-small",
            "--back-model",
            "google/flan-t5-small",
            "--out",
            tmp_path / "o.jsonl",
        )[0]
        == 0
    )
    (record,) = read_records([tmp_path / "o.jsonl"])
    assert "maison" in record.answer and record.answer[slice(*record.spans[0][:2])] == "1912"
