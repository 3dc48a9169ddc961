"""Records in, readings out: in order, a chunk at a time, and never dependent on neighbours."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from haludet.errors import HaludetError, RowError, first_line
from haludet.reading.batching import PackedSequence, packed_sequences, single_sequences, take_batch
from haludet.reading.cache import ReadingCache
from haludet.reading.forward import Pass, WindowValues
from haludet.reading.hardware import is_out_of_memory
from haludet.reading.layout import LAYOUT_VERSION, TokenizedRow, Window
from haludet.reading.merging import Merger
from haludet.reading.model import FrozenModel
from haludet.reading.reading import Reading, ReadingParts
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.records.record import Record

# A causal model knows most in its middle layers, and an encoder relates two texts in its last.
_CAUSAL_DEPTHS = (1 / 3, 0.5, 0.6, 0.7, 5 / 6, 1.0)
_ENCODER_DEPTHS = (1 / 3, 0.5, 0.75, 5 / 6, 11 / 12, 1.0)

_SEQUENCE_WIDTH = 256
_LOGITS_PER_BATCH = 2**29


class Reader:
    def __init__(self, spec: ReaderSpec | str, runtime: Runtime | None = None) -> None:
        runtime = runtime or Runtime()
        self.frozen = FrozenModel(
            ReaderSpec(model=spec) if isinstance(spec, str) else spec, runtime
        )
        self.spec = self.frozen.spec
        on_gpu = self.frozen.device.type == "cuda"
        self.token_budget = runtime.token_budget or min(
            16_384 if on_gpu else 1_024,
            _LOGITS_PER_BATCH // (self.frozen.vocabulary if self.frozen.causal else 1),
        )
        self.standard_layers = self.layers_at(
            _CAUSAL_DEPTHS if self.frozen.causal else _ENCODER_DEPTHS
        )
        """Cached readings hold these at least, so that recipes and baselines can share them."""
        self.tokens_run = 0
        """How many tokens, padding included, have gone through the model."""
        self.lock = threading.RLock()
        """Held while the model runs, because reading puts hooks on it."""

    def with_bare_prompt(self) -> Reader:
        """The same weights with the paper's prompt: no examples, and no chat template."""
        spec = self.spec.model_copy(update={"primed": False, "chat": False})
        if spec == self.spec:
            return self
        bare = Reader(spec, self.frozen.runtime)
        bare.frozen.lender, bare.lock = self.frozen, self.lock
        return bare

    def layers_at(self, depths: Iterable[float]) -> tuple[int, ...]:
        return tuple(sorted({max(1, math.floor(d * self.frozen.depth + 0.5)) for d in depths}))

    def read(
        self,
        records: Iterable[Record],
        parts: ReadingParts | None = None,
        cache: ReadingCache | None = None,
    ) -> Iterator[Reading | RowError]:
        """One result for each record. A row that can't be read gives its error in its place."""
        parts = parts or ReadingParts(self.standard_layers)
        self.frozen.check_layers(parts.layers)
        for chunk in self._chunks(records):
            yield from self._cached(chunk, parts, cache) if cache else self._read(chunk, parts)

    def _chunks(self, records: Iterable[Record]) -> Iterator[list[Record]]:
        """Enough rows to sort and pack well, and few enough that their states stay small."""
        chunk: list[Record] = []
        characters = 0
        for record in records:
            chunk.append(record)
            characters += len(record.answer) + 40 + sum(map(len, record.passages)) // 50
            if characters > 16 * max(self.token_budget, 1_024):
                yield chunk
                chunk, characters = [], 0
        if chunk:
            yield chunk

    def cached_parts(self, parts: ReadingParts) -> ReadingParts:
        return ReadingParts(tuple(sorted({*parts.layers, *self.standard_layers})))

    def cache_key(self, record: Record, parts: ReadingParts) -> str:
        layers = self.cached_parts(parts).layers
        return f"{self.spec.identity} {self.frozen.dtype} {LAYOUT_VERSION} {layers} {record.fingerprint}"

    def unread(
        self, records: Iterable[Record], parts: ReadingParts, cache: ReadingCache
    ) -> list[Record]:
        return [record for record in records if self.cache_key(record, parts) not in cache]

    def _cached(
        self, records: list[Record], parts: ReadingParts, cache: ReadingCache
    ) -> Iterator[Reading | RowError]:
        keys = [self.cache_key(record, parts) for record in records]
        by_key = dict(zip(keys, records, strict=True))
        found: dict[str, Reading | RowError | None] = {
            key: cache.get(key, Reading) for key in by_key
        }
        missing = [key for key, reading in found.items() if reading is None]
        fresh = self._read([by_key[key] for key in missing], self.cached_parts(parts))
        for key, result in zip(missing, fresh, strict=True):
            found[key] = cache.put(key, result) if isinstance(result, Reading) else result
        for key in keys:
            known = found[key]
            assert known is not None
            yield known.keeping(parts.layers) if isinstance(known, Reading) else known

    def _read(self, records: list[Record], parts: ReadingParts) -> list[Reading | RowError]:
        rows = self.frozen.layout.tokenize(records)
        mergers = [
            Merger(row, parts.layers) if isinstance(row, TokenizedRow) else row for row in rows
        ]
        windows, owners = [], []
        for row, merger in zip(rows, mergers, strict=True):
            if isinstance(row, TokenizedRow) and isinstance(merger, Merger):
                windows += row.windows
                owners += [(merger, number) for number in range(len(row.windows))]
        if windows:
            with self.lock:
                for member, values in self._run(self._sequences(windows), windows, parts):
                    merger, number = owners[member]
                    merger.add(number, values)
        return [merger.reading() if isinstance(merger, Merger) else merger for merger in mergers]

    def _sequences(self, windows: list[Window]) -> list[PackedSequence]:
        if len(windows) == 1 or not self._packs:
            return single_sequences(windows)
        width = _SEQUENCE_WIDTH * (1 + self.spec.primed)  # Every sequence repeats the primer.
        return packed_sequences(windows, min(width, self.token_budget), self.frozen.full_attention)

    def _run(
        self, sequences: list[PackedSequence], windows: Sequence[Window], parts: ReadingParts
    ) -> Iterator[tuple[int, WindowValues]]:
        # Our packing mask would override a sliding window, so longer sequences go in batches apart.
        for long in (True, False):
            waiting = [
                sequence
                for sequence in sequences
                if (len(sequence.ids) > self.frozen.full_attention) == long
            ]
            waiting.sort(key=lambda sequence: -len(sequence.ids))
            running: deque[Pass] = deque()
            while waiting or running:
                # The next batch starts before the last one is collected, to keep a GPU busy.
                if waiting and len(running) < 2:
                    running.extend(self._start(waiting, windows, parts))
                else:
                    finished = running.popleft()
                    yield from zip(finished.members, finished.results(), strict=True)

    def _start(
        self, waiting: list[PackedSequence], windows: Sequence[Window], parts: ReadingParts
    ) -> list[Pass]:
        """Start the next batch and take it off `waiting`; or, out of memory, ask for less."""
        batch = take_batch(waiting, self.token_budget)
        tokens = len(batch) * len(batch[0].ids)
        try:
            started = Pass(self.frozen, batch, windows, parts)
        except (RuntimeError, IndexError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise HaludetError(
                    f"{self.spec.model} can't serve as a reader ({first_line(error)}): use another."
                ) from error
            if len(batch) == 1:
                if len(batch[0].members) == 1:
                    raise HaludetError(
                        f"{self.spec.model} ran out of memory on one row of {tokens} tokens: use "
                        "a smaller reader, quantization or a device map."
                    ) from error
                waiting[:1] = [PackedSequence.of([member], windows) for member in batch[0].members]
                waiting.sort(key=lambda sequence: -len(sequence.ids))
            self.token_budget = max(1, tokens // 2)
            return []
        del waiting[: len(batch)]
        self.tokens_run += started.tokens
        return [started]

    @cached_property
    def _packs(self) -> bool:
        """Whether this model keeps packed rows apart. Recurrent layers and ALiBi do not."""
        if not self.frozen.causal:
            return False
        pairs = (("Who?", "An old red fox"), ("Who?", "Nobody"), ("Who?", "An owl sat there"))
        rows = self.frozen.layout.tokenize([Record(question=q, answer=a) for q, a in pairs])
        windows = [row.windows[0] for row in rows if isinstance(row, TokenizedRow)]
        parts = ReadingParts((self.frozen.depth,), trajectory=False, predictions=False)
        sequence = PackedSequence.of(range(len(windows)), windows)
        target = sequence.members[-1]
        # The same sequence with the other branches scrambled: the shapes match, so any change is a leak.
        own = set(sequence.paths[-1].tolist())
        ids = [id_ if slot in own else sequence.ids[0] for slot, id_ in enumerate(sequence.ids)]
        scrambled = PackedSequence(ids, sequence.positions, sequence.members, sequence.paths)
        try:
            *_, packed, _, _, changed = Pass(
                self.frozen, [sequence, scrambled], windows, parts
            ).results()
            (alone,) = Pass(
                self.frozen, [PackedSequence.of([target], windows)], windows, parts
            ).results()
        except HaludetError:
            raise
        except Exception:  # Models reject a four-dimensional mask in many ways.
            return False

        def differs(other: WindowValues) -> float:
            gap = np.linalg.norm(packed["states"] - other["states"])
            return float(gap / np.linalg.norm(other["states"]))

        exact = self.frozen.dtype == torch.float32 and self.spec.quantization is None
        return differs(changed) < (1e-5 if exact else 1e-2) and differs(alone) < (
            1e-4 if exact else 0.1
        )
