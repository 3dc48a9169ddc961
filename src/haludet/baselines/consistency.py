"""Baselines that compare an answer with the reader's own samples, or the samples with each other."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import transformers

from haludet.arrays import Array
from haludet.baselines.bench import SAMPLES, Method, Resource
from haludet.errors import HaludetError
from haludet.progress import track
from haludet.reading.deberta import speed_up_deberta
from haludet.reading.model import load_pretrained
from haludet.reading.reading import Reading, ReadingParts
from haludet.records.record import Record
from haludet.records.text import sentences, words

_NLI_WINDOW = 512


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


@cache
def _nli(name: str, device: torch.device) -> tuple[Any, Any, list[int]]:
    model = load_pretrained(
        transformers.AutoModelForSequenceClassification, name, dtype=torch.float32
    )
    classes = {label.lower(): int(index) for index, label in model.config.id2label.items()}
    if not {"entailment", "contradiction"} <= classes.keys():
        raise HaludetError(
            f"{name} has no entailment and contradiction classes: use an MNLI model."
        )
    speed_up_deberta(model.to(device).eval().base_model, _NLI_WINDOW)
    return (
        load_pretrained(transformers.AutoTokenizer, name),
        model,
        [classes["entailment"], classes["contradiction"]],
    )


class Entailment(_Sampling):
    """SelfCheckGPT's NLI variant: P(contradiction) against each sample, with neutral left out."""

    passes: float = 2 * SAMPLES

    def score(self, records: Sequence[Record]) -> Array:
        by_row = [
            [(sample, sentence) for sample in samples for sentence in _sentences(record.answer)]
            for record, samples in zip(records, self.bench.samples(records), strict=True)
        ]
        tokenizer, model, classes = _nli(self.bench.nli_model, self.bench.reader.frozen.device)
        pairs = sorted(
            {pair for row in by_row for pair in row}, key=lambda pair: (len("".join(pair)), pair)
        )
        contradiction: dict[tuple[str, str], float] = {}
        for at in track(range(0, len(pairs), 32), "NLI"):
            batch = pairs[at : at + 32]
            inputs = tokenizer(
                *map(list, zip(*batch, strict=True)),
                padding=True,
                truncation=True,
                max_length=_NLI_WINDOW,
                return_tensors="pt",
            )
            with torch.inference_mode():
                chances = model(**inputs.to(model.device)).logits[:, classes].softmax(-1)
            contradiction |= zip(batch, chances[:, 1].tolist(), strict=True)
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
