"""A fine-tuned encoder's reading of a claim beside its evidence."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from haludet.arrays import Array
from haludet.errors import HaludetError
from haludet.reading.cache import ReadingCache
from haludet.reading.hardware import common_size
from haludet.reading.model import FrozenModel
from haludet.reading.pair_encoding import EVIDENCE, JUDGED, EncodedPair, Pair, batch_of, encode_pair
from haludet.reading.pair_network import PairNetwork, Tuning
from haludet.reading.settings import ReaderSpec, Runtime

PAIR_VERSION = 4
"""Raise it when a pair's reading changes, so that caches miss."""

_BATCH_TOKENS = {"cpu": 768, "cuda": 32_768, "mps": 4_096}
_PAIRS_AT_ONCE = {"cpu": 128, "cuda": 2_048, "mps": 256}


@dataclass(frozen=True)
class PairReading:
    """T is the judged tokens of the claim, and E the tokens of the evidence."""

    wrong: Array
    """[1]: log-odds."""
    contradicted: Array
    """[1]: log-odds, as against unsupported."""
    wrong_tokens: Array
    """[T]: log-odds."""
    deciding_tokens: Array
    """[E]: the chance that each is in the text that decides."""
    offsets: Array
    """[T, 2]: each token's characters in the claim."""
    evidence_offsets: Array
    """[E, 2]"""


def pair_encoder(spec: ReaderSpec, runtime: Runtime, changes: Mapping[str, Array]) -> FrozenModel:
    if spec.quantization in ("8bit", "4bit"):
        raise HaludetError(f"A reader of claims is fine-tuned, so it can't be {spec.quantization}.")
    # An encoder fits on one device, and its changes need the weights at hand.
    frozen = FrozenModel(spec, runtime.model_copy(update={"device_map": None}), changes)
    if frozen.causal:
        raise HaludetError(
            f"Checking claims needs an encoder, and {frozen.name} is a causal model."
        )
    return frozen


def batches(
    encoded: Mapping[int, EncodedPair], frozen: FrozenModel
) -> Iterator[tuple[list[int], int]]:
    """The keys of pairs that are about as long as each other, and the width to pad them to."""
    budget = frozen.runtime.token_budget or _BATCH_TOKENS[frozen.device.type]
    waiting = sorted(encoded, key=lambda at: len(encoded[at].ids))
    while waiting:
        width = min(common_size(len(encoded[waiting[-1]].ids)), frozen.layout.window)
        shortest = width - 16 if frozen.device.type == "cpu" else 0
        batch = [waiting.pop()]
        while (
            waiting
            and (len(batch) + 1) * width <= budget
            and len(encoded[waiting[-1]].ids) > shortest
        ):
            batch.append(waiting.pop())
        yield batch, width


class PairReader:
    def __init__(self, spec: ReaderSpec, runtime: Runtime, tuning: Tuning) -> None:
        self._frozen, self._tuning = pair_encoder(spec, runtime, tuning.changes), tuning
        self.spec = self._frozen.spec
        self.pairs_at_once = _PAIRS_AT_ONCE[self._frozen.device.type]
        """Enough to batch well."""
        self.tokens_run = 0
        """How many tokens, padding included, have gone through the model."""
        self._lock = threading.Lock()

    @cached_property
    def _network(self) -> PairNetwork:
        network = PairNetwork(self._frozen.module, self._frozen.blocks, self._tuning)
        return network.eval().requires_grad_(False)

    def load(self) -> None:
        """Now, and not on the first reading."""
        with self._lock:
            self._network  # noqa: B018

    @cached_property
    def _identity(self) -> str:
        return (
            f"{self.spec.identity} {self._frozen.dtype} pair {PAIR_VERSION} {self._tuning.digest}"
        )

    def read(
        self, pairs: Sequence[Pair], cache: ReadingCache | None = None
    ) -> Iterator[PairReading]:
        """One reading for each pair, in order. None depends on the pairs beside it."""
        for start in range(0, len(pairs), self.pairs_at_once):
            chunk = pairs[start : start + self.pairs_at_once]
            keys = {pair: f"{self._identity} {tuple(pair)!r}" if cache else "" for pair in chunk}
            found = {pair: cache.get(k, PairReading) if cache else None for pair, k in keys.items()}
            missing = [pair for pair, reading in found.items() if reading is None]
            for pair, fresh in zip(missing, self._read(missing, cache), strict=True):
                found[pair] = cache.put(keys[pair], fresh) if cache else fresh
            yield from (reading for pair in chunk if (reading := found[pair]))

    def _read(self, pairs: Sequence[Pair], cache: ReadingCache | None) -> list[PairReading]:
        encoded = {at: encode_pair(pair, self._frozen) for at, pair in enumerate(pairs)}
        readings = {}
        for rows, width in batches(encoded, self._frozen):
            if cache:
                cache.between_batches()
            batch = batch_of([encoded[at] for at in rows], width, self._frozen)
            with self._lock, torch.inference_mode():
                outputs = [part.cpu().numpy() for part in self._network(batch)]
                self.tokens_run += len(rows) * width
            for at, *own in zip(rows, *outputs, strict=True):
                readings[at] = _reading(encoded[at], *own)
        return [readings[at] for at in encoded]


def _reading(
    pair: EncodedPair, wrong: Array, contradicted: Array, tokens: Array, deciding: Array
) -> PairReading:
    judged, evidence = np.flatnonzero(pair.parts == JUDGED), np.flatnonzero(pair.parts == EVIDENCE)
    return PairReading(
        wrong=np.array([wrong]),
        contradicted=np.array([contradicted]),
        wrong_tokens=tokens[judged],
        deciding_tokens=np.exp(deciding[evidence]),
        offsets=pair.offsets[judged],
        evidence_offsets=pair.offsets[evidence],
    )
