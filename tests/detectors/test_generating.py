import numpy as np
import pytest
import torch
import transformers

import haludet
from haludet.reading.reader import Reader
from haludet.reading.reading import ReadingParts
from haludet.reading.settings import Runtime
from haludet.reading.writing import write_and_read
from haludet.records.record import Record
from tests import tiny

EXACT = Runtime(precision="float32", device="cpu")
LETTERS = [*range(67, 93)]


def only_letters(_row, ids):
    """A random model's bytes are seldom text. The answer starts after a space, as the prompt's do."""
    return LETTERS if ids[-1] in (*LETTERS, 223) else [223]


@pytest.mark.parametrize("name", ["llama", "gpt2", "gemma3", "convolving", "opt-350m"])
@pytest.mark.parametrize("as_tokenized", [True, False])
def test_the_states_of_writing_are_those_of_reading(model, name, as_tokenized):
    reader, calls = Reader(model(name), EXACT), []
    stock = transformers.AutoModelForCausalLM.from_pretrained(model(name))
    stock.register_forward_hook(
        lambda _m, _a, given, _o: calls.append(given["input_ids"].shape[1]), with_kwargs=True
    )
    # A second space before the answer is stripped, so its tokens are no longer the ones written.
    allowed = only_letters if as_tokenized else lambda _, ids: [223] if ids[-2] != 223 else LETTERS
    options = {"max_new_tokens": 9, "prefix_allowed_tokens_fn": allowed}
    parts = ReadingParts(reader.standard_layers)
    text, written = write_and_read(stock, reader.frozen, "Who?", parts, options)
    (read,) = reader.read([Record(question="Who?", answer=text)])
    assert text and (calls[-1] <= len("x\nCorrect?")) == as_tokenized
    for part in ("states", "anchors", "alignment", "predictions", "trajectory", "global_values"):
        np.testing.assert_allclose(getattr(written, part), getattr(read, part), 2e-3, 2e-3)


def test_a_loaded_model_is_the_only_one_that_runs(detector_folder, model):
    detector = haludet.Detector.from_pretrained(detector_folder, precision="float32")
    stock = transformers.AutoModelForCausalLM.from_pretrained(model("llama"))
    options = {"max_new_tokens": 6, "prefix_allowed_tokens_fn": only_letters}
    text, verdict = haludet.generate(stock, "What is item 3 called?", detector, **options)
    assert "module" not in vars(detector.checkers[0].models.frozen)
    checked = detector.check(question="What is item 3 called?", answer=text)
    assert verdict.probability == pytest.approx(checked.probability, abs=1e-4)
    assert (verdict.verdict, verdict.answer) == (checked.verdict, text)


def test_a_real_model_answers_and_is_judged_as_check_would(bundled):
    name, question = "HuggingFaceTB/SmolLM2-360M-Instruct", "What is the capital of France?"
    text, verdict = haludet.generate(name, question, bundled, max_new_tokens=16)
    checked = bundled.check(question=question, answer=text)
    assert "Paris" in text and verdict.verdict == checked.verdict
    assert verdict.probability == pytest.approx(checked.probability, abs=0.02)


def test_another_model_is_refused(detector, model, tmp_path):
    with pytest.raises(haludet.HaludetError, match="train a detector with this model"):
        haludet.generate(tiny.build("gpt2", tmp_path), "Who?", detector)
    tuned = transformers.AutoModelForCausalLM.from_pretrained(model("llama"))
    with torch.no_grad():
        tuned.model.layers[-1].mlp.up_proj.weight.mul_(1.1)
    with pytest.raises(haludet.HaludetError, match="weights and the quantization"):
        haludet.generate(tuned, "Who?", detector)
    with pytest.raises(haludet.HaludetError, match="leave out beams"):
        haludet.generate(model("llama"), "Who?", detector, num_beams=2)
