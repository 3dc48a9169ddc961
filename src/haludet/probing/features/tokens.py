"""What an answer's text says about each of its tokens, whichever model read it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from haludet.arrays import Array
from haludet.errors import HaludetError, RowError
from haludet.learning.probes import unit_states
from haludet.progress import track
from haludet.reading.cache import ReadingCache
from haludet.reading.reader import Reader
from haludet.reading.reading import Reading, ReadingParts
from haludet.records.record import Record
from haludet.records.text import DEBRIS, WORD, fold, sentences

WORDING = (
    "word_in_question", "word_like_question", "pair_in_question",
    "word_in_context", "word_like_context", "pair_in_context", "triple_in_context",
    "is_word", "number", "capital", "repeated", "pair_repeated", "word_length",
    "starts_word", "blank", "debris", "rarity",
    "position", "from_start", "from_end", "sentence", "position_in_sentence",
)  # fmt: skip
_WORD_VALUES = WORDING.index("starts_word")


class _Source:
    """A question or a context, as sets to look words up in."""

    def __init__(self, text: str) -> None:
        self.sequence: list[str] = WORD.findall(fold(text))
        self.words = set(self.sequence)
        self.pairs = set(zip(self.sequence, self.sequence[1:], strict=False))
        self.pieces = {piece for word in self.words for piece in _pieces(word)}

    def likeness(self, word: str) -> float:
        """From 0 to 1, the share of a word's 4-grams that the source has. Numbers must match exactly."""
        if word in self.words or word[:1].isdigit():
            return float(word in self.words)
        pieces = _pieces(word)
        return sum(piece in self.pieces for piece in pieces) / len(pieces)


def _pieces(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[at : at + 4] for at in range(max(len(padded) - 3, 1))]


def _word_values(record: Record, spelled: list[str]) -> Array:
    question, context = _Source(record.question), _Source(record.evidence)
    folded = [fold(word) for word in spelled]
    seen: set[object] = set()
    rows = []
    for at, word in enumerate(folded):
        before = (folded[at - 1] if at else "", word)
        after = (word, folded[at + 1] if at + 1 < len(folded) else "")
        rows.append(
            [
                word in question.words,
                question.likeness(word),
                before in question.pairs or after in question.pairs,
                word in context.words,
                context.likeness(word),
                before in context.pairs or after in context.pairs,
                before in context.pairs and after in context.pairs,
                True,
                word[:1].isdigit(),
                spelled[at][0].isupper(),
                word in seen,
                before in seen,
                min(len(word), 12) / 12,
            ]
        )
        seen.update((word, before))
    return np.array([*rows, [0] * _WORD_VALUES], dtype=np.float32)


@dataclass(frozen=True)
class Example:
    """A record with its reading: all that a head sees."""

    record: Record
    reading: Reading

    @cached_property
    def sentence_of(self) -> Array:
        starts = [start for start, _ in sentences(self.record.answer)]
        last_characters = np.maximum(self.reading.offsets[:, 1] - 1, 0)
        numbers = np.searchsorted(starts, last_characters, side="right")
        return np.asarray(np.unique(numbers, return_inverse=True)[1])

    @cached_property
    def wording(self) -> Array:
        """[tokens, len(WORDING)]"""
        answer, offsets = self.record.answer, self.reading.offsets
        matches = list(WORD.finditer(answer))
        word_at = np.full(len(answer) + 1, -1)
        for number, match in enumerate(matches):
            word_at[match.start() : match.end()] = number
        debris = np.zeros(len(answer) + 1, dtype=bool)
        for match in DEBRIS.finditer(answer):
            debris[match.start() : match.end()] = True
        word = np.array([word_at[start:end].max(initial=-1) for start, end in offsets])
        count, position = len(offsets), np.arange(len(offsets))
        sentence = self.sentence_of
        first = np.searchsorted(sentence, sentence)
        of_tokens: list[Any] = [
            (word >= 0) & (np.diff(word, prepend=-1) != 0),
            [not answer[start:end].strip() for start, end in offsets],
            debris[np.maximum(offsets[:, 1] - 1, 0)],
            # Vocabularies are ordered roughly by frequency.
            np.log1p(self.reading.token_ids) / 10,
            (position + 0.5) / count,
            np.log1p(position.clip(max=200)) / 5,
            np.log1p((count - 1 - position).clip(max=200)) / 5,
            np.log1p(sentence.clip(max=10)),
            (position - first + 0.5) / np.bincount(sentence)[sentence],
        ]
        of_words = _word_values(self.record, [match[0] for match in matches])[word]
        return np.column_stack([of_words, *of_tokens]).astype(np.float32)

    def column(self, name: str) -> Array:
        return self.wording[:, WORDING.index(name)]

    @cached_property
    def novelty(self) -> Array:
        """Token weights that sum to 1, highest on words that the question lacks: they carry the claim."""
        new = self.column("is_word") * (1 - self.column("word_like_question"))
        named = np.maximum(self.column("number"), self.column("capital"))
        weights = 0.01 + new * (0.25 + named) * (1 - 0.7 * self.column("repeated"))
        return np.asarray(weights / weights.sum())

    @cached_property
    def measures(self) -> Array:
        """[tokens, F]: everything known of each token besides its states."""
        reading = self.reading
        alignment = reading.alignment.reshape(len(reading.offsets), -1)
        return np.column_stack([self.wording, alignment, reading.predictions])

    @cached_property
    def states(self) -> Array:
        """[tokens, layers, D], each of unit size."""
        return unit_states(self.reading.states)

    def per_token(self, characters: Array) -> Array:
        """The mean of per-character values over each token's visible characters."""
        visible = np.array([not character.isspace() for character in self.record.answer]) + 1e-3
        totals, counts = (np.r_[0, np.cumsum(v)] for v in (characters * visible, visible))
        starts, ends = self.reading.offsets.T
        return np.asarray(
            (totals[ends] - totals[starts]) / np.maximum(counts[ends] - counts[starts], 1e-9)
        )


Examples = Callable[[], Iterable[Example]]
"""Training rows that can be gone through again, since their states need not fit in memory."""


def read_examples(
    reader: Reader,
    records: Sequence[Record],
    parts: ReadingParts | None,
    cache: ReadingCache | None,
) -> Iterator[Example]:
    """Each record with its reading. An unreadable row is an error: dropping it would bias the result."""
    for record, reading in zip(records, reader.read(records, parts, cache), strict=True):
        if isinstance(reading, RowError):
            raise HaludetError(f"Row {record.id}: {reading}")
        yield Example(record, reading)


def fill_cache(
    reader: Reader, records: Sequence[Record], parts: ReadingParts, cache: ReadingCache
) -> None:
    """Read what the cache lacks, so that a stopped run resumes and later passes cost nothing."""
    missing = reader.unread(records, parts, cache)
    for _ in track(read_examples(reader, missing, parts, cache), "Reading", len(missing)):
        pass
