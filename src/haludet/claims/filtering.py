"""Telling claims from courtesies, questions, refusals and remarks about the sources."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import regex

from haludet.arrays import Array, sigmoid
from haludet.claims.citations import SOURCE_NUMBERS
from haludet.claims.sentences import word_count
from haludet.claims.splitting import Sentence
from haludet.learning.fitted import Fitted, Scaler, Stored
from haludet.reading.embedder import Embedder
from haludet.records.refusals import is_refusal

_CLAUSE_BREAK = regex.compile(
    r"\s[-–—]\s|—|[;；]|: |：|,? (?:but|although|though|however|because|aber|mais|pero|mas|ma|но|maar)\b"
    r"|[，、](?:但|不过|しかし|ただし)",
    regex.I,
)
_QUESTION_END = regex.compile(r"[?？؟]\W*$")
_SURELY_NOTHING = 0.7
_CLAUSE_SURELY_CLAIMS = 0.1
_NOTHING_DESPITE_NUMBER = 0.97


def _features(texts: Sequence[str], embedder: Embedder) -> Array:
    form = [
        (bool(_QUESTION_END.search(text)), text.endswith((":", "：")), np.log1p(word_count(text)))
        for text in texts
    ]
    return np.hstack([embedder.sentences(texts), np.reshape(form, (-1, 3))])


def _shrugs(text: str) -> bool:
    """ "IDK" looks like any other short answer."""
    return word_count(text) <= 3 and is_refusal(text)


class ClaimFilter(Fitted):
    """A logistic model on sentence vectors that are aligned across languages."""

    scaler: Scaler
    weights: Stored
    bias: float

    @classmethod
    def fit(cls, texts: Sequence[str], claims_nothing: Array, embedder: Embedder) -> Self:
        from sklearn.linear_model import LogisticRegression

        values = _features(texts, embedder)
        scaler = Scaler.standard(values)
        model = LogisticRegression(C=0.03, max_iter=500).fit(scaler(values), claims_nothing)
        return cls(scaler=scaler, weights=model.coef_[0], bias=float(model.intercept_[0]))

    def _chances(self, texts: Sequence[str], embedder: Embedder) -> dict[str, float]:
        distinct = list(dict.fromkeys(texts))
        log_odds = self.scaler(_features(distinct, embedder)) @ self.weights + self.bias
        return dict(zip(distinct, sigmoid(log_odds).tolist(), strict=True))

    def _claiming_nothing(self, texts: Sequence[str], embedder: Embedder) -> set[str]:
        """The texts of which that is sure, clause by clause.

        "I don't know - it costs fifty euros" has a clause that claims something.
        """
        whole = self._chances(texts, embedder)
        clauses = {
            text: [part.strip() for part in _CLAUSE_BREAK.split(text) if word_count(part) >= 3]
            for text, chance in whole.items()
            if chance > _SURELY_NOTHING
        }
        chances = self._chances(
            [part for text, parts in clauses.items() for part in parts if part != text], embedder
        )

        def is_empty(text: str) -> bool:
            if text not in clauses:
                return False
            if regex.search(r"\d", SOURCE_NUMBERS.sub("", text)):
                return whole[text] > _NOTHING_DESPITE_NUMBER and len(clauses[text]) < 2
            return all(chances.get(part, 1) > _CLAUSE_SURELY_CLAIMS for part in clauses[text])

        return {text for text in whole if is_empty(text) or _shrugs(text)}

    def keep_claims(
        self, answers: Sequence[Sequence[Sentence]], embedder: Embedder
    ) -> list[list[Sentence]]:
        """For each answer, its sentences that claim something. A table's cells always do."""
        texts = [each.words.text for answer in answers for each in answer if not each.is_cell]
        empty, kept = self._claiming_nothing(texts, embedder), []
        for answer in answers:
            claims = [each for each in answer if each.is_cell or each.words.text not in empty]
            # "Here is what I found" heads a list without being what its items are about.
            idle = {
                sentence.words.text.rstrip(":：")
                for sentence in answer
                if sentence.introduces and sentence.words.text in empty
            }
            kept.append([sentence.without_labels(idle) for sentence in claims])
        return kept
