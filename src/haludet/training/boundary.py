"""Fine-tuning the start/end model."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from haludet.arrays import Array
from haludet.detectors.boundary import tokenize_without_debris
from haludet.errors import HaludetError
from haludet.metrics.spans import hard_runs
from haludet.metrics.splits import assign_folds, group_ids
from haludet.probing.spans.settings import BoundarySettings
from haludet.progress import log, track
from haludet.reading.boundary_model import BoundaryModel
from haludet.reading.layout import TokenizedRow, Window
from haludet.reading.model import FrozenModel
from haludet.records.record import Record

Item = tuple[Window, Tensor]
"""A window, and the first and last token of each span in it."""


def _items(frozen: FrozenModel, records: Sequence[Record]) -> list[Item]:
    items = []
    for record, row in zip(records, tokenize_without_debris(frozen, records), strict=True):
        for window in row.windows if isinstance(row, TokenizedRow) else ():
            assert isinstance(row, TokenizedRow)
            starts, ends = row.offsets[window.first_token :][: len(window.answer)].T
            covered = [
                np.flatnonzero((starts < end) & (ends > start))
                for start, end, _ in hard_runs(record)
            ]
            if spans := [(tokens[0], tokens[-1]) for tokens in covered if len(tokens)]:
                items.append((window, torch.tensor(spans)))
    return items


def boundary_loss(logits: Sequence[Tensor], spans: Sequence[Tensor]) -> Tensor:
    """Cross-entropy of starts and ends, averaged over each text's spans and then over texts."""
    pairs = zip(logits, spans, strict=True)
    return -torch.stack(
        [text.log_softmax(0).gather(0, own.to(text.device)).mean() for text, own in pairs]
    ).mean()


def _batches(items: list[Item], size: int, rng: np.random.Generator) -> list[list[Item]]:
    lengths = np.array([len(window.ids) for window, _ in items]) * rng.uniform(0.8, 1.2, len(items))
    alike = np.array_split(np.argsort(lengths), math.ceil(len(items) / size))
    return [[items[at] for at in alike[batch]] for batch in rng.permutation(len(alike))]


def _run(
    frozen: FrozenModel,
    settings: BoundarySettings,
    training: list[Item],
    validation: list[Item],
    seed: int,
) -> dict[str, Array]:
    torch.manual_seed(seed)
    model, rng = BoundaryModel(frozen), np.random.default_rng(seed)
    optimizer = torch.optim.AdamW(model.parameters(), settings.learning_rate, fused=True)

    def loss(batch: list[Item]) -> Tensor:
        return boundary_loss(model([window for window, _ in batch]), [spans for _, spans in batch])

    best, lowest, stale = {}, math.inf, 0
    for epoch in range(1, settings.epochs + 1):
        model.train()
        for batch in track(_batches(training, settings.batch_size, rng), f"Epoch {epoch}"):
            optimizer.zero_grad()
            loss(batch).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            held_out = sum(
                loss(b).item() * len(b) for b in _batches(validation, settings.batch_size, rng)
            ) / len(validation)
        log.info(f"Epoch {epoch}: validation loss {held_out:.3f}")
        if held_out < lowest:
            best = {
                name: weight.cpu().numpy().copy() for name, weight in model.state_dict().items()
            }
            lowest, stale = held_out, 0
        elif (stale := stale + 1) == settings.patience:
            break
    return best


def fit_boundary(
    frozen: FrozenModel, settings: BoundarySettings, records: Sequence[Record], seed: int
) -> list[dict[str, Array]]:
    held = assign_folds(group_ids(records), np.zeros(len(records)), seed=seed) == 0
    training, validation = (
        _items(frozen, [r for r, out in zip(records, held, strict=True) if out == side])
        for side in (False, True)
    )
    if not training or not validation:
        raise HaludetError(
            "The boundary recipe needs hard spans in at least five questions: add more."
        )
    with torch.random.fork_rng(devices=[frozen.device] if frozen.device.type == "cuda" else []):
        return [
            _run(frozen, settings, training, validation, seed + run) for run in range(settings.runs)
        ]
