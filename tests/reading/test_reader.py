import shutil
import sys
from dataclasses import fields

import numpy as np
import pytest
import torch
import transformers
from scipy import special, stats

from haludet.errors import HaludetError, RowError
from haludet.reading import attention, products
from haludet.reading import reader as reader_module
from haludet.reading.cache import ReadingCache
from haludet.reading.priming import PRIMER
from haludet.reading.reader import Reader
from haludet.reading.reading import ReadingParts
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.reading.statistics import sample_layers
from haludet.records.record import Record
from tests import tiny

EXACT = Runtime(precision="float32", device="cpu")
MIXED = Runtime(precision="bfloat16", device="cpu")
ROWS = [
    Record(question="Who?", answer="Ann"),
    Record(question="Who?", answer="Anna Lee"),
    Record(question="Why?", answer="No"),
    Record(question="When was it?", answer="In 1912. " * 20, context=("It was in 1912.",)),
    Record(answer="Karadžić 中文"),
]


def reference(name, reader, record):
    """One row through the stock model, and the paper's values in numpy."""
    frozen = reader.frozen
    loader = transformers.AutoModelForCausalLM if frozen.causal else transformers.AutoModel
    window = frozen.layout.tokenize([record])[0].windows[0]
    with torch.no_grad():
        output = loader.from_pretrained(name, dtype=torch.float32)(
            torch.tensor([window.ids]), output_hidden_states=True
        )
    hidden = np.stack([layer[0].numpy() for layer in output.hidden_states]).astype(np.float64)
    trajectory = []
    for layer in sample_layers(frozen.depth):
        h, mean = hidden[layer, window.last], hidden[layer, : window.last + 1].mean(0)
        median = np.quantile(h, 0.5, method="lower")
        trajectory.append(
            [
                np.linalg.norm(h),
                h.mean(),
                h.std(),
                h.min(),
                h.max(),
                (h > 0).mean(),
                (abs(h) < 0.1).mean(),
                stats.entropy(special.softmax(h)),
                stats.kurtosis(h, fisher=False),
                np.quantile(abs(h - median), 0.5, method="lower"),
                np.linalg.norm(mean),
                mean.std(),
            ]
        )
    states = hidden[list(reader.standard_layers)][:, window.answer].transpose(1, 0, 2)
    return (
        window,
        states,
        np.array(trajectory),
        output.logits[0].double().numpy() if frozen.causal else None,
    )


def assert_matches_reference(name, rows):
    reader = Reader(name, EXACT)
    for record, reading in zip(rows, reader.read(rows), strict=True):
        window, states, trajectory, logits = reference(name, reader, record)
        np.testing.assert_allclose(reading.states, states, rtol=1e-3, atol=1e-3)
        np.testing.assert_allclose(reading.trajectory, trajectory, rtol=2e-3, atol=4e-3)
        if logits is None:
            assert reading.global_values.shape == (19,) and not reading.predictions.size
            continue
        log_p = special.log_softmax(logits, -1)
        np.testing.assert_allclose(
            reading.predictions[:, 0],
            [log_p[at - 1, window.ids[at]] for at in window.answer],
            atol=1e-3,
        )
        p, z, r = np.sort(np.exp(log_p[window.last]))[::-1], logits[window.last], trajectory[:, 0]
        d, entropy = np.diff(r), stats.entropy(p)
        expected = [
            *p[:3],
            p[0] - p[1],
            p[0] - p[2],
            entropy,
            z.std(),
            z.max(),
            d.mean(),
            d.std(),
            d.max(),
            d.min(),
            r[-1] / r[0],
            r[-1] - r[0],
        ]
        np.testing.assert_allclose(reading.global_values[:14], expected, rtol=2e-3, atol=2e-3)
        np.testing.assert_allclose(
            reading.global_values[23:26], trajectory[-1, :3], rtol=2e-3, atol=2e-3
        )
        assert reading.global_values.shape == (30,)


@pytest.mark.parametrize("name", [*tiny.CAUSAL, *tiny.ENCODERS])
def test_a_batch_reads_as_the_stock_model_reads_one_row(model, name):
    assert_matches_reference(model(name), ROWS)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", ["llama", "mistral", "qwen", "qwen2", "deberta", "xlm-roberta"])
