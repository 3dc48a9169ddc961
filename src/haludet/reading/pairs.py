"""A fine-tuned encoder's reading of a claim beside its evidence."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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

PAIR_VERSION = 3
"""Raise it when a pair's reading changes, so that caches miss."""

_BATCH_TOKENS = {"cpu": 768, "cuda": 32_768, "mps": 4_096}
_PAIRS_AT_ONCE = {"cpu": 128, "cuda": 2_048, "mps": 256}


@dataclass(frozen=True)
class PairReading:
    """From the H heads that read it, of which the last counts.

    T is the judged tokens of the claim, and E the tokens of the evidence.
    """

    wrong: Array
    """[H]: log-odds."""
    contradicted: Array
    """[H]: log-odds, as against unsupported."""
    wrong_tokens: Array
    """[H, T]: log-odds."""
    deciding_tokens: Array
    """[H, E]: the chance that each is in the text that decides."""
    offsets: Array
    """[T, 2]: each token's characters in the claim."""
    evidence_offsets: Array
    """[E, 2]"""

    def stopped_by(self, limits: Sequence[float]) -> "PairReading | None":
        """Up to the first head that is below its limit. None if it would have to be read further."""
        below = self.wrong < limits[: len(self.wrong)]
        names = "wrong", "contradicted", "wrong_tokens", "deciding_tokens"
        kept = {name: getattr(self, name)[: below.argmax() + 1] for name in names}
        return replace(self, **kept) if below.any() else None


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
    def __init__(self, spec: ReaderSpec, runtime: Runtime, tuning: Tuning) -> None:
        self._frozen, self._tuning = pair_encoder(spec, runtime, tuning.changes), tuning
        self._frozen.check_layers(tuning.head_layers)
        self.spec = self._frozen.spec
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
        return (
            f"{self.spec.identity} {self._frozen.dtype} pair {PAIR_VERSION} {self._tuning.digest}"
        )

    def read(
        self, pairs: Sequence[Pair], cache: ReadingCache | None = None, exits: Sequence[float] = ()
    ) -> Iterator[PairReading]:
        """One reading for each pair, in order. None depends on the pairs beside it.

        A pair stops at an early head if its log-odds there are below that head's entry in `exits`.
        """
        limits = [*exits, *[-np.inf] * len(self._tuning.head_layers)]
        limits[len(self._tuning.head_layers) - 1 :] = [np.inf]

        def stored(key: str) -> PairReading | None:
            reading = cache.get(key, PairReading) if cache else None
            return reading and reading.stopped_by(limits)

        for start in range(0, len(pairs), self.pairs_at_once):
            chunk = pairs[start : start + self.pairs_at_once]
            keys = {pair: f"{self._identity} {tuple(pair)!r}" if cache else "" for pair in chunk}
            found = {pair: stored(key) for pair, key in keys.items()}
            missing = [pair for pair, reading in found.items() if reading is None]
            for pair, fresh in zip(missing, self._read(missing, limits, cache), strict=True):
                found[pair] = cache.put(keys[pair], fresh) if cache else fresh
            yield from (reading for pair in chunk if (reading := found[pair]))

    def _read(
        self, pairs: Sequence[Pair], limits: Sequence[float], cache: ReadingCache | None
    ) -> list[PairReading]:
        """From head to head. The pairs that go on are batched anew."""
        encoded = [encode_pair(pair, self._frozen) for pair in pairs]
        waiting, first = dict(enumerate(encoded)), 1
        by_head: list[list[Sequence[Array]]] = [[] for _ in pairs]
        states: dict[int, Tensor] = {}
        for last, limit in zip(self._tuning.head_layers, limits, strict=True):
            for rows, width in list(batches(waiting, self._frozen)):
                if cache:
                    cache.between_batches()
                batch = batch_of([waiting[at] for at in rows], width, self._frozen)
                with self._lock, torch.inference_mode():
                    before = stacked([states.pop(at) for at in rows], width) if first > 1 else None
                    after = self._network.states(batch, range(first, last + 1), before)[last]
                    outputs = [x.cpu().numpy() for x in self._network.outputs(last, after, batch)]
                    self.layers_run += len(rows) * width * (last + 1 - first)
                for at, own, *said in zip(rows, after, *outputs, strict=True):
                    by_head[at].append(said)
                    if said[0] < limit:
                        del waiting[at]
                    else:
                        states[at] = own[: len(encoded[at].ids)]
            first = last + 1
        return list(map(_reading, encoded, by_head))


def _reading(pair: EncodedPair, by_head: Sequence[Sequence[Array]]) -> PairReading:
    judged, evidence = np.flatnonzero(pair.parts == JUDGED), np.flatnonzero(pair.parts == EVIDENCE)
    wrong, contradicted, tokens, deciding = zip(*by_head, strict=True)
    return PairReading(
        wrong=np.array(wrong),
        contradicted=np.array(contradicted),
        wrong_tokens=np.array([each[judged] for each in tokens]),
        deciding_tokens=np.exp([each[evidence] for each in deciding]),
        offsets=pair.offsets[judged],
        evidence_offsets=pair.offsets[evidence],
    )
