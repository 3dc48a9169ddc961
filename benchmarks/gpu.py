"""The GPU rows of the speed table, on random weights: python -m benchmarks.gpu"""

import copy
import random
import sys
import tempfile
from functools import partial

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from benchmarks.plain import plain_batches
from benchmarks.timing import best_of, network_training_rates
from haludet.reading.reader import Reader
from haludet.reading.settings import Runtime
from haludet.records.record import Record


def random_mistral(folder):
    """Mistral-7B's configuration with a one-word-a-token tokenizer; the weights stay on the GPU."""
    words = ["<unk>", "Question:", "Answer:", "Correct?", *(f"w{n}" for n in range(31_996))]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    wrapped = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="<unk>", pad_token="<unk>"
    )
    wrapped.save_pretrained(folder)
    config = transformers.MistralConfig(sliding_window=None, max_position_embeddings=32_768)
    config.save_pretrained(folder)
    with torch.device("cuda"):
        return (
            transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
            .eval()
            .requires_grad_(False)
        )


def random_rows(count, answers):
    """39 tokens a row on average, with lengths spread as in question answering."""
    rng = random.Random(0)

    def text(mean):
        length = max(1, round(rng.lognormvariate(np.log(mean) - 0.18, 0.6)))
        return " ".join(f"w{rng.randrange(31_996)}" for _ in range(length))

    questions = [text(26) for _ in range(count // answers)]
    return [
        Record(question=question, answer=text(11)) for question in questions for _ in range(answers)
    ]


def reading():
    with tempfile.TemporaryDirectory() as folder:
        model = random_mistral(folder)
        apart, pairs = random_rows(4_000, 1), random_rows(4_000, 2)
        print(
            "mean tokens a row:",
            np.mean([len(f"{r.question} {r.answer}".split()) + 2 for r in apart]),
        )
        for size, rows in ((1, apart[:60]), (32, apart[:640])):
            seconds = best_of(2, partial(plain_batches, model, Reader(folder), rows, size))
            print(f"plain batches of {size}: {len(rows) / seconds:.1f} rows/s", flush=True)
        for compiled in (False, True):
            reader = Reader(folder, Runtime(compile=compiled))
            reader.frozen.module = reader.frozen.with_fast_kernels(copy.deepcopy(model))
            for name, rows in (("one answer a question", apart), ("two answers a question", pairs)):
                seconds = best_of(2, lambda rows=rows, r=reader: sum(1 for _ in r.read(rows)))
                print(
                    f"haludet, compile={compiled}, {name}: {len(rows) / seconds:.0f} rows/s",
                    flush=True,
                )


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), torch.__version__, transformers.__version__)
    if "reading" in sys.argv or len(sys.argv) == 1:
        reading()
    if "training" in sys.argv or len(sys.argv) == 1:
        eager, ours = network_training_rates(torch.device("cuda"), steps=100)
        print(
            f"paper network, steps of five folds a second: {eager:.1f} eager, {ours:.1f} "
            f"haludet, {ours / eager:.1f}x"
        )
