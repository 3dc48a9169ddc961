import json

import numpy as np
import pytest

from haludet.baselines import registry
from haludet.baselines.bench import Method, Workbench
from haludet.baselines.consistency import Entailment, Unigram
from haludet.evaluation.compare import compare
from haludet.formats.rows import usable_records
from haludet.reading.reader import Reader
from haludet.records.record import Record
from tests import tiny


class Digits(Method):
    def score(self, records):
        return np.array([any(map(str.isdigit, record.answer)) for record in records])


class Broken(Method):
    def score(self, records):
        raise RuntimeError("out of order")


def test_all_baselines_run_and_a_second_run_only_reads_results(
    command, jsonl, model, tmp_path, monkeypatch
):
    passages = tmp_path / "passages.txt"
    passages.write_text(
        "".join(f"In the year {n}, they all moved to Oslo for good.\n" for n in range(60))
    )
    names = [name for name in registry.STANDARD if name not in ("paper", "nli")]
    files = (
        jsonl(tiny.toy_rows(140)),
        "--test",
        jsonl(tiny.toy_rows(10, 1), "a.jsonl"),
        jsonl(tiny.toy_rows(10, 2), "b.jsonl"),
    )
    arguments = [
        "compare",
        *files,
        "--reader",
        model("llama"),
        "--methods",
        ",".join(names),
        "--passages",
        passages,
        "--json",
    ]
    _, output, _ = command(
        *arguments,
        "--markdown",
        tmp_path / "t.md",
        "--latex",
        tmp_path / "t.tex",
        "--report",
        tmp_path / "t.html",
    )
    result = json.loads(output)
    assert result["rows"] == 20 and {
        name: own["error"] for name, own in result["methods"].items()
    } == dict.fromkeys(names)
    assert all(
        result["methods"][name]["auroc"] > 0.8
        for name in ("default", "neural-ode", "neural-cde", "neural-sde")
    )
    assert (
        result["methods"]["inside"]["auroc"] == 0.5
        and result["methods"][result["best"]]["difference"] == 0
    )
    assert all(
        "neural-sde" in (tmp_path / f"t.{kind}").read_text() for kind in ("md", "tex", "html")
    )
    monkeypatch.setattr("haludet.evaluation.compare._run", lambda *_: 1 / 0)
    assert json.loads(command(*arguments)[1]) == result


def test_a_failing_method_leaves_the_others(model):
    result = compare(
        Workbench(Reader(model("llama"))),
        {"broken": Broken, "digits": Digits},
        usable_records(tiny.toy_rows(40)),
    )
    assert (
        result.methods["broken"].error == "out of order"
        and result.methods["digits"].figures["auroc"].value == 1
    )


def test_the_language_matrix(command, jsonl, model):
    flipped = [row | {"lang": "fr", "label": 1 - row["label"]} for row in tiny.toy_rows(100)]
    _, output, _ = command(
        "compare",
        jsonl(tiny.toy_rows(100) + flipped),
        "--reader",
        model("llama"),
        "--methods",
        "surface",
        "--languages",
        "--json",
    )
    matrix = json.loads(output)["languages"]["surface"]
    assert (matrix["en"]["en"], matrix["en"]["fr"], matrix["fr"]["fr"]) == (
        1,
        0,
        1,
    ) and "pooled" in matrix


@pytest.mark.parametrize("method", [Unigram, Entailment])
def test_an_answer_that_the_samples_contradict_scores_higher(model, method):
    bench = Workbench(Reader(model("llama")))
    bench.samples = lambda records: [["The capital is Paris."] * 10] * len(records)
    agreeing, contradicted = method(bench).score(
        [Record(answer=f"The capital is {city}.") for city in ("Paris", "Madrid")]
    )
    assert contradicted > agreeing + 0.5
