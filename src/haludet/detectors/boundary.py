"""FunghiFunghi's detector: a fine-tuned encoder that points at the starts and ends of spans."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import torch

from haludet.arrays import Array, logit
from haludet.detectors.checker import State
from haludet.detectors.whole_answers import Assessment, WholeAnswerChecker
from haludet.errors import RowError
from haludet.learning.fitted import Stored
from haludet.probing.spans.boundaries import decode_boundaries, strip_debris
from haludet.probing.spans.settings import BoundarySettings
from haludet.reading.boundary_model import BoundaryModel
from haludet.reading.cache import ReadingCache
from haludet.reading.layout import TokenizedRow, Window
from haludet.reading.model import FrozenModel
from haludet.reading.settings import Runtime
from haludet.records.record import Record

_BATCH_SIZE = 8


def tokenize_without_debris(
    frozen: FrozenModel, records: Sequence[Record]
) -> list[TokenizedRow | RowError]:
    """Windows over each question and its answer without debris, with offsets into the original."""
    stripped = [strip_debris(record.answer) for record in records]
    clean = [
        Record(answer=text, question=r.question)
        for r, (text, _) in zip(records, stripped, strict=True)
    ]
    rows = frozen.layout.tokenize(clean)
    for at, (row, (_, positions)) in enumerate(zip(rows, stripped, strict=True)):
        if isinstance(row, TokenizedRow):
            ends = positions[(row.offsets[:, 1] - 1).clip(0)] + 1
            starts = positions[row.offsets[:, 0].clip(max=len(positions) - 1)]
            rows[at] = TokenizedRow(row.windows, np.column_stack([starts, ends]), row.token_ids)
    return rows


class BoundaryState(State):
    kind: Literal["boundary"] = "boundary"
    settings: BoundarySettings
    runs: list[dict[str, Stored]]

    def open_models(self, runtime: Runtime) -> list[BoundaryModel]:
        frozen = FrozenModel(self.reader, runtime)
        models = [BoundaryModel(frozen).eval() for _ in self.runs]
        for model, weights in zip(models, self.runs, strict=True):
            model.load_state_dict({name: torch.as_tensor(each) for name, each in weights.items()})
        return models


class BoundaryChecker(WholeAnswerChecker[BoundaryState, list[BoundaryModel]]):
    def _logits(self, windows: list[Window]) -> list[Array]:
        order = sorted(range(len(windows)), key=lambda at: len(windows[at].ids))
        found: dict[int, Any] = {}
        models = self.models
        with self._lock, torch.inference_mode():
            for start in range(0, len(order), _BATCH_SIZE):
                batch = order[start : start + _BATCH_SIZE]
                by_run = [model([windows[at] for at in batch]) for model in models]
                for at, *runs in zip(batch, *by_run, strict=True):
                    found[at] = torch.stack(runs).mean(0).cpu().numpy()
        return [found[at] for at in range(len(windows))]

    def assess(
        self, records: Sequence[Record], cache: ReadingCache | None = None
    ) -> Iterator[Assessment | RowError]:
        rows = tokenize_without_debris(self.models[0].frozen, records)
        logits = iter(
            self._logits([w for row in rows if isinstance(row, TokenizedRow) for w in row.windows])
        )
        for record, row in zip(records, rows, strict=True):
            if isinstance(row, RowError):
                yield row
                continue
            joined = np.concatenate([next(logits) for _ in row.windows])
            locate = partial(
                decode_boundaries,
                record.answer,
                row.offsets,
                joined,
                self.state.settings.deviations,
            )
            yield Assessment(float(logit(np.array(locate().highest))), locate)
