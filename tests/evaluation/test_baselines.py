"""Each baseline against a value worked out from its definition, with the stock model."""

import math

import numpy as np
import pytest
import torch
import transformers
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline

from haludet.baselines import differential
from haludet.baselines.bench import NLI_MODEL, Workbench
from haludet.baselines.registry import BASELINES, find_method
from haludet.formats.rows import usable_records
from haludet.generation.requests import Reply
from haludet.metrics.classification import auroc
from haludet.reading.reader import Reader
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.records.record import Record
from tests import tiny

ROW = Record(question="Who won?", answer="It is Ann")
PROMPT = "Question: Who won?\nAnswer: "
TRAINING, TEST = (usable_records(tiny.toy_rows(*size)) for size in ((300, 0), (40, 1)))


def labels(rows):
    return np.array([row.label for row in rows])


def bench_on(name, **prompt):
    runtime = Runtime(precision="float32", device="cpu")
    return Workbench(Reader(ReaderSpec(model=name, **prompt), runtime))


@pytest.fixture
def bench(model):
    return bench_on(model("llama"))


@pytest.fixture(scope="module")
def stock(model):
    """The stock model's output for a text, and its ids. A token is a byte, after an opening one."""
    network = transformers.AutoModelForCausalLM.from_pretrained(
        model("llama"), attn_implementation="eager"
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(model("llama"))

    @torch.no_grad()
    def run(text):
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        return network(ids, output_hidden_states=True, output_attentions=True), ids[0]

    return run


def predicted(stock, prompt, answer):
    """Log-probabilities before each token of the answer, and those tokens."""
    output, ids = stock(prompt + answer)
    return output.logits[0, len(prompt) : -1].log_softmax(-1), ids[len(prompt) + 1 :]


def log_chances(stock, prompt, answer):
    table, written = predicted(stock, prompt, answer)
    return table[range(len(answer)), written]


def test_average_probability_and_entropy(bench, stock):
    table, _ = predicted(stock, PROMPT, ROW.answer)
    expected = {
        "avg-prob": -log_chances(stock, PROMPT, ROW.answer).mean(),
        "avg-ent": torch.distributions.Categorical(logits=table).entropy().mean(),
    }
    for name, value in expected.items():
        assert BASELINES[name](bench).score([ROW]) == pytest.approx([value.item()], abs=1e-4)


def test_p_true_is_the_chance_of_false_whatever_the_readers_prompt(model, stock):
    prompt = "Question: Who won?\nProposed answer: It is Ann\nIs it true or false?\nAnswer: "
    true, false = (log_chances(stock, prompt, word).sum().exp() for word in ("True", "False"))
    scores = BASELINES["p-true"](bench_on(model("llama"), primed=True)).score([ROW])
    assert scores == pytest.approx([float(false / (true + false))], rel=1e-3)


def test_eubhd_weighs_keywords_by_idf_and_passes_doubt_on(bench, stock):
    table, written = predicted(stock, PROMPT, "a 42")
    in_training = set(stock(" 4")[1].tolist())
    idf = torch.tensor([math.log(3 / (1 + (at in in_training))) for at in range(table.shape[1])])
    own = []
    for chances, token in list(zip(table.exp(), written, strict=True))[2:]:
        kept = chances * idf * ((chances > 0.01) | (torch.arange(len(idf)) == token))
        kept /= kept.sum()
        own.append(-kept[token].log() + 2 ** -(kept[kept > 0] * kept[kept > 0].log2()).sum())
    method = BASELINES["eubhd"](bench).fit([Record(answer="4")], np.zeros(1))
    # The first keyword is the only earlier one, so it has all the second's attention.
    expected = (own[0] + own[1] + 0.9 * own[0]) / 2
    assert method.score([Record(question="Who won?", answer="a 42")]) == pytest.approx(
        [float(expected)], rel=1e-3
    )


def test_unigram_takes_each_sentences_rarest_word(bench):
    bench.samples = lambda _: [["red fox"] * 4]
    # Twelve words in all, of which five are "red", five "fox" and one "owl".
    scores = BASELINES["unigram"](bench).score([Record(answer="Red fox. Big owl.")])
    assert scores == pytest.approx([(math.log(12 / 5) + math.log(12)) / 2])


def test_nli_is_the_stock_models_chance_of_contradiction_without_neutral(bench):
    samples, answer = ["It may be in Paris.", "It is in Rome."], "It is in Rome."
    bench.samples = lambda _: [samples]
    classify = transformers.pipeline("text-classification", NLI_MODEL, top_k=None, dtype="float32")
    chances = [
        {each["label"]: each["score"] for each in classify({"text": text, "text_pair": answer})}
        for text in samples
    ]
    shares = [own["contradiction"] / (own["contradiction"] + own["entailment"]) for own in chances]
    assert shares[0] > 0.5 > shares[1]
    assert BASELINES["nli"](bench).score([Record(answer=answer)]) == pytest.approx(
        [np.mean(shares)], abs=1e-3
    )


def test_inside_is_the_mean_log_eigenvalue(bench, stock):
    bench.samples = lambda _: [["Ann"] * 10, list("abcdefghij")]
    state = stock(PROMPT + "Ann")[0].hidden_states[2][0, -1]
    # Ten equal states have one eigenvalue of ten times their variance, and nine of zero.
    agreeing = (math.log(10 * state.var() + 0.001) + 9 * math.log(0.001)) / 10
    scores = BASELINES["inside"](bench).score([ROW, ROW])
    assert scores[0] == pytest.approx(agreeing, abs=1e-3) and scores[1] > scores[0] + 1


def test_the_classifiers_read_the_published_states_under_the_bare_prompt(model, bench, stock):
    hidden = torch.cat(stock(PROMPT + ROW.answer)[0].hidden_states)
    primed = bench_on(model("llama"), primed=True)
    expected = {
        BASELINES["saplma"](primed): hidden[-1, -1],
        BASELINES["mind"](primed): torch.cat([hidden[1:, -1].mean(0), hidden[-1].mean(0)]),
    }
    for method, values in expected.items():
        np.testing.assert_allclose(method.features([ROW])[0], values, atol=5e-3)
    assert primed.bare_reader.frozen.module is primed.reader.frozen.module
    assert [find_method(name)(primed).uses for name in ("paper", "default")] == [
        ("bare reading",),
        ("reading",),
    ]
    row = Record(question="Who is it that won?", answer="Ann is it that won")
    middle = stock("Question: Who is it that won?\nAnswer: Ann")[0].hidden_states[2][0, -1]
    np.testing.assert_allclose(
        BASELINES["probe-exact"](bench).features([row])[0], middle, atol=5e-3
    )


@pytest.mark.parametrize(
    "name", ["saplma", "probe-exact", "neural-ode", "neural-cde", "neural-sde"]
)
def test_a_learner_scores_the_wrong_answers_higher(bench, name):
    training, test = (
        [row.model_copy(update={"answer": row.answer.split()[-2][:-1]}) for row in rows]
        for rows in (TRAINING, TEST)
    )
    scores = BASELINES[name](bench).fit(training, labels(training)).score(test)
    assert auroc(labels(test), scores) > 0.9


def test_mind_takes_the_readers_own_continuation_for_the_wrong_one(bench):
    class Writer:
        def ask(self, requests, _):
            return [Reply("777") for _ in requests]

    bench.writer = Writer()
    bench.passages = [f"In the year {n}x, they all moved to Oslo." for n in range(100)]
    method = BASELINES["mind"](bench).fit([], np.zeros(0))
    true, made_up = method.score(
        [Record(answer=f"In the year 123x, they all moved to {end}") for end in ("Oslo", "777")]
    )
    assert true < 0.5 < made_up


@pytest.mark.parametrize("kind", ["ode", "cde", "sde"])
@torch.no_grad()
def test_the_differential_equations_agree_with_scipys_solver(kind):
    torch.manual_seed(0)
    network, path = differential._Dynamics(kind), 0.5 * torch.randn(6, 48)
    if kind == "sde":  # Without its noise, it is an ordinary equation.
        network.diffusion[-2].weight.zero_(), network.diffusion[-2].bias.zero_()
    spline = CubicSpline(range(6), path, bc_type="natural")

    def slope(t, z):
        z, (x, dx) = torch.tensor(z).float(), (torch.tensor(spline(t, n)).float() for n in (0, 1))
        if kind == "cde":
            return (network.drift(z).view(24, 48) @ dx / 48**0.5).numpy()
        return (network.drift(torch.cat([z, x])) / 6).numpy()

    start = network.start(path[0])
    end = torch.tensor(solve_ivp(slope, (0, 5), start, rtol=1e-6, atol=1e-8).y[:, -1]).float()
    network.read_out = torch.nn.Linear(24, 1)
    network.read_out.weight.copy_((end - start)[None] / (end - start).square().sum())
    network.read_out.bias.copy_(-network.read_out.weight @ start)
    # The read-out now measures the share of the way from the start to scipy's end.
    assert network(path[None]).item() == pytest.approx(1, abs=0.05)
