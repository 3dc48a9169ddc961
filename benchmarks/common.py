"""What the benchmarks share: the data folder, the readers' names and table printing."""

import json
import os
import random
import sys
from pathlib import Path

from haludet.claims.splitting import split_answer
from haludet.data.generate import generate
from haludet.formats.rows import usable_records
from haludet.formats.sources import read_records
from haludet.generation.backends import open_generator
from haludet.generation.journal import Journalled
from haludet.metrics.splits import group_ids
from haludet.records.record import Record

CAUSAL_READERS = {
    size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")
}
CAUSAL = CAUSAL_READERS["360M"]
ENCODER = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
SMALL_ENCODER = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
ENGLISH_ENCODER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
LARGE_ENCODER = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
XLM_R = "FacebookAI/xlm-roberta-base"


def data_folder():
    if "HALUDET_DATA" not in os.environ:
        raise SystemExit(
            "Set HALUDET_DATA to the data folder that docs/benchmark-data.md describes."
        )
    return Path(os.environ["HALUDET_DATA"])


def work_folder():
    """Where benchmarks keep what they generate and train."""
    folder = Path(os.environ.get("HALUDET_WORK", "build"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def load(pattern):
    """The records of `pattern`.jsonl in the data folder."""
    paths = sorted(data_folder().glob(f"{pattern}.jsonl"))
    if not paths:
        raise SystemExit(f"{data_folder()} has no {pattern}.jsonl.")
    return usable_records(json.loads(line) for path in paths for line in path.open("rb"))


def with_fields(records, **fields):
    return [Record.model_validate(dict(record) | fields) for record in records]


def sample(records, rows):
    """About `rows` rows, in whole groups. A larger sample holds every smaller one."""
    members = {}
    for record, group in zip(records, group_ids(records), strict=True):
        members.setdefault(group, []).append(record)
    groups, chosen = list(members.values()), []
    random.Random(0).shuffle(groups)
    for group in groups:
        if len(chosen) >= rows:
            break
        chosen += group
    return chosen


def chosen(named):
    """The entries that the command line names, or else all of them."""
    return {name: named[name] for name in sys.argv if name in named} or named


def row_count(default):
    return int(sys.argv[sys.argv.index("--rows") + 1]) if "--rows" in sys.argv else default


def run_sections(*sections):
    for section in chosen({own.__name__: own for own in sections}).values():
        section()


def narrowed(recipe):
    """A `paper` recipe whose network trains 35 times as fast. All else stays as published."""
    network = {"width": 64, "layers": 2, "heads": 4, "learning_rate": 1e-3}
    return recipe.with_settings(answers={"network": network})


def print_table(header, rows):
    for row in (header, ["---"] * len(header)):
        print("| " + " | ".join(row) + " |")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def without_context(records):
    return with_fields(records, context=())


def own_answers(part, pairs=False, reader=CAUSAL):
    """The causal reader's greedy answers to `questions/triviaqa.{part}`, generated once."""
    model = Journalled(open_generator(reader), work_folder() / f"{Path(reader).name}.journal")
    questions = read_records([data_folder() / f"questions/triviaqa.{part}.jsonl"], needs="question")
    return generate(questions, model, pairs=pairs)


def mushroom_contexts(part):
    """Mu-SHROOM's rows, each with a search engine's written answer to its question as evidence."""
    lines = map(json.loads, (data_folder() / "mushroom/contexts.jsonl").open("rb"))
    contexts = {line["id"]: line["context"] for line in lines}
    rows = [row for row in load(f"mushroom/{part}/*") if contexts.get(row.id)]
    return [with_fields([row], context=(contexts[row.id],))[0] for row in rows]


def by_sentence(records):
    """A row for each whole sentence, which is wrong if a span lies in it."""
    rows = []
    for record in records:
        for number, sentence in enumerate(split_answer(record)):
            start, end = sentence.span
            inside = [(max(a, start) - start, min(b, end) - start) for a, b, _ in record.spans]
            answer = record.answer[start:end]
            spans = [(a, b) for a, b in inside if a < b and answer[a:b].strip(" .,")]
            if len(answer.encode()) > 40:
                fields = {"id": f"{record.id}-{number}", "label": int(bool(spans)), "spans": spans}
                rows += with_fields([record], answer=answer, **fields)
    return rows
