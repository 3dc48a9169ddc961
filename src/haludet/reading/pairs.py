"""A fine-tuned encoder's reading of a claim beside its evidence."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from haludet.arrays import Array
from haludet.errors import HaludetError
from haludet.reading.cache import ReadingCache
from haludet.reading.hardware import common_size
from haludet.reading.model import FrozenModel
from haludet.reading.pair_encoding import EVIDENCE, JUDGED, EncodedPair, Pair, batch_of, encode_pair
from haludet.reading.pair_network import PairNetwork, Tuning
from haludet.reading.settings import ReaderSpec, Runtime

PAIR_VERSION = 2
"""Raise it when a pair's reading changes, so that caches miss."""

_BATCH_TOKENS = {"cpu": 768, "cuda": 32_768, "mps": 4_096}
_PAIRS_AT_ONCE = {"cpu": 128, "cuda": 2_048, "mps": 256}


@dataclass(frozen=True)
class PairReading:
    """T is the judged tokens of the claim, and E the tokens of the evidence."""

    by_head: Array
    """Log-odds that the claim is wrong, from each head that read it. The last one counts."""
    contradicted: Array
    """[1]: log-odds, as against unsupported."""
    offsets: Array
    """[T, 2]: each token's characters in the claim."""
    wrong_tokens: Array
    """[T]: log-odds."""
    evidence_offsets: Array
    """[E, 2]"""
    deciding_tokens: Array
    """[E]: the chance that each is in the text that decides."""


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


def stacked(states: Sequence[Tensor], width: int) -> Tensor:
    """[pairs, width, features], from each pair's own states."""
    table = torch.nn.utils.rnn.pad_sequence(list(states), batch_first=True)
    return torch.nn.functional.pad(table, (0, 0, 0, width - table.shape[1]))


class PairReader:
    def __init__(
        self, spec: ReaderSpec, runtime: Runtime, tuning: Tuning, exits: Sequence[float] = ()
    ) -> None:
        """A pair stops at an early head if its log-odds there are below that head's entry in `exits`."""
        self._frozen, self._tuning = pair_encoder(spec, runtime, tuning.changes), tuning
        self._frozen.check_layers(tuning.head_layers)
        self.spec, self._exits = (
            self._frozen.spec,
            dict(zip(tuning.head_layers, exits, strict=False)),
        )
        self.pairs_at_once = _PAIRS_AT_ONCE[self._frozen.device.type]
        """Enough to batch well."""
        self.layers_run = 0
        """How many tokens, padding included, have gone through a layer."""
        self._lock = threading.Lock()

    @cached_property
    def _network(self) -> PairNetwork:
        network = PairNetwork(self._frozen.module, self._frozen.blocks, self._tuning)
        return network.eval().requires_grad_(False)

    @cached_property
    def _identity(self) -> str:
        tuned = f"{self._tuning.digest} {self._exits}"
        return f"{self.spec.identity} {self._frozen.dtype} pair {PAIR_VERSION} {tuned}"

    def read(
        self, pairs: Sequence[Pair], cache: ReadingCache | None = None
    ) -> Iterator[PairReading]:
        """One reading for each pair, in order. None depends on the pairs beside it."""
        for start in range(0, len(pairs), self.pairs_at_once):
            chunk = pairs[start : start + self.pairs_at_once]
            keys = {pair: f"{self._identity} {tuple(pair)!r}" if cache else "" for pair in chunk}
            found = {
                pair: cache.get(key, PairReading) if cache else None for pair, key in keys.items()
            }
            missing = [pair for pair, reading in found.items() if reading is None]
            for pair, fresh in zip(
                missing, self._read(missing, cache) if missing else (), strict=True
            ):
                found[pair] = cache.put(keys[pair], fresh) if cache else fresh
            yield from (reading for pair in chunk if (reading := found[pair]))

    def _read(self, pairs: Sequence[Pair], cache: ReadingCache | None) -> list[PairReading]:
        """From head to head. The pairs that go on are batched anew."""
        waiting = {at: encode_pair(pair, self._frozen) for at, pair in enumerate(pairs)}
        so_far: dict[int, list[float]] = {at: [] for at in waiting}
        states: dict[int, Tensor] = {}
        readings: dict[int, PairReading] = {}
        first = 1
        for last in self._tuning.head_layers:
            for rows, width in list(batches(waiting, self._frozen)):
                if cache:
                    cache.between_batches()
                batch = batch_of([waiting[at] for at in rows], width, self._frozen)
                with self._lock, torch.inference_mode():
                    before = stacked([states.pop(at) for at in rows], width) if first > 1 else None
                    after = self._network.states(batch, range(first, last + 1), before)[last]
                    outputs = [x.cpu().numpy() for x in self._network.outputs(last, after, batch)]
                    self.layers_run += len(rows) * width * (last + 1 - first)
                for at, own, wrong, *rest in zip(rows, after, *outputs, strict=True):
                    so_far[at].append(wrong)
                    if last == self._tuning.head_layers[-1] or wrong < self._exits.get(
                        last, -np.inf
                    ):
                        readings[at] = _reading(waiting.pop(at), so_far[at], *rest)
                    else:
                        states[at] = own[: len(waiting[at].ids)]
            first = last + 1
        return [readings[at] for at in range(len(pairs))]


def _reading(
    pair: EncodedPair, by_head: list[float], contradicted: float, wrong: Array, deciding: Array
) -> PairReading:
    judged, evidence = np.flatnonzero(pair.parts == JUDGED), np.flatnonzero(pair.parts == EVIDENCE)
    return PairReading(
        by_head=np.array(by_head, np.float32),
        contradicted=np.array([contradicted], np.float32),
        offsets=pair.offsets[judged],
        wrong_tokens=wrong[judged],
        evidence_offsets=pair.offsets[evidence],
        deciding_tokens=np.exp(deciding[evidence]),
    )
