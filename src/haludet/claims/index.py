"""A row's statements, arranged so that any claim's words can be matched against all of them at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby, pairwise

import numpy as np
import regex

from haludet.arrays import Array
from haludet.claims.quantities import Quantity
from haludet.claims.sentences import opening
from haludet.claims.statements import Statement, statements
from haludet.claims.terms import Term, terms
from haludet.claims.units import MONTHS, Unit
from haludet.reading.embedder import Embedder
from haludet.records.languages import identify
from haludet.records.record import Passage

_NAME = regex.compile(r"(?<=[\p{L}\p{N},] )\p{Lu}\p{L}")
_OPENING_WORDS = 6
_UNRELATED, _ALIKE = 0.13, 0.55
"""Cosines of word vectors."""
_PART_OF, _OTHER_VALUE = 0.8, 0.2


@dataclass(frozen=True)
class Matches:
    """How well each of a text's N terms is matched, from 0 to 1, where there are S statements."""

    terms: list[Term]
    weights: Array
    """[N]: how much each term says. Common words say little."""
    is_name: Array
    """[N]: it has a capital in mid-sentence. "Pro" is a common word, but a telling name."""
    tokens: int
    in_text: Array
    """[N, S]"""
    in_headings: Array
    """[N, S]"""

    @cached_property
    def anywhere(self) -> Array:
        """[N, S]: in a statement's text or its headings."""
        return np.maximum(self.in_text, self.in_headings)


def _implied(term: Term) -> list[str]:
    """2024-04-24 also says April, 24 and 2024."""
    quantity = term.quantity
    if quantity is None:
        return []
    month = int(quantity.key[-5:-3]) if quantity.kind == "date" else 0
    return [*sorted(quantity.parts), *MONTHS[month - 1 : month]]


def _joined(own: Sequence[Term]) -> list[str]:
    """A key's words may be one word in prose: "Take Out" and "takeout". The last term is its value."""
    return [own[-3].key + own[-2].key] if len(own) > 2 else []


def _with_openings(own: list[Statement]) -> list[Statement]:
    """A passage without a title usually names its subject at the start."""
    if not own or own[0].is_field or any(statement.headings for statement in own[:2]):
        return own
    subject = (opening(own[0].text, _OPENING_WORDS),)
    return [own[0], *(replace(each, headings=each.headings or subject) for each in own[1:])]


def _wording(statement: Statement) -> object:
    is_long = len(statement.text) > 60 and not statement.is_field
    return statement.text, () if is_long else statement.headings


class _Postings:
    """Which words each of several texts holds."""

    def __init__(self, rows: Sequence[Iterable[int]]) -> None:
        # Word 0 matches nothing, and keeps a row from being empty.
        lists = [[0, *row] for row in rows]
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        self.words = np.fromiter(chain.from_iterable(lists), np.int64)
        self.starts = np.cumsum(lengths) - lengths

    def best(self, by_word: Array) -> Array:
        """From [N, words] to [N, texts]."""
        return np.maximum.reduceat(by_word[:, self.words], self.starts, axis=1)


