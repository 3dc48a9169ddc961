"""What text is searched by: keywords for exact matches, and word vectors for like meanings."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import regex

from haludet.arrays import Array
from haludet.reading.settings import ReaderSpec
from haludet.records.text import UNSPACED, fold

if TYPE_CHECKING:
    from haludet.reading.embedder import Embedder

EMBEDDER = ReaderSpec(
    model="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    window=512,
)
"""The model that the bundled detectors use too, so that it is downloaded and loaded once."""
WIDTH = 384

_STEM_LETTERS = 6
_COMMON, _RARE = 7.5, 12.0
"""A word's rarity in nats."""
_UNRELATED, _SYNONYM, _ALIKE = 0.13, 0.3, 0.55
"""Cosines of word vectors."""
_BEST_OTHER_WORD = 0.8
_SAMPLED_TEXTS, _VOCABULARY, _SYNONYMS = 4_000, 30_000, 3
_NUMBER = r"\d+(?:[.,]\d+)*"
_KEYWORD = regex.compile(
    # Korean has spaces, but joins its particles to the word before.
    rf"([{UNSPACED}\p{{Hangul}}ー][{UNSPACED}\p{{Hangul}}ー\p{{M}}]*)|({_NUMBER})"
    # Arabic joins its article to the front, where it would fill the stem.
    rf"|(?:[وبفك]?ال(?=\p{{L}}{{2}}))?([[\p{{L}}\p{{M}}]--[{UNSPACED}\p{{Hangul}}]]+)",
    regex.V1,
)
_WORD = regex.compile(
    rf"([{UNSPACED}ー][{UNSPACED}ー\p{{M}}]{{0,200}})"
    rf"|({_NUMBER}|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{1,40}})",
    regex.V1,
)


def _embedder() -> Embedder:
    # An update that finds nothing new should not wait for PyTorch.
    from haludet.reading.embedder import shared_embedder

    return shared_embedder(EMBEDDER, "auto")


def keywords(text: str) -> list[str]:
    """Numbers, the starts of words, and pairs of characters where there are no spaces.

    A word's start serves as its stem, so nobody has to know which language a text is in.
    """
    found: list[str] = []
    for unspaced, number, word in _KEYWORD.findall(unicodedata.normalize("NFC", fold(text))):
        if unspaced:
            found += [unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1))]
        else:
            found.append(number[:40] or word[:_STEM_LETTERS])
    return found


def _words(text: str) -> list[str]:
    """The text's distinct words, in lower case."""
    found: list[str] = []
    for unspaced, word in _WORD.findall(text.lower()):
        if unspaced:
            found += [unspaced[start:end] for start, end in _embedder().pieces(unspaced)]
        else:
            found.append(word)
    return list(dict.fromkeys(found))


def _vectors(words: list[str]) -> tuple[Array, Array]:
    """Each word's vector and rarity, in its more usual case: the model knows "Jahre" but not "jahre"."""
    vectors, rarity, tokens = _embedder().words(words)
    in_pieces = np.array([at for at in np.flatnonzero(tokens > 1) if words[at].islower()], int)
    if len(in_pieces):
        capital, own_rarity, own_tokens = _embedder().words([words[at].title() for at in in_pieces])
        is_whole = own_tokens == 1
        vectors[in_pieces[is_whole]] = capital[is_whole]
        rarity[in_pieces[is_whole]] = own_rarity[is_whole]
    vectors[[not word for word in words]] = 0
    return vectors, rarity


def _likeness(cosines: Array) -> Array:
    """The credit for a similar word, from its cosine. An exact match would get 1."""
    likeness: Array = np.clip((cosines - _UNRELATED) / (_ALIKE - _UNRELATED), 0, 1)
    return _BEST_OTHER_WORD * likeness


class WordVectors(NamedTuple):
    """The V distinct words of several texts."""

    words: list[str]
    vectors: Array
    """[V, WIDTH], of unit length."""
    weights: Any
    """[texts, V], sparse: how much each of a text's words says. Common words say little."""

    @classmethod
    def of(
        cls, texts: Sequence[str], look_up: Callable[[list[str]], tuple[Array, Array]] = _vectors
    ) -> WordVectors:
        from scipy.sparse import csr_array  # Slow to import, and only documents need it.

        numbers = {"": 0}  # Stands in for the words of a text that has none.
        rows = [[numbers.setdefault(w, len(numbers)) for w in _words(t)] or [0] for t in texts]
        vectors, rarity = look_up(list(numbers))
        weights = np.clip((rarity - _COMMON) / (_RARE - _COMMON), 0.05, 1)
        columns = np.fromiter(chain.from_iterable(rows), np.int64)
        starts = np.cumsum([0, *map(len, rows)])
        shape = len(texts), len(numbers)
        return cls(list(numbers), vectors, csr_array((weights[columns], columns, starts), shape))

    def by_text(self) -> Array:
        """[texts, WIDTH]: a unit vector for each whole text. No layer of the model runs."""
        sums = self.weights @ self.vectors
        return np.asarray(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9))

    def weights_in(self, text: int) -> dict[str, float]:
        own = slice(*self.weights.indptr[text : text + 2])
        pairs = zip(self.weights.indices[own], self.weights.data[own], strict=True)
        return {self.words[number]: float(weight) for number, weight in pairs}

    def covered_by(self, others: WordVectors) -> Array:
        """[texts, other texts]: the share of a text's words that the other has, or has words like."""
        cosines = self.vectors @ others.vectors.T
        alike = _likeness(cosines)
        alike[[word[:1].isdigit() for word in self.words]] = 0  # 30 is not like 40.
        alike[cosines > 0.999] = 1
        best = np.maximum.reduceat(alike[:, others.weights.indices], others.weights.indptr[:-1], 1)
        return np.asarray(self.weights @ best / self.weights.sum(axis=1)[:, None])


class Vocabulary:
    """A library's most frequent words, in which to find synonyms for query words that it lacks."""

    def __init__(self, texts: Sequence[str]) -> None:
        sample = texts[:: max(len(texts) // _SAMPLED_TEXTS, 1)]
        counts = Counter(word for text in sample for word in _words(text) if not word[0].isdigit())
        self._words = ["", *(word for word, _ in counts.most_common(_VOCABULARY))]
        self._numbers = {word: at for at, word in enumerate(self._words)}
        self._vectors, self._rarity = _vectors(self._words)

    def look_up(self, words: list[str]) -> tuple[Array, Array]:
        """The words' vectors and rarities, reused where known: computing them is most of a search's time."""
        numbers = np.array([self._numbers.get(word, -1) for word in words])
        vectors, rarity, new = self._vectors[numbers], self._rarity[numbers], numbers < 0
        if new.any():
            vectors[new], rarity[new] = _vectors(list(compress(words, new)))
        return vectors, rarity

    def nearest(self, vectors: Array) -> list[dict[str, float]]:
        """For each word's vector, its translations or synonyms, and how alike each is."""
        cosines = vectors @ self._vectors.T
        count = min(_SYNONYMS, len(self._words))
        best = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
        return [
            {self._words[at]: float(_likeness(row[at])) for at in own if row[at] > _SYNONYM}
            for row, own in zip(cosines, best, strict=True)
        ]
