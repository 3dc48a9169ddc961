"""Baselines that ask how sure the reader is."""

from collections.abc import Sequence

import numpy as np

from haludet.arrays import Array, sigmoid
from haludet.baselines.bench import Method, Resource
from haludet.reading.reading import PREDICTIONS, Reading, ReadingParts
from haludet.records.record import Record


class PTrue(Method):
    """Kadavath et al. 2022: the model's own verdict, as a softmax over the two options."""

    uses: tuple[Resource, ...] = ()

    def score(self, records: Sequence[Record]) -> Array:
        self.bench.need_causal()
        # The two options share their prompt, so they cost one pass between them.
        asked = [
            Record(
                context=record.context,
                question=f"{record.question.strip()}\nProposed answer: {record.answer}\nIs it true or false?",
                answer=option,
            )
            for record in records
            for option in ("True", "False")
        ]
        readings = self.bench.bare_reader.read(asked, ReadingParts((), trajectory=False))
        chances = [
            r.predictions[:, 0].sum() if isinstance(r, Reading) else np.nan for r in readings
        ]
        return sigmoid(np.diff(np.reshape(chances, (-1, 2)))[:, 0])


class _TokenMean(Method):
    value: str
    sign: int

    def score(self, records: Sequence[Record]) -> Array:
        self.bench.need_causal()
        column = PREDICTIONS.index(self.value)
        return np.array(
            [
                self.sign * e.reading.predictions[:, column].mean()
                for e in self.bench.examples(records)
            ]
        )


class AverageProbability(_TokenMean):
    value, sign = "log_probability", -1


class AverageEntropy(_TokenMean):
    value, sign = "entropy", 1
