"""An encoder's reading of a claim beside its evidence."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor

from haludet.arrays import Array
from haludet.errors import HaludetError
from haludet.reading.batching import padded
from haludet.reading.cache import ReadingCache
from haludet.reading.hardware import common_size
from haludet.reading.model import FrozenModel
from haludet.reading.settings import ReaderSpec, Runtime

PAIR_VERSION = 1
"""Raise it when a pair's reading changes, so that caches miss."""

# Middle layers align the two texts, and the last ones judge them.
_DEPTHS = (0.5, 9 / 12, 10 / 12, 11 / 12, 1.0)
_PAIRS_AT_ONCE = 192


class Pair(NamedTuple):
    evidence: str
    claim: str


@dataclass(frozen=True)
class PairReading:
    """T is the claim's tokens, E the evidence's, L the kept layers and D the reader's width."""

    offsets: Array
    """[T, 2]: each token's characters in the claim."""
    evidence_offsets: Array
    """[E, 2]"""
    states: Array
    """[T, L, D]"""
    anchors: Array
    """[2, L, D]: the first token's state, and the mean of the evidence's."""
    similarity: Array
    """[L, T, E]: cosines between the claim's tokens and the evidence's."""
    inference: Array
    """[3]: log-probabilities of entailment, neutral and contradiction; zeros without an NLI head."""


class PairReader:
    def __init__(
        self, spec: ReaderSpec, runtime: Runtime | None = None, layers: Sequence[int] | None = None
    ) -> None:
        runtime = runtime or Runtime()
        self._frozen = frozen = FrozenModel(spec, runtime, with_inference_head=True)
        if frozen.causal:
            raise HaludetError(
                f"Checking claims needs an encoder, and {frozen.name} is a causal model."
            )
        self.spec, self.runtime = frozen.spec, runtime
        self.has_inference_head = bool(frozen.inference_classes)
        self.layers = tuple(
            sorted({*(layers or (max(1, round(d * frozen.depth)) for d in _DEPTHS))})
        )
        frozen.check_layers(self.layers)
        self.token_budget = runtime.token_budget or (
            16_384 if frozen.device.type == "cuda" else 768
        )
        self.tokens_run = 0
        """How many tokens, padding included, have gone through the model."""
        self._lock = threading.Lock()

    def cache_key(self, pair: Pair) -> str:
        return f"{self.spec.identity} {self._frozen.dtype} pair {PAIR_VERSION} {self.layers} {tuple(pair)!r}"

    def read(
        self, pairs: Sequence[Pair], cache: ReadingCache | None = None
    ) -> Iterator[PairReading]:
        """One reading for each pair, in order. None depends on the pairs beside it."""
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            chunk = pairs[start : start + _PAIRS_AT_ONCE]
            found = {
                pair: cache.get(self.cache_key(pair), PairReading) if cache else None
                for pair in dict.fromkeys(chunk)
            }
            missing = [pair for pair, reading in found.items() if reading is None]
            for pair, fresh in self._read(missing):
                found[pair] = cache.put(self.cache_key(pair), fresh) if cache else fresh
            yield from (reading for pair in chunk if (reading := found[pair]))

    def _encode(self, pair: Pair) -> Encoding:
        """The evidence is what gets cut, should a small window not hold both."""
        layout = self._frozen.layout
        evidence, claim = (layout.tokenizer.encode(text, add_special_tokens=False) for text in pair)
        room = layout.window - layout.tokenizer.num_special_tokens_to_add(is_pair=True)
        claim.truncate(room - min(len(evidence), room // 4))
        evidence.truncate(room - len(claim))
        both: Encoding = layout.tokenizer.post_process(evidence, claim)
        return both

    def _read(self, pairs: list[Pair]) -> Iterator[tuple[Pair, PairReading]]:
        waiting = sorted(((self._encode(pair), pair) for pair in pairs), key=lambda e: len(e[0]))
        while waiting:
            width = min(common_size(len(waiting[-1][0])), self._frozen.layout.window)
            batch = [waiting.pop()]
            slack = 16 if self._frozen.device.type == "cpu" else width
            while (
                waiting
                and (len(batch) + 1) * width <= self.token_budget
                and len(waiting[-1][0]) > width - slack
            ):
                batch.append(waiting.pop())
            with self._lock, torch.inference_mode():
                readings = self._run([encoding for encoding, _ in batch], width)
            yield from zip((pair for _, pair in batch), readings, strict=True)

    def _run(self, encodings: list[Encoding], width: int) -> list[PairReading]:
        frozen = self._frozen
        inputs = {
            "input_ids": padded([each.ids for each in encodings], width, frozen.pad_id),
            "attention_mask": padded([each.attention_mask for each in encodings], width),
        }
        if frozen.layout.uses_token_types:
            inputs["token_type_ids"] = padded([each.type_ids for each in encodings], width)
        output = frozen.module(
            **{name: torch.from_numpy(ids).to(frozen.device) for name, ids in inputs.items()},
            output_hidden_states=True,
        )
        self.tokens_run += len(encodings) * width
        states = torch.stack([output.hidden_states[layer] for layer in self.layers], 1).float()
        inference = (
            output.logits.float().log_softmax(-1)[:, frozen.inference_classes]
            if frozen.inference_classes
            else torch.zeros(len(encodings), 3)
        )
        return [
            _reading(*row) for row in zip(encodings, states.cpu(), inference.cpu(), strict=True)
        ]


def _reading(encoding: Encoding, states: Tensor, inference: Tensor) -> PairReading:
    """`states` is [layers, tokens, width]."""
    text = np.flatnonzero(np.logical_not(encoding.special_tokens_mask))
    # The claim is the last run of tokens between the special ones.
    border = np.flatnonzero(np.diff(text, prepend=-2) > 1)[-1] if len(text) else 0
    evidence, claim = text[:border], text[border:]
    centred = states[:, text] - states[:, text].mean(1, keepdim=True)
    unit = torch.nn.functional.normalize(centred, dim=-1)
    offsets = np.array(encoding.offsets, np.int32)
    return PairReading(
        offsets=offsets[claim],
        evidence_offsets=offsets[evidence],
        states=states[:, claim].transpose(0, 1).numpy(),
        anchors=torch.stack([states[:, 0], states[:, evidence].mean(1).nan_to_num()]).numpy(),
        similarity=(unit[:, border:] @ unit[:, :border].mT).numpy(),
        inference=inference.numpy(),
    )