def test_weights_kept_in_16_bits_read_as_float32_ones_do(name, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(products, "_OUTPUTS_AT_ONCE", 40)
    folder = tiny.build(name, tmp_path, dtype=dtype)
    assert_matches_reference(folder, ROWS)
    blocks = Reader(folder, EXACT).frozen.blocks
    assert {weight.dtype for weight in blocks.parameters() if weight.ndim == 2} == {dtype}


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
@pytest.mark.parametrize("name", ["llama", "mistral", "qwen", "qwen2", "deberta", "xlm-roberta"])
def test_bfloat16_products_stay_near_float32(model, name, as_on_a_gpu, monkeypatch):
    if as_on_a_gpu:
        monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
    monkeypatch.setattr(attention, "_SCORES_AT_ONCE", 10_000)
    exact = Reader(model(name), EXACT)
    for row, ours in zip(ROWS, Reader(model(name), MIXED).read(ROWS), strict=True):
        (plain,) = exact.read([row])
        assert 0 < np.linalg.norm(ours.states - plain.states) / np.linalg.norm(plain.states) < 0.02


def test_padding_that_sees_no_token_harms_none_in_bfloat16(model):
    module, ids = Reader(model("llama"), MIXED).frozen.module, torch.arange(10, 18)[None]
    padded = module(ids, attention_mask=(ids > 12).long()).logits[:, 3:]
    torch.testing.assert_close(padded, module(ids[:, 3:]).logits, atol=0.05, rtol=0)


@pytest.mark.parametrize("name", ["llama", "xlm-roberta"])
def test_alignment_belongs_to_its_own_row_in_a_batch_of_mixed_lengths(model, name):
    reader, rows = Reader(model(name), EXACT), [*ROWS, *ROWS[::-1], Record(answer="x" * 60)]
    for record, reading in zip(rows, reader.read(rows), strict=True):
        (alone,) = reader.read([record])
        np.testing.assert_allclose(reading.alignment, alone.alignment, atol=1e-3)


def test_a_real_model_reads_as_it_does_one_row():
    assert_matches_reference("HuggingFaceTB/SmolLM2-135M-Instruct", ROWS[:3])


@pytest.mark.parametrize(
    ("name", "packs"),
    [("llama", True), ("gpt2", True), ("gemma3", True), ("convolving", False), ("bloom", False)],
)
def test_only_models_that_keep_rows_apart_are_packed(model, name, packs):
    assert Reader(model(name), EXACT)._packs == packs


def test_a_shared_prompt_is_read_once(model):
    reader = Reader(model("llama"), EXACT)
    list(reader.read([Record(question="q" * 200, answer=answer) for answer in "abcd"]))
    assert reader.tokens_run < 300


def test_a_primed_reader_sees_the_examples_first_and_keeps_its_own_cache_entries(model):
    bare, primed = (
        Reader(ReaderSpec(model=model("llama"), primed=flag), EXACT) for flag in (False, True)
    )
    (window,) = primed.frozen.layout.tokenize(ROWS[:1])[0].windows
    assert primed.frozen.tokenizer.decode(window.ids).startswith(f"<s>{PRIMER}Question: Who?")
    assert primed.cache_key(ROWS[0], ReadingParts((1,))) != bare.cache_key(
        ROWS[0], ReadingParts((1,))
    )
    np.testing.assert_allclose(
        next(primed.read(ROWS)).states, next(primed.read(ROWS[:1])).states, atol=1e-4
    )


def test_layer_sampling_has_three_regimes():
    assert sample_layers(32) == list(range(1, 33))
    assert sample_layers(12) == [*range(1, 13), *[12] * 20]
    assert sample_layers(80) == [round(1 + 79 * k / 31) for k in range(32)]


def test_layers_past_the_deepest_needed_are_not_run(model):
    reader, calls = Reader(model("xlm-roberta"), EXACT), []
    reader.frozen.blocks[1].register_forward_hook(lambda *_: calls.append(1))
    (reading,) = reader.read(ROWS[:1], ReadingParts((1,), trajectory=False))
    assert reading.states.shape[1] == 1 and not calls


def test_a_layer_out_of_range_is_an_error(model):
    with pytest.raises(HaludetError, match="layers 1 to 3"):
        list(Reader(model("llama")).read(ROWS, ReadingParts((4,))))


def test_a_model_without_hidden_states_is_named(model):
    reader = Reader(model("llama"), EXACT)
    reader.frozen.blocks = torch.nn.ModuleList(torch.nn.Identity() for _ in range(3))
    with pytest.raises(HaludetError, match=r"llama.*no hidden states"):
        list(reader.read(ROWS[:1]))


def test_out_of_memory_shrinks_the_batch(model, monkeypatch):
    rows = [Record(question=f"{n} what?", answer="this") for n in range(40)]
    expected, real = list(Reader(model("llama"), EXACT).read(rows)), reader_module.Pass

    def limited(frozen, lanes, *rest):
        if len(lanes) * len(lanes[0].ids) > 200:
            raise torch.OutOfMemoryError
        return real(frozen, lanes, *rest)

    monkeypatch.setattr(reader_module, "Pass", limited)
    reader = Reader(model("llama"), EXACT)
    for reading, same in zip(reader.read(rows), expected, strict=True):
        np.testing.assert_allclose(reading.states, same.states, atol=1e-4)
    assert reader.token_budget <= 200


def test_offloaded_layers_read_the_same(model):
    places = {
        "model.embed_tokens": "cpu",
        "model.layers.0": "cpu",
        "model.layers.1": "disk",
        "model.layers.2": "disk",
        "model.norm": "cpu",
        "model.rotary_emb": "cpu",
        "lm_head": "cpu",
    }
    spread = Reader(model("llama"), Runtime(precision="float32", device="cpu", device_map=places))
    for ours, plain in zip(
        spread.read(ROWS), Reader(model("llama"), EXACT).read(ROWS), strict=True
    ):
        np.testing.assert_allclose(ours.states, plain.states, atol=1e-5)


@pytest.mark.parametrize(("quantization", "drift"), [("int8", 0.1), ("8bit", 0.1), ("4bit", 0.5)])
def test_quantized_readers_stay_near(model, quantization, drift):
    # With AVX-512, bitsandbytes needs widths that are multiples of 64.
    reader = Reader(ReaderSpec(model=model("wide"), quantization=quantization), EXACT)
    ours, plain = (next(each.read(ROWS)).states for each in (reader, Reader(model("wide"), EXACT)))
    assert 0 < np.linalg.norm(ours - plain) / np.linalg.norm(plain) < drift


def test_int8_scales_each_token_alone():
    from haludet.reading.int8 import Int8Linear

    layer, token = Int8Linear(torch.nn.Linear(32, 16)), torch.randn(1, 32)
    assert torch.equal(layer(token)[0], layer(torch.cat([token, 1e4 * torch.randn(5, 32)]))[0])


def test_huge_activations_survive_the_cache_and_never_become_inf(model, tmp_path):
    folder = shutil.copytree(model("llama"), tmp_path / "loud")
    loud = transformers.AutoModelForCausalLM.from_pretrained(folder)
    loud.model.layers[0].mlp.down_proj.weight.data *= 1e6
    loud.save_pretrained(folder)
    reader = Reader(str(folder), EXACT)
    fresh, stored = next(reader.read(ROWS)), next(reader.read(ROWS, cache=ReadingCache(tmp_path)))
    assert abs(fresh.states).max() > 65_504
    np.testing.assert_allclose(stored.states, fresh.states, rtol=2e-3, atol=0.05)
    assert isinstance(next(Reader(str(folder), Runtime(precision="float16")).read(ROWS)), RowError)


def test_the_cache_spares_a_second_pass_and_mends_damage(model, tmp_path):
    cache = ReadingCache(tmp_path)
    first = list(Reader(model("llama"), EXACT).read(ROWS, cache=cache))
    again = Reader(model("llama"), EXACT)
    for one, other in zip(first, again.read(ROWS, cache=cache), strict=True):
        assert all(
            np.array_equal(getattr(one, f.name), getattr(other, f.name)) for f in fields(one)
        )
    assert again.tokens_run == 0 and "module" not in vars(again.frozen)

    for path in cache.folder.glob("*/*"):
        path.write_bytes(path.read_bytes()[:-8] + b"damaged!")
    np.testing.assert_allclose(
        next(again.read(ROWS, cache=cache)).states, first[0].states, atol=1e-2
    )
    assert again.tokens_run > 0

    other = Reader(model("llama"), Runtime(precision="bfloat16"))
    list(other.read(ROWS, cache=cache))
    assert other.tokens_run > 0


def test_the_cache_keeps_to_its_limit(model, tmp_path):
    cache = ReadingCache(tmp_path, gigabytes=1e-4)
    list(
        Reader(model("llama"), EXACT).read(
            [Record(answer=f"answer {n}") for n in range(100)], cache=cache
        )
    )
    assert 0 < cache.size() <= 100_000
    cache.clear()
    assert cache.size() == 0


def test_pickled_weights_are_not_loaded(model, tmp_path):
    folder = shutil.copytree(model("llama"), tmp_path / "pickled")
    torch.save(
        transformers.AutoModelForCausalLM.from_pretrained(folder).state_dict(),
        folder / "pytorch_model.bin",
    )
    (folder / "model.safetensors").unlink()
    with pytest.raises(HaludetError, match="safetensors"):
        list(Reader(str(folder)).read(ROWS))


def test_a_reader_goes_to_another_device_without_accelerate(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "accelerate", None)
    frozen = Reader(model("deberta"), EXACT).frozen
    frozen.device = torch.device("meta")
    assert {weight.device.type for weight in frozen.module.parameters()} == {"meta"}
