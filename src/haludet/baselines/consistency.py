"""Baselines that compare an answer with the reader's own samples, or the samples with each other."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from haludet.arrays import Array, sigmoid
from haludet.baselines.bench import SAMPLES, Method, Resource
from haludet.progress import track
from haludet.reading.entailment import contradiction_odds
from haludet.reading.reading import Reading, ReadingParts
from haludet.records.record import Record
from haludet.records.text import sentences, words


def _sentences(text: str) -> list[str]:
    return [text[a:b].strip() for a, b in sentences(text) if words(text[a:b])] or [text]


class _Sampling(Method):
    passes: float = SAMPLES
    uses: tuple[Resource, ...] = ("samples",)


class Unigram(_Sampling):
    """SelfCheckGPT (Manakul et al. 2023): the rarest word of each sentence among the samples."""

    def score(self, records: Sequence[Record]) -> Array:
        scores = []
        for record, samples in zip(records, self.bench.samples(records), strict=True):
            counts = Counter(words(" ".join([record.answer, *samples])))
            rarest = [
                min((counts[w] for w in words(s)), default=1) for s in _sentences(record.answer)
            ]
            scores.append(
                np.mean([-math.log(max(count, 1) / max(counts.total(), 1)) for count in rarest])
            )
        return np.array(scores)


class Entailment(_Sampling):
    """SelfCheckGPT's NLI variant: P(contradiction) against each sample, with neutral left out."""

    passes: float = 2 * SAMPLES

    def score(self, records: Sequence[Record]) -> Array:
        by_row = [
            [(sample, sentence) for sample in samples for sentence in _sentences(record.answer)]
            for record, samples in zip(records, self.bench.samples(records), strict=True)
        ]
        pairs = sorted({pair for row in by_row for pair in row}, key=lambda p: (len("".join(p)), p))
        odds = contradiction_odds(self.bench.nli_model, pairs, str(self.bench.reader.frozen.device))
        chances = sigmoid(np.fromiter(track(odds, "NLI", len(pairs)), float))
        contradiction = dict(zip(pairs, chances, strict=True))
        return np.array([np.mean([contradiction[pair] for pair in row]) for row in by_row])


class Inside(_Sampling):
    """Chen et al. 2024: the spread of the samples' states. It never reads the answer under test."""

    passes: float = 2 * SAMPLES

    def score(self, records: Sequence[Record]) -> Array:
        reader = self.bench.reader
        by_row = [
            [(record.context, record.question, sample) for sample in samples]
            for record, samples in zip(records, self.bench.samples(records), strict=True)
        ]
        distinct = list(dict.fromkeys(key for row in by_row for key in row))
        asked = (
            Record(context=context, question=question, answer=text)
            for context, question, text in distinct
        )
        readings = reader.read(
            asked, ReadingParts(reader.layers_at([0.5]), trajectory=False, predictions=False)
        )
        states = {
            key: r.states[-1, 0].astype(np.float64)
            for key, r in zip(distinct, readings, strict=True)
            if isinstance(r, Reading)
        }
        covariances = (
            np.cov([states[key] for key in row]) + 0.001 * np.eye(SAMPLES) for row in by_row
        )
        return np.array(
            [np.log(np.linalg.eigvalsh(covariance)).mean() for covariance in covariances]
        )
