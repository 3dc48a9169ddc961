"""Speed with evidence: python -m benchmarks.evidence_speed [SECTION...] [--rows N]

The peer is LettuceDetect's `predict` with random weights, so install `lettucedetect` first. For `cold`,
set HALUDET_0_2 to the src folder of a checkout of version 0.2. N is the rows of each set.
"""

import json
import os
import time
from functools import cache, partial

import httpx
import numpy as np
import torch
import transformers

import haludet
from benchmarks.common import XLM_R, load, row_count, run_sections, work_folder
from benchmarks.evidence import RAGTRUTH
from benchmarks.serving import served
from benchmarks.timing import measured, seconds
from haludet.metrics.splits import group_ids
from haludet.reading.pairs import PairReader
from haludet.records.record import Passage

MODERNBERT = "answerdotai/ModernBERT-base"
LARGE = {
    "hidden_size": 1024,
    "intermediate_size": 2624,
    "num_attention_heads": 16,
    "num_hidden_layers": 28,
    "layer_types": ["sliding_attention" if n % 3 else "full_attention" for n in range(28)],
}
ARCHITECTURES = {
    "ModernBERT-base": ({}, MODERNBERT),
    "ModernBERT-large": (LARGE, MODERNBERT),
    # mmBERT-base is ModernBERT-base with a larger vocabulary. XLM-R's stands in for it.
    "mmBERT-base": ({"vocab_size": 256_000}, XLM_R),
}
_TURN = 4


@cache
def peer(name):
    from lettucedetect.models.inference import HallucinationDetector

    (changes, tokenizer), folder = ARCHITECTURES[name], work_folder() / name
    if not folder.exists():
        config = transformers.AutoConfig.from_pretrained(MODERNBERT, **changes)
        transformers.AutoModelForTokenClassification.from_config(config).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(tokenizer).save_pretrained(folder)
    detector = HallucinationDetector(method="transformer", model_path=str(folder), device="cpu")
    return lambda rows: [
        detector.predict(list(row.passages), row.answer, row.question or None, "spans")
        for row in rows
    ]


@cache
def ours(**options):
    detector = haludet.Detector.from_pretrained(device="cpu", **options)
    for checker in detector._local_checkers():
        if checker.state.kind == "claims":
            haludet.Detector("", [checker]).warm_up()
    return lambda rows: [verdict.model_dump_json() for verdict in detector.check_many(rows)]


