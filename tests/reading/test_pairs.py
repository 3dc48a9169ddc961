import numpy as np
import pytest
import torch
import transformers

from haludet.reading.cache import MemoryCache, ReadingCache
from haludet.reading.layer_range import LayerRange
from haludet.reading.pair_encoding import Pair, batch_of, encode_pair
from haludet.reading.pair_network import Tuning
from haludet.reading.pairs import PairReader, pair_encoder
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.reading.trainable_pairs import TrainablePairs

RUNTIME = Runtime(precision="float32")
PAIRS = [
    Pair("A pen costs $12. " * times, claim, bytes(range(1, len(claim) + 1)), 3)
    for times, claim in ((1, "So it costs $9."), (4, "So: a pen is cheap"), (2, "So, yes"))
]


def randomly_tuned(folder, first=1):
    frozen = pair_encoder(ReaderSpec(model=folder), RUNTIME, {})
    start = Tuning(hinted_layer=first)
    torch.manual_seed(0)
    reader = TrainablePairs(frozen, start, first, 4, ReadingCache())
    with torch.no_grad():
        for parameter in reader.parameters.values():
            parameter.add_(0.05 * torch.randn_like(parameter))
    return reader


@pytest.mark.parametrize("name", ["deberta", "xlm-roberta", "modernbert"])
def test_layers_run_in_parts_give_the_stock_states(model, name):
    encoder = transformers.AutoModel.from_pretrained(model(name)).eval()
    inputs = {"input_ids": torch.tensor([[0, 40, 41, 42, 2]]), "attention_mask": torch.ones(1, 5)}
    blocks = pair_encoder(ReaderSpec(model=model(name)), RUNTIME, {}).find_blocks(encoder)
    stock = []
    for block in blocks:
        block.register_forward_hook(lambda _, __, out: stock.append(out[0].reshape(1, 5, -1)))
    with torch.no_grad():
        encoder(**inputs)
        first, _, last = stock
        upper = LayerRange(encoder, blocks)(inputs, range(2, 4), lambda _: first)
    assert torch.allclose(upper, last, atol=1e-6)


@pytest.mark.parametrize(("name", "first"), [("deberta", 1), ("deberta", 2), ("modernbert", 2)])
def test_merged_weights_read_as_the_trained_ones_did(model, name, first):
    trained = randomly_tuned(model(name), first)
    encoded = [encode_pair(pair, trained.frozen) for pair in PAIRS]
    with torch.no_grad():
        outputs = trained(encoded, batch_of(encoded, 96, trained.frozen))
    reader = PairReader(trained.frozen.spec, RUNTIME, trained.tuning())
    read = np.array([reading.wrong[0] for reading in reader.read(PAIRS)])
    assert read == pytest.approx(outputs.wrong.cpu().numpy(), abs=5e-3)
    assert read.std() > 0.02


def test_a_reader_offers_to_pause_before_each_batch(model):
    class Counting(MemoryCache):
        pauses = 0

        def between_batches(self):
            self.pauses += 1

    trained, cache = randomly_tuned(model("deberta")), Counting()
    one_at_a_time = RUNTIME.model_copy(update={"token_budget": 1})
    list(PairReader(trained.frozen.spec, one_at_a_time, trained.tuning()).read(PAIRS, cache))
    assert cache.pauses == len(PAIRS)


def test_a_small_window_cuts_the_evidence_and_keeps_the_claim(model):
    frozen = pair_encoder(ReaderSpec(model=model("deberta"), window=40), RUNTIME, {})
    encoded = encode_pair(PAIRS[1], frozen)
    assert len(encoded.ids) == 40 and encoded.hints[encoded.hints > 0].tolist() == [*range(1, 19)]
    assert (encoded.parts == 3).sum() == len(PAIRS[1].claim) - 3
