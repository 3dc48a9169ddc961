"""How far a data set can be solved without knowing whether anything is true."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from haludet.arrays import Array
from haludet.metrics.classification import weighted_auroc
from haludet.metrics.splits import assign_folds
from haludet.records.record import Record
from haludet.records.text import sentences, words

LENGTH_BINS = 5


def word_overlap(record: Record) -> float:
    """The share of the answer's words that the context holds."""
    answer, evidence = words(record.answer), set(words(record.evidence))
    return sum(word in evidence for word in answer) / max(len(answer), 1)


def word_novelty(records: Sequence[Record]) -> dict[str, Array]:
    """Three ways to count the answer's words that are in neither the evidence nor the question."""
    rows = []
    for record in records:
        known = {*words(record.evidence), *words(record.question)}
        by_sentence = [
            [word not in known for word in words(record.answer[start:end])]
            for start, end in sentences(record.answer)
        ]
        new = [sum(marks) for marks in by_sentence]
        rows.append([sum(new), sum(new) / max(sum(map(len, by_sentence)), 1), max(new, default=0)])
    names = "new_words", "share_of_new_words", "new_words_in_one_sentence"
    return dict(zip(names, np.array(rows, np.float64).T, strict=True))


def surface_features(records: Sequence[Record]) -> Array:
    rows = []
    for record in records:
        answer = record.answer.strip()
        rows.append(
            [
                len(answer),
                len(answer.split()),
                answer.endswith("."),
                answer[:1].isupper(),
                sum(map(str.isdigit, answer)),
                len(record.question),
                word_overlap(record) if record.context else -1,
            ]
        )
    return np.array(rows, dtype=np.float64)


def surface_model() -> Any:
    return GradientBoostingClassifier(n_estimators=60, min_samples_leaf=10, random_state=0)


def _text_model() -> Any:
    hashing = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), n_features=2**16)
    return make_pipeline(hashing, LogisticRegression(solver="newton-cg"))


def _cross_validated(model: Any, inputs: Array, labels: Array, groups: Array) -> Array:
    folds = assign_folds(groups, labels)
    scores = np.full(len(labels), 0.5)
    for fold in np.unique(folds):
        held = folds == fold
        if len(np.unique(labels[~held])) == 2:
            scores[held] = model.fit(inputs[~held], labels[~held]).predict_proba(inputs[held])[:, 1]
    return scores


def surface_scores(records: Sequence[Record], labels: Array, groups: Array) -> Array:
    """Cross-validated on the rows themselves, which favours the baseline."""
    return _cross_validated(surface_model(), surface_features(records), labels, groups)


def shortcut_scores(records: Sequence[Record], labels: Array, groups: Array) -> dict[str, Array]:
    scores = {"surface": surface_scores(records, labels, groups)}
    for part in ("question", "answer"):
        texts = np.array([getattr(record, part)[:1000] for record in records], dtype=object)
        scores[f"{part}_only"] = _cross_validated(_text_model(), texts, labels, groups)
    if any(record.context for record in records):
        scores["word_overlap"] = -np.array([word_overlap(record) for record in records])
        scores |= word_novelty(records)
    return scores


def length_bins(records: Sequence[Record]) -> Array:
    lengths = np.array([len(record.answer) for record in records])
    edges = np.quantile(lengths, np.linspace(0, 1, LENGTH_BINS + 1)[1:-1])
    return np.asarray(np.searchsorted(edges, lengths))


def auroc_within(weights: Array, labels: Array, scores: Array, bins: Array) -> Array:
    """AUROC over only those pairs of a wrong and a right answer that share a bin."""
    won, pairs = np.zeros(len(weights)), np.zeros(len(weights))
    for inside in (bins == each for each in np.unique(bins)):
        part, truth = weights[:, inside], labels[inside]
        count = (part @ truth) * (part @ (1 - truth))
        won += np.nan_to_num(weighted_auroc(part, truth, scores[inside])) * count
        pairs += count
    return won / pairs
