"""FunghiFunghi's detector: a fine-tuned encoder that points at the starts and ends of spans."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from haludet.arrays import Array, logit
from haludet.detectors.trained import Assessment, State, TrainedDetector
from haludet.errors import HaludetError, RowError
from haludet.fitted import Stored
from haludet.probing.spans.boundaries import decode_boundaries, strip_debris
from haludet.probing.spans.settings import BoundarySettings
from haludet.reading.cache import ReadingCache
from haludet.reading.layout import TokenizedRow, Window
from haludet.reading.model import FrozenModel
from haludet.records.record import Record

_BATCH_SIZE = 8


class BoundaryModel(nn.Module):
    def __init__(self, frozen: FrozenModel) -> None:
        super().__init__()
        if frozen.causal:
            raise HaludetError(
                f"The boundary recipe needs an encoder, and {frozen.name} is a causal model."
            )
        self.frozen = frozen
        self.encoder = frozen.trainable_copy()
        self.pointer = nn.Linear(frozen.config.hidden_size, 2)
        self.to(frozen.device)

    def forward(self, windows: Sequence[Window]) -> list[Tensor]:
        """[answer tokens, 2] start and end logits for each window."""
        ids = pad_sequence([torch.tensor(w.ids) for w in windows], True, self.frozen.pad_id)
        slots = torch.arange(ids.shape[1])
        inputs = {
            "input_ids": ids,
            "attention_mask": slots < torch.tensor([[len(w.ids)] for w in windows]),
        }
        if self.frozen.layout.uses_token_types:
            inputs["token_type_ids"] = slots >= torch.tensor([[w.second_segment] for w in windows])
        states = self.encoder(
            **{name: value.long().to(self.frozen.device) for name, value in inputs.items()}
        )[0]
        return [
            row[w.answer.start : w.answer.stop]
            for row, w in zip(self.pointer(states), windows, strict=True)
        ]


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


class BoundaryDetector(TrainedDetector[BoundaryState]):
    def __init__(self, state: BoundaryState, name: str, frozen: FrozenModel) -> None:
        super().__init__(state, name)
        self._frozen, self._lock = frozen, threading.Lock()
        self._models = [BoundaryModel(frozen).eval() for _ in state.runs]
        for model, weights in zip(self._models, state.runs, strict=True):
            model.load_state_dict(
                {name: torch.as_tensor(weight) for name, weight in weights.items()}
            )

    def _logits(self, windows: list[Window]) -> list[Array]:
        order = sorted(range(len(windows)), key=lambda at: len(windows[at].ids))
        found: dict[int, Any] = {}
        with self._lock, torch.inference_mode():
            for start in range(0, len(order), _BATCH_SIZE):
                batch = order[start : start + _BATCH_SIZE]
                by_run = [model([windows[at] for at in batch]) for model in self._models]
                for at, *runs in zip(batch, *by_run, strict=True):
                    found[at] = torch.stack(runs).mean(0).cpu().numpy()
        return [found[at] for at in range(len(windows))]

    def assess(
        self, records: Sequence[Record], cache: ReadingCache | None = None
    ) -> Iterator[Assessment | RowError]:
        rows = tokenize_without_debris(self._frozen, records)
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
