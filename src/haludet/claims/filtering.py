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
_START = 16
_WORD_PENALTY, _SENTENCE_PENALTY = 300, 100 / 3
_LOST_SHARE = 0.01
"""Of the sentences that claim nothing, the share that their words alone may pass as claims."""


def _form(texts: Sequence[str]) -> Array:
    form = [
        (bool(_QUESTION_END.search(text)), text.endswith((":", "：")), np.log1p(word_count(text)))
        for text in texts
    ]
    return np.reshape(form, (-1, 3))


def _word_features(texts: Sequence[str], embedder: Embedder) -> Array:
    """Of the whole text and of its start. No layer of the model runs."""
    whole, _, _ = embedder.words(texts)
    start, _, _ = embedder.words([text[:_START] for text in texts])
    return np.hstack([whole, start, _form(texts)])


def _sentence_features(texts: Sequence[str], embedder: Embedder) -> Array:
    return np.hstack([embedder.sentences(texts), _form(texts)])


def _shrugs(text: str) -> bool:
    """ "IDK" looks like any other short answer."""
    return word_count(text) <= 3 and is_refusal(text)


class _Logistic(Fitted):
    scaler: Scaler
    weights: Stored
    bias: float

    @classmethod
    def fit(cls, values: Array, labels: Array, penalty: float) -> Self:
        from sklearn.linear_model import LogisticRegression

        scaler = Scaler.standard(values)
        model = LogisticRegression(alpha=penalty, max_iter=500).fit(scaler(values), labels)
        return cls(scaler=scaler, weights=model.coef_[0], bias=float(model.intercept_[0]))

    def __call__(self, values: Array) -> Array:
        return sigmoid(self.scaler(values) @ self.weights + self.bias)


class ClaimFilter(Fitted):
    """The chance that a text claims nothing, from vectors that are aligned across languages."""

    by_words: _Logistic
    plain_below: float
    """A text with a lower chance by its words is a claim, and the model need not read it."""
    by_sentence: _Logistic

    @classmethod
    def fit(cls, texts: Sequence[str], claims_nothing: Array, embedder: Embedder) -> Self:
        words, folds = _word_features(texts, embedder), np.arange(len(texts)) // 20 % 5
        held_out = [
            _Logistic.fit(words[folds != fold], claims_nothing[folds != fold], _WORD_PENALTY)(
                words[(folds == fold) & claims_nothing]
            )
            for fold in range(5)
        ]
        return cls(
            by_words=_Logistic.fit(words, claims_nothing, _WORD_PENALTY),
            plain_below=float(np.quantile(np.concatenate(held_out), _LOST_SHARE)),
            by_sentence=_Logistic.fit(
                _sentence_features(texts, embedder), claims_nothing, _SENTENCE_PENALTY
            ),
        )

    def _chances(self, texts: Sequence[str], embedder: Embedder) -> dict[str, float]:
        if not (distinct := list(dict.fromkeys(texts))):
            return {}
        chances = self.by_words(_word_features(distinct, embedder))
        doubtful = np.flatnonzero(chances >= self.plain_below)
        chances[doubtful] = self.by_sentence(
            _sentence_features([distinct[at] for at in doubtful], embedder)
        )
        return dict(zip(distinct, chances.tolist(), strict=True))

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
