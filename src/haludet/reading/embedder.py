"""Vectors for words and sentences, in which translations and paraphrases lie close together."""

import json
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import chain

import numpy as np
import torch
from tokenizers import Tokenizer

from haludet.arrays import Array
from haludet.reading.batching import alike_lengths, padded
from haludet.reading.model import FrozenModel
from haludet.reading.settings import ReaderSpec, Runtime

_SENTENCE_TOKENS = 96
_BATCH_TOKENS = 2048
_CENTRE_ROWS = slice(4, 4004)


class Embedder:
    def __init__(self, spec: ReaderSpec, device: str = "auto") -> None:
        # Always float32: its small differences decide which evidence a claim is read with.
        self._frozen = FrozenModel(spec, Runtime(device=device, precision="float32"))
        self.spec = self._frozen.spec
        self._tokenizer: Tokenizer = self._frozen.layout.tokenizer
        self._lock = threading.Lock()

    @cached_property
    def _table(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The input embeddings, and the direction that all of them share."""
        with self._lock:
            table = self._frozen.module.get_input_embeddings().weight.detach().cpu()
        return table, table[_CENTRE_ROWS].mean(0)

    @cached_property
    def _surprise(self) -> Array:
        """Minus the log-probability of each token, which a unigram tokenizer keeps."""
        model = json.loads(self._tokenizer.model.__getstate__())
        return np.array([-score for _, score in model["vocab"]], np.float32)

    def pieces(self, text: str) -> list[tuple[int, int]]:
        """Word-like ranges of a text that has no spaces."""
        offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
        return list({start: (start, end) for start, end in offsets if end > start}.values())

    def words(self, words: Sequence[str]) -> tuple[Array, Array, Array]:
        """For each word: a unit vector, how rare it is in nats, and its number of tokens.

        No layer of the model runs, so a whole book takes under a second.
        """
        encodings = self._tokenizer.encode_batch_fast(list(words), add_special_tokens=False)
        # A word of a script without spaces would otherwise share a bare space token with all others.
        space = self._tokenizer.token_to_id("▁") or 0
        tokens = [[id_ for id_ in each.ids if id_ != space] or [space] for each in encodings]
        counts = np.fromiter(map(len, tokens), np.int64, len(tokens))
        ids = np.fromiter(chain.from_iterable(tokens), np.int64)
        starts, (table, centre) = np.cumsum(counts) - counts, self._table
        means = torch.nn.functional.embedding_bag(
            torch.from_numpy(ids), table, torch.from_numpy(starts), mode="mean"
        )
        vectors = torch.nn.functional.normalize(means - centre).numpy()
        return vectors, np.add.reduceat(self._surprise[ids], starts), counts

    def sentences(self, texts: Sequence[str]) -> Array:
        """[texts, 2 × width]: each text's mean state in the middle layer and in the last."""
        encodings = self._tokenizer.encode_batch_fast(list(texts))
        rows = [each.ids[:-1][:_SENTENCE_TOKENS] + each.ids[-1:] for each in encodings]
        vectors = np.zeros((len(rows), 2 * self._frozen.config.hidden_size), np.float32)
        for batch in filter(None, alike_lengths(rows, _BATCH_TOKENS)):
            with self._lock, torch.inference_mode():
                ids = torch.from_numpy(padded([rows[at] for at in batch], fill=-1))
                ids = ids.to(self._frozen.device)
                real = ids >= 0
                layers = self._frozen.module(
                    ids.clamp(min=0), real.long(), output_hidden_states=True
                ).hidden_states
                states = torch.cat([layers[len(layers) // 2], layers[-1]], -1)
                means = (states * real[..., None]).sum(1) / real.sum(1, keepdim=True)
                vectors[batch] = means.cpu().numpy()
        return vectors


@cache
def shared_embedder(spec: ReaderSpec, device: str = "auto") -> Embedder:
    """One copy for all detectors in the process."""
    return Embedder(spec, device)