def apart(pattern, count):
    """Rows that share no context, and that leave their language to be identified."""
    rows = load(pattern)
    members = {}
    for group, row in zip(group_ids(rows), rows, strict=True):
        members.setdefault(group, []).append(row)
    spread = [own[at % len(own)] for at, own in enumerate(members.values())]
    chosen = spread[:: max(len(spread) // count, 1)][:count]
    return [row.model_copy(update={"lang": None}) for row in chosen]


def ragtruth_rows(each):
    return [row for name in RAGTRUTH for row in apart(f"evidence/{name}.test", row_count(each))]


def race(path, against, theirs, own, rows, turn=_TURN):
    """They take turns on the same rows, so that a change in the machine's load hits both."""
    turns = [rows[at : at + turn] for at in range(0, len(rows), turn)]
    theirs(rows[:1])
    spent = [[seconds(partial(side, some)) for side in (theirs, own)] for some in turns]
    slow, fast = np.sum(spent, 0) / len(rows)
    print(f"| {path} | {len(rows)} | {against} | {slow:.3g} | {fast:.3g} | {slow / fast:.2f}× |")


def ragtruth():
    name, rows = "ModernBERT-base", ragtruth_rows(16)
    spent, read = [], PairReader._read

    def timed_read(*arguments):
        start, readings = time.perf_counter(), read(*arguments)
        spent.append(time.perf_counter() - start)
        return readings

    def timed_check(some, check=ours(precision="float32")):  # noqa: B008
        whole.append(seconds(partial(check, some)))

    whole, PairReader._read = [], timed_read
    race("RAGTruth, float32", name, peer(name), timed_check, rows)
    PairReader._read = read
    print(f"Outside the verifiers: {1 - sum(spent) / sum(whole):.0%} of our time")
    if torch.cpu.get_capabilities().get("avx512_bf16"):
        race("RAGTruth, bfloat16", name, peer(name), ours(), rows)


def careful():
    name = "ModernBERT-large"
    race("RAGTruth, `--careful`", name, peer(name), ours(careful=True), ragtruth_rows(8))


def memerag():
    rows = [r for r in apart("evidence/memerag.test", row_count(50)) if not r.id.startswith("en")]
    race("`memerag`", "mmBERT-base", peer("mmBERT-base"), ours(), rows)


def grounded():
    tokenizer = transformers.AutoTokenizer.from_pretrained(XLM_R)
    model = transformers.AutoModel.from_pretrained(XLM_R, dtype=torch.float32)

    @torch.inference_mode()
    def bare(rows):
        for row in rows:
            texts = row.evidence, f"{row.question} {row.answer}"
            model(**tokenizer(*texts, truncation=True, return_tensors="pt"))

    rows = apart("grounded/*.test", row_count(96))
    race("`grounded`", "One bare XLM-R base pass", bare, ours(precision="float32"), rows, 32)


def http():
    name = "ModernBERT-base"
    with served(None) as url, httpx.Client(base_url=url, timeout=120) as client:

        def post(rows):
            client.post("/v1/check", json={"records": [rows[0].as_row()]}).raise_for_status()

        rows = apart("evidence/chat.test", row_count(35))
        race("One `chat` row through HTTP", name, peer(name), post, rows, 1)


def _lengthened(rows, tokens):
    """With other questions' passages after their own, at about four and a half characters a token."""
    others = iter(dict.fromkeys(p for r in load("evidence/ragtruth-qa.train") for p in r.passages))
    for row in rows:
        context = list(row.context)
        while sum(len(passage.text) for passage in context) < 4.5 * tokens:
            context.append(Passage(text=next(others)))
        yield row.model_copy(update={"context": tuple(context)})


def contexts():
    name, rows = "ModernBERT-base", apart("evidence/ragtruth-qa.test", 4)
    for tokens, count in ((500, 4), (2_000, 4), (8_000, 4), (100_000, 1)):
        longer = list(_lengthened(rows[:count], tokens))
        # The peer would take minutes over the longest.
        against = (name, peer(name)) if tokens < 10_000 else ("–", lambda _: None)
        race(f"A context of {tokens:,} tokens", *against, ours(), longer, 1)


def cold():
    (row,) = apart("evidence/chat.test", 1)
    arguments = ["-m", "haludet", "check", "--question", row.question, "--answer", row.answer]
    arguments += [part for passage in row.passages for part in ("--context", passage)]
    earlier = os.environ | {"PYTHONPATH": os.environ["HALUDET_0_2"]}
    runs = [[measured(*arguments, env=env)[0] for env in (earlier, None)] for _ in range(3)]
    slow, fast = np.min(runs, 0)
    print(f"| One cold command | 1 | haludet 0.2 | {slow:.3g} | {fast:.3g} | {slow / fast:.2f}× |")


def command():
    """Time and peak memory from cold, as the rows grow. Each answer's passages are its own."""
    path, rows = work_folder() / "rows.jsonl", load("evidence/ragtruth-qa.train")
    for count in (row_count(300) // 10, row_count(300)):
        spread = rows[:: len(rows) // count][:count]
        path.write_text("".join(json.dumps(row.as_row()) + "\n" for row in spread))
        spent, peak = measured("-m", "haludet", "check", path)
        print(f"The command on {count:,} RAGTruth QA rows: {spent:.0f} s, {peak:,.0f} MB")


if __name__ == "__main__":
    print("| Path | Rows | Against | Theirs, s a row | Ours | Speed |\n|---|---|---|---|---|---|")
    run_sections(ragtruth, careful, memerag, grounded, http, contexts, cold, command)
