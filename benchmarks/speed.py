"""Speed without evidence, side by side in one run: python -m benchmarks.speed [SECTION...]"""

import json
from functools import partial

import numpy as np
import torch
import transformers
from sklearn import ensemble

import haludet
from benchmarks.common import (
    CAUSAL,
    load,
    run_sections,
    without_context,
    work_folder,
)
from benchmarks.plain import plain_batches
from benchmarks.timing import best_of, measured, network_training_rates, seconds
from haludet.probing.answers.learners import make_learner
from haludet.reading.cache import ReadingCache
from haludet.reading.products import fastest_product
from haludet.reading.reader import Reader
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.records.record import Record
from haludet.training.recipes import RECIPES

FLOAT32 = Runtime(precision="float32", device="cpu")


def report(path, against, theirs, ours, unit):
    print(
        f"| {path} | {against} | {theirs:.3g} | {ours:.3g} {unit} | {ours / theirs:.2f}× |",
        flush=True,
    )


def rate(reader, rows):
    list(reader.read(load("judged/triviaqa.train")[:32]))  # Warm, but not on these rows.
    return len(rows) / seconds(lambda: list(reader.read(rows)))


def product_rate(dtype):
    """The best that torch reaches on a large product, by either of its routes."""
    left, right = torch.randn(2, 2048, 2048).to(dtype)
    routes = (torch.nn.functional.linear, fastest_product)
    return 2 * 2048**3 / min(best_of(5, partial(route, left, right)) for route in routes)


def reading():
    rows = load("judged/triviaqa.test")[400:464]
    exact, default = Reader(CAUSAL, FLOAT32), Reader(CAUSAL)
    model = transformers.AutoModelForCausalLM.from_pretrained(CAUSAL, dtype=torch.float32)
    plain = {
        name: len(rows) / seconds(partial(plain_batches, model, exact, rows, size))
        for size, name in ((1, "one-row loop"), (32, "plain batches of 32"))
    }
    body = sum(weight.numel() for weight in exact.frozen.blocks.parameters())
    scored = sum(len(row.token_ids) + 1 for row in exact.frozen.layout.tokenize(rows))
    for dtype, reader in {own.frozen.dtype: own for own in (default, exact)}.items():
        ours, before = rate(reader, rows), reader.tokens_run
        for name, theirs in plain.items():
            report(f"Reading, {dtype}", f"{name}, float32", theirs, ours, "rows/s")
        list(reader.read(rows))
        done = 2 * ((reader.tokens_run - before) * body + scored * model.lm_head.weight.numel())
        rates = product_rate(dtype) / 1e9, done * ours / len(rows) / 1e9
        report(f"Reading, {dtype}", "a large matrix product", *rates, "GFLOP/s")

    pairs = load("halueval/qa.test")[:16]
    apart = 2 / sum(1 / rate(default, pairs[half::2]) for half in (0, 1))
    report("Two answers to one context", "read apart", apart, rate(default, pairs), "rows/s")
    rates = rate(default, rows), rate(Reader(ReaderSpec(model=CAUSAL, quantization="int8")), rows)
    report("Reading, int8", "ours by default", *rates, "rows/s")


def checking():
    rows, detector = load("judged/triviaqa.test")[:64], haludet.Detector.from_pretrained("english")
    detector.check_many(rows[:2])
    lines = [json.dumps(row.as_row() | {"lang": None}) for row in rows]
    whole = seconds(lambda: [v.model_dump_json() for v in detector.stream(map(json.loads, lines))])
    alone = np.median([seconds(partial(detector.check_many, [row])) for row in rows[:7]])
    print(f"english: {len(rows) / whole:.2f} rows/s, and one row in {alone:.3f} s")


def generating():
    """`haludet.generate` against the same stock model writing the same text alone."""
    detector = haludet.Detector.from_pretrained("english", precision="float32")
    model = transformers.AutoModelForCausalLM.from_pretrained(CAUSAL, dtype=torch.float32)
    frozen = detector.checkers[0].models.frozen
    questions = [row.question for row in load("judged/nq.test")[:400:40]]
    haludet.generate(model, "Who?", detector, max_new_tokens=2)
    for tokens in (8, 64):
        options, spent = {"max_new_tokens": tokens, "min_new_tokens": tokens}, []
        for question in questions:
            (row,) = frozen.layout.tokenize([Record(question=question, answer="A")])
            ids = torch.tensor([row.windows[0].ids[: row.windows[0].answer.start]])
            alone = torch.inference_mode()(partial(model.generate, ids, **options))
            judged = partial(haludet.generate, model, question, detector, **options)
            spent.append([seconds(alone), seconds(judged)])
        report(f"{tokens} tokens with a verdict", "generating alone", *np.mean(spent, 0), "s")


def cold():
    question = ["--question", "Who wrote the novel Dracula?", "--answer", "Bram Stoker"]
    code = (
        f"import transformers as t; t.AutoTokenizer.from_pretrained({CAUSAL!r}); "
        f"t.AutoModelForCausalLM.from_pretrained({CAUSAL!r}, dtype='float32')"
    )
    plain, _ = min(measured("-c", code) for _ in range(2))
    ours, peak = min(measured("-m", "haludet", "check", *question) for _ in range(2))
    report(f"One cold answer, {peak:.0f} MB", "loading the reader", plain, ours, "s")
    print(f"--help: {measured('-m', 'haludet', '--help')[0]:.2f} s")


def memory():
    """The command's peak on a file whose rows fill its batches."""
    path = work_folder() / "memory.jsonl"
    for name, data in (("english", "judged/triviaqa.test"), ("multilingual", "grounded/en.test")):
        path.write_text("".join(json.dumps(row.as_row()) + "\n" for row in load(data)[:300]))
        for precision in ("auto", "float32"):
            _, peak = measured("-m", "haludet", "check", path, "--precision", precision)
            print(f"{name}, {precision} precision, 300 rows: {peak:.0f} MB", flush=True)


def paper():
    report(
        "paper network",
        "eager folds in turn",
        *network_training_rates(torch.device("cpu"), steps=3),
        "steps/s",
    )
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 576)).astype(np.float32)
    labels = (x[:, :20].sum(1) + 3 * rng.normal(size=len(x)) > 0).astype(int)
    ours = {name: make_learner(name, True, 0) for name in RECIPES["paper"].answers.learners}
    published = {name: make_learner(name, True, 0) for name in ours}
    published["boosting"] = ensemble.GradientBoostingClassifier(
        n_estimators=250, learning_rate=0.02, max_depth=6
    )
    published["xgboost"].set_params(max_bin=256)
    published["lightgbm"].set_params(max_bin=255)
    rates = (
        1 / seconds(lambda own=own: [each.fit(x, labels) for each in own.values()])
        for own in (published, ours)
    )
    report("paper learners", "as published", *rates, "fits/s")


def training():
    rows = (
        load("judged/triviaqa.train")
        + load("judged/triviaqa.test")
        + without_context(load("halueval/qa.train")[:1600] + load("halueval/qa.test"))
    )

    for _ in Reader(ReaderSpec(model=CAUSAL, chat=True)).read(rows[:10_000], cache=ReadingCache()):
        pass
    print(
        f"Training on 10,000 cached rows: {seconds(lambda: haludet.train(rows[:10_000], CAUSAL)):.0f} s"
    )


if __name__ == "__main__":
    print("| Path | Against | Theirs | Ours | Ratio |\n|---|---|---|---|---|")
    run_sections(reading, checking, generating, cold, memory, paper, training)
