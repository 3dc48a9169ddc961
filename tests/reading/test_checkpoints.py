"""Unusual checkpoints, changed ones, and libraries that have changed under us."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import haludet
from haludet.errors import HaludetError
from haludet.reading import deberta, products
from haludet.reading.reader import Reader
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.records.record import Record
from tests import tiny

EXACT = Runtime(precision="float32", device="cpu")
ROWS = [Record(question="Who?", answer="Ann"), Record(question="When?", answer="In 1912. " * 9)]


def states(folder, runtime=EXACT):
    return np.concatenate([reading.states for reading in Reader(str(folder), runtime).read(ROWS)])


def test_a_model_that_narrows_its_last_states_is_read_before_that(model):
    reader, seen = Reader(model("opt-350m"), EXACT), []
    stock = transformers.AutoModelForCausalLM.from_pretrained(model("opt-350m"))
    stock.model.decoder.layers[-1].register_forward_hook(lambda _m, _i, out: seen.append(out))
    (window,) = reader.frozen.layout.tokenize(ROWS[:1])[0].windows
    with torch.no_grad():
        stock(torch.tensor([window.ids]))
    reading = next(reader.read(ROWS))
    np.testing.assert_allclose(reading.states[:, -1], seen[0][0, window.answer], atol=1e-4)


def test_an_encoder_whose_tokenizer_states_no_length_reads_a_long_row(model):
    reader = Reader(model("camembert"), EXACT)
    (reading,) = reader.read([Record(answer="Yes", context=("x" * (3 * 512),))])
    assert reader.spec.window == 512 and reading.windows[0] > 3
    (full,) = reader.read([Record(answer="x" * 509)])
    assert full.windows[0] == 1


def test_a_checkpoint_that_is_already_quantized_reads(model, tmp_path):
    folder = shutil.copytree(model("wide"), tmp_path / "small")
    settings = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    transformers.AutoModelForCausalLM.from_pretrained(
        model("wide"), quantization_config=settings, device_map="cpu"
    ).save_pretrained(folder)
    plain = states(model("wide"))
    assert 0 < np.linalg.norm(states(folder) - plain) / np.linalg.norm(plain) < 0.5
    with pytest.raises(HaludetError, match="small is already quantized"):
        Reader(ReaderSpec(model=str(folder), quantization="int8"))


def test_gemma_3n_is_refused_by_name(model, tmp_path):
    folder = shutil.copytree(model("llama"), tmp_path / "gemma")
    transformers.AutoConfig.for_model("gemma3n_text").save_pretrained(folder)
    with pytest.raises(HaludetError, match="gemma keeps several states"):
        Reader(str(folder))


def test_a_changed_tokenizer_is_refused_and_one_saved_again_is_not(model, tmp_path):
    folder = Path(shutil.copytree(model("llama"), tmp_path / "reader"))
    haludet.train(tiny.toy_rows(60), folder).save_pretrained(tmp_path / "detector")
    stored = json.loads((folder / "tokenizer.json").read_text())
    (folder / "tokenizer.json").write_text(json.dumps(stored, indent=7))
    haludet.Detector.from_pretrained(tmp_path / "detector")
    words = stored["model"]["vocab"]
    words["q"], words["z"] = words["z"], words["q"]
    (folder / "tokenizer.json").write_text(json.dumps(stored))
    with pytest.raises(HaludetError, match=r"tokenizer in .*reader has changed"):
        haludet.Detector.from_pretrained(tmp_path / "detector")


def gone(*_):
    raise AttributeError("no such kernel")


@pytest.mark.parametrize(
    ("name", "module", "function", "broken", "said"),
    [
        ("llama", products, "fastest_product", gone, "no such kernel"),
        ("llama", products, "fastest_product", lambda x, w: 1.1 * x @ w.T, "differ"),
        ("deberta", deberta, "_diagonals", lambda x: x[..., : x.shape[-2]], "differ"),
    ],
)
def test_kernels_that_fail_or_differ_give_way_to_the_stock_ones(
    model, monkeypatch, caplog, name, module, function, broken, said
):
    expected = states(model(name))
    assert not caplog.text
    monkeypatch.setattr(module, function, broken)
    np.testing.assert_allclose(states(model(name)), expected, atol=1e-4)
    assert said in caplog.text
