"""What all methods in a comparison share: one reader, its cached readings and one set of samples."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol, Self

from haludet.arrays import Array
from haludet.errors import HaludetError
from haludet.generation.journal import Journalled
from haludet.generation.local import LocalModel
from haludet.generation.prompts import answer_request
from haludet.probing.features.tokens import Example, read_examples
from haludet.reading.cache import ReadingCache
from haludet.reading.reader import Reader
from haludet.records.record import Record

SAMPLES = 10
NLI_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
Resource = Literal["reading", "bare reading", "samples"]


class Workbench:
    def __init__(
        self,
        reader: Reader,
        cache: ReadingCache | None = None,
        passages: Sequence[str] = (),
        nli_model: str = NLI_MODEL,
    ) -> None:
        self.reader, self.cache = reader, cache or ReadingCache()
        self.passages, self.nli_model = passages, nli_model

    @property
    def folder(self) -> Path:
        """Where samples and finished methods' scores are kept."""
        return self.cache.folder / "comparisons"

    @cached_property
    def bare_reader(self) -> Reader:
        """For the methods that were published with no examples and no chat template."""
        return self.reader.with_bare_prompt()

    def examples(self, records: Sequence[Record], bare: bool = False) -> Iterator[Example]:
        return read_examples(self.bare_reader if bare else self.reader, records, None, self.cache)

    def need_causal(self) -> None:
        if not self.reader.frozen.causal:
            raise HaludetError("This method needs a causal reader.")

    @cached_property
    def writer(self) -> Journalled:
        self.need_causal()
        name = hashlib.sha256(repr(self.reader.spec).encode()).hexdigest()[:16]
        return Journalled(LocalModel(self.reader.frozen), self.folder / f"{name}.samples")

    def samples(
        self, records: Sequence[Record], writer: Journalled | None = None
    ) -> list[list[str]]:
        """Ten of the reader's own answers to each row's question, at temperature 0.5."""
        requests = [
            answer_request(r, 0.5, seed, max_tokens=16) for r in records for seed in range(SAMPLES)
        ]
        texts = [
            reply.text if reply.ending != "failed" else ""
            for reply in (writer or self.writer).ask(requests, "Sampling")
        ]
        return [
            [text or "?" for text in texts[at : at + SAMPLES]]
            for at in range(0, len(texts), SAMPLES)
        ]


class Baseline(Protocol):
    """A method to compare. It is built from a `Workbench`, once for each split."""

    passes: float
    """Sequences that go through a model for each row."""
    uses: tuple[Resource, ...]
    """The shared work that counts towards its time."""

    def fit(self, records: Sequence[Record], labels: Array) -> Self: ...

    def score(self, records: Sequence[Record]) -> Array:
        """Higher means more likely hallucinated."""


Factory = Callable[[Workbench], Baseline]


class Method:
    """A base for baselines: one reading a row, and nothing to learn."""

    passes: float = 1
    uses: tuple[Resource, ...] = ("reading",)

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench

    def fit(self, records: Sequence[Record], labels: Array) -> Self:
        return self