class EvidenceIndex:
    def __init__(self, found: Sequence[Statement], lang: str | None, embedder: Embedder) -> None:
        self.statements, self.lang, self._embedder = list(found), lang, embedder
        self.terms = [
            # JSON and tables made by programs write numbers the English way.
            terms(each.text, "en" if each.is_json else lang, embedder)
            for each in self.statements
        ]
        headings = list(dict.fromkeys(each.headings for each in self.statements))
        self.heading_terms = {each: terms(" ".join(each), lang, embedder) for each in headings}
        self._meanings: dict[int, Array] = {}
        self._words: dict[str, int] = {"": 0}
        by_statement = zip(self.statements, self.terms, strict=True)
        self._texts = _Postings(
            [self._numbered(own, _joined(own) * bool(each.flag)) for each, own in by_statement]
        )
        self._headings = _Postings(list(map(self._numbered, self.heading_terms.values())))
        places = {heading: at for at, heading in enumerate(headings)}
        self.heading_of = np.array([places[each.headings] for each in self.statements], int)
        wordings: dict[object, int] = {}
        self.wording_of = np.array(
            [wordings.setdefault(_wording(each), len(wordings)) for each in self.statements]
        )
        """Statements that only repeat each other have the same number."""
        self._vectors, _, counts = embedder.words(list(self._words))
        self._is_value = np.array([any(map(str.isdigit, word)) for word in self._words])
        self._vectors[self._is_value] = self._vectors[0] = 0
        counts[0] = 2  # Punctuation
        self.tokens = np.add.reduceat(counts[self._texts.words], self._texts.starts)
        """Roughly what each statement costs to read."""
        by_heading = np.add.reduceat(counts[self._headings.words], self._headings.starts)
        self.heading_tokens = by_heading[self.heading_of] - 2
        self.is_field = np.array([each.is_field for each in self.statements])
        self.is_data = bool(self.is_field.mean() > 0.25)
        sizes = [len(list(own)) for _, own in groupby(each.passage for each in self.statements)]
        self.passage_starts = np.cumsum([0, *sizes[:-1]])
        self.passage_of = np.repeat(np.arange(len(sizes)), sizes)

    @classmethod
    def of(cls, context: Sequence[Passage], lang: str | None, embedder: Embedder) -> EvidenceIndex:
        lang = identify(max((passage.text for passage in context), key=len, default="")) or lang
        by_passage = [statements(each.text, at, lang) for at, each in enumerate(context)]
        if sum(map(bool, by_passage)) > 1:
            by_passage = list(map(_with_openings, by_passage))
        found = list(chain.from_iterable(by_passage))
        # Passages without a word in them support nothing.
        return cls(found or [Statement(0, 0, 0, "…")], lang, embedder)

    def _numbered(self, own: list[Term], others: Sequence[str] = ()) -> list[int]:
        keys = chain((key for term in own for key in (term.key, *_implied(term))), others)
        return [self._words.setdefault(key, len(self._words)) for key in keys]

    @cached_property
    def _quantities(self) -> dict[str, dict[Unit | None, Quantity]]:
        found: dict[str, dict[Unit | None, Quantity]] = {}
        for term in chain(*self.terms, *self.heading_terms.values()):
            if term.quantity:
                found.setdefault(term.key, {})[term.quantity.unit] = term.quantity
        return found

    def by_passage(self, by_statement: Array) -> Array:
        """The best of each passage's statements, along the last axis."""
        return np.maximum.reduceat(by_statement, self.passage_starts, axis=-1)

    def values_in(self, chosen: Iterable[int]) -> list[Quantity]:
        return [term.quantity for at in chosen for term in self.terms[at] if term.quantity]

    def holds(self, quantity: Quantity) -> bool:
        """Whether any passage has this very value."""
        return any(map(quantity.same_amount, self._quantities.get(quantity.key, {}).values()))

    def closeness(self, text: str, chosen: Sequence[int]) -> Array:
        """Cosines of whole sentences. It runs a model, so it is for a few statements at a time."""
        missing = [at for at in chosen if at not in self._meanings]
        said = (self.statements[at] for at in missing)
        texts = [
            text,
            *(": ".join([*each.headings[-1:] * each.is_field, each.text]) for each in said),
        ]
        vectors = np.hsplit(self._embedder.sentences(texts), 2)[1]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        self._meanings |= zip(missing, vectors[1:], strict=True)
        return np.asarray(np.stack([self._meanings[at] for at in chosen]) @ vectors[0])

    def match(self, text: str, lang: str | None) -> Matches:
        own = terms(text, lang, self._embedder) or [Term(0, len(text), text.lower())]
        vectors, surprise, counts = self._embedder.words([term.key for term in own])
        cosines = vectors @ self._vectors.T
        by_word = 0.9 * np.clip((cosines - _UNRELATED) / (_ALIKE - _UNRELATED), 0, 1)
        weights = np.clip((surprise - 7.5) / 4.5, 0.05, 1.0)
        for at, term in enumerate(own):
            if term.quantity:
                # Another value in the same place is what would contradict it.
                by_word[at] = _OTHER_VALUE * self._is_value
                parts = [self._words[key] for key in _implied(term) if key in self._words]
                by_word[at, parts] = _PART_OF if term.quantity.kind == "number" else 0.5
                weights[at] = 0.6 if term.quantity.in_words else 1.0
            if term.key and term.key in self._words:
                by_word[at, self._words[term.key]] = 1
        for at, (first, second) in enumerate(pairwise(own)):
            if text[first.end : second.start] == "-" and first.key + second.key in self._words:
                by_word[at : at + 2, self._words[first.key + second.key]] = 1  # Wi-Fi and WiFi
        is_name = np.array([bool(_NAME.match(text, term.start)) for term in own])
        in_headings = self._headings.best(by_word)[:, self.heading_of]
        return Matches(
            own, weights, is_name, int(counts.sum()), self._texts.best(by_word), in_headings
        )
