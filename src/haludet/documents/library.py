"""A user's documents, ready to be searched."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from haludet.arrays import Array
from haludet.documents.indexing import documents_in, update
from haludet.documents.keyword_search import KeywordSearch
from haludet.documents.store import FORMAT, Contents, store_at, store_in_memory
from haludet.documents.words import WIDTH, Vocabulary, WordVectors, keywords
from haludet.errors import HaludetError, require
from haludet.records.languages import identify
from haludet.records.record import Passage, Record

_KEYWORD_SHARE = 0.6
_KEYWORD_SCORES = 200
_CANDIDATES = 10
"""Chunks that each query takes from each kind of search."""
_FEWEST_BY_VECTOR = 120
"""The least that vector search returns in all: across languages, the right chunk often ranks low."""


class Hits(NamedTuple):
    passages: list[Passage]
    scores: Array
    """[queries, passages]: near 0 for unrelated text, and about 1 where all of the query is found."""


def _keyword_weights(text: str, word_weights: dict[str, float]) -> dict[str, float]:
    """Keyword weights, low for common words: BM25 finds "der" and "und" rare in an English folder."""
    weights = dict.fromkeys(keywords(text), 1.0)
    for word, weight in word_weights.items():
        if len(own := keywords(word)) == 1 and own[0] in weights and not word[0].isdigit():
            weights[own[0]] = weight
    return weights


class Library:
    """Searchable documents. A library never changes once open, so threads can share it."""

    def __init__(self, contents: Contents) -> None:
        listed = repr((FORMAT, sorted(contents.digests.values()))).encode()
        self.revision: str = hashlib.sha256(listed).hexdigest()[:16]
        """Changes when a document's name or content does."""
        self.unreadable: dict[str, str] = contents.unreadable
        """Why each file, or a part of it, could not be read, by its name in the folder."""

        # Copies of one text would crowd out all others. The first file's is kept.
        chunks = list({chunk.text: chunk for chunk in reversed(contents.chunks)}.values())[::-1]
        self._passages = [Passage(text=chunk.text, source=chunk.source) for chunk in chunks]
        self._keywords = KeywordSearch(chunk.keywords for chunk in chunks)
        vectors = np.frombuffer(b"".join(chunk.vector for chunk in chunks), "<f2")
        self._vectors = vectors.reshape(-1, WIDTH).astype(np.float32)
        self._vocabulary = Vocabulary([chunk.text for chunk in chunks])

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """A folder of documents, which is indexed in memory, or an index that `haludet index` saved."""
        path = Path(path)
        if not path.exists():
            raise HaludetError(f"{path} does not exist: name a folder of documents, or an index.")
        require("tantivy", "documents")  # Fail now, not after reading a large folder.
        if path.is_dir():
            with store_in_memory() as store:
                update(store, path, documents_in(path))
                contents = store.contents()
        else:
            with store_at(path) as store:
                contents = store.contents()
        if not contents.chunks:
            raise HaludetError(f"The index {path} was never finished: run haludet index again.")
        return cls(contents)

    def __len__(self) -> int:
        """Its number of distinct chunks."""
        return len(self._passages)

    def as_records(self) -> list[Record]:
        """A row without an answer for each chunk, in the group of its file."""
        return [
            Record(
                id=str(at),
                answer="",
                context=(each,),
                group=str(each.source).partition(",")[0],
                lang=identify(each.text),
            )
            for at, each in enumerate(self._passages)
        ]

    def _nearest(self, vectors: Array) -> list[int]:
        count = min(max(_CANDIDATES, _FEWEST_BY_VECTOR // len(vectors)), len(self))
        closeness = vectors @ self._vectors.T
        return list(np.argpartition(-closeness, count - 1, axis=1)[:, :count].ravel())

    def _by_keyword(self, queries: Sequence[str], words: WordVectors) -> Iterator[dict[int, float]]:
        # A word that no document has may be in another language, or a synonym.
        lacking = [
            at
            for at, word in enumerate(words.words)
            if word[:1].isalpha() and not any(key in self._keywords for key in keywords(word))
        ]
        nearest = self._vocabulary.nearest(words.vectors[lacking])
        synonyms = {words.words[at]: own for at, own in zip(lacking, nearest, strict=True)}
        for at, text in enumerate(queries):
            weights = words.weights_in(at)
            stand_ins = {
                key: weight * likeness
                for word, weight in weights.items()
                for synonym, likeness in synonyms.get(word, {}).items()
                for key in keywords(synonym)
            }
            yield self._keywords.best(_keyword_weights(text, weights), stand_ins, _KEYWORD_SCORES)

    def search(self, queries: Sequence[str]) -> Hits:
        """The chunks that keywords or vectors find for any query, each scored against every query."""
        words = WordVectors.of(queries, self._vocabulary.look_up)
        by_keyword = list(self._by_keyword(queries, words))
        best = (islice(scores, _CANDIDATES) for scores in by_keyword)
        numbers = sorted({*chain.from_iterable(best), *self._nearest(words.by_text())})
        passages = [self._passages[number] for number in numbers]
        exact = np.array([[scores.get(number, 0) for number in numbers] for scores in by_keyword])
        # One vector blurs a chunk's many words, so the few candidates are compared word by word.
        texts = [passage.text for passage in passages]
        alike = words.covered_by(WordVectors.of(texts, self._vocabulary.look_up))
        return Hits(passages, _KEYWORD_SHARE * exact + (1 - _KEYWORD_SHARE) * alike)
