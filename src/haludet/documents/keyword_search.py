"""BM25 over the chunks' keywords, by Tantivy. It is built in memory, and never changes after that."""

import math
from collections.abc import Iterable, Mapping

from haludet.errors import require

_FIELD, _NUMBER = "keywords", "number"


class KeywordSearch:
    def __init__(self, keywords: Iterable[str]) -> None:
        """Takes each chunk's keywords, with spaces between them."""
        self._tantivy = tantivy = require("tantivy", "documents")
        builder = tantivy.SchemaBuilder()
        builder.add_text_field(_FIELD, tokenizer_name="whitespace", index_option="freq")
        builder.add_unsigned_field(_NUMBER, fast=True)
        self._schema = builder.build()
        index = tantivy.Index(self._schema)
        # With one thread, equal scores come back in the same order every time.
        writer = index.writer(num_threads=1)
        for number, own in enumerate(keywords):
            document = tantivy.Document()
            document.add_text(_FIELD, own)
            document.add_unsigned(_NUMBER, number)
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()
        index.reload()
        self._searcher = index.searcher()

    def _idf(self, keyword: str) -> float:
        """Inverse document frequency, by Tantivy's own formula."""
        holding = self._searcher.doc_freq(_FIELD, keyword)
        return math.log(1 + (self._searcher.num_docs - holding + 0.5) / (holding + 0.5))

    def __contains__(self, keyword: str) -> bool:
        return bool(self._searcher.doc_freq(_FIELD, keyword))

    def best(
        self, weights: Mapping[str, float], stand_ins: Mapping[str, float], limit: int
    ) -> dict[int, float]:
        """Scores by chunk number, best first. A chunk of usual length with each keyword once gets 1.

        `stand_ins` are synonyms or translations of the keywords that no chunk has.
        """
        if not weights:
            return {}
        query, should = self._tantivy.Query, self._tantivy.Occur.Should
        clauses = [
            (should, query.boost_query(query.term_query(self._schema, _FIELD, key, "freq"), weight))
            for key, weight in {**stand_ins, **weights}.items()
        ]
        hits = self._searcher.search(query.boolean_query(clauses), limit, count=False).hits
        numbers = self._searcher.fast_field_values(_NUMBER, [address for _, address in hits])
        full = sum(weight * self._idf(key) for key, weight in weights.items())
        return {number: score / full for number, (score, _) in zip(numbers, hits, strict=True)}
