"""Fine-tuning a reader on lessons, in an order that a seed fixes, so that a run can resume."""

import hashlib
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from haludet.arrays import Array
from haludet.progress import log, track
from haludet.reading.cache import ReadingCache
from haludet.reading.model import FrozenModel
from haludet.reading.pair_encoding import batch_of, encode_pair
from haludet.reading.pair_network import Tuning
from haludet.reading.trainable_pairs import TrainablePairs
from haludet.training.checkpoints import Checkpoint
from haludet.training.examples import Lesson
from haludet.training.tuning_loss import Targets, loss_of, targets_of
from haludet.training.tuning_settings import TuningSettings

_LAYERS_WITHOUT_A_GPU = 3
_WARM_UP = 0.06
_BATCHES_SORTED_TOGETHER = 48
_SECONDS_BETWEEN_CHECKPOINTS = 30


def _steps(lengths: Sequence[Sequence[int]], settings: TuningSettings, seed: int) -> list[Array]:
    """For each step, the numbers of its lessons. `lengths` has the tokens of each lesson's pairs."""
    rng = np.random.default_rng(seed)
    widths = np.array(list(map(max, lengths)))
    sizes = widths * list(map(len, lengths))
    tokens = settings.batch_tokens or int(np.clip(sizes.sum() / 100, 768, 8192))

    def cut(order: Array, size: int) -> Iterator[Array]:
        numbers = np.cumsum(sizes[order]) // size
        return filter(len, np.split(order, np.flatnonzero(np.diff(numbers)) + 1))

    def epoch() -> Iterator[Array]:
        for part in cut(rng.permutation(len(lengths)), tokens * _BATCHES_SORTED_TOGETHER):
            yield from cut(part[np.argsort(widths[part], kind="stable")], tokens)

    epochs = [list(epoch()) for _ in range(math.ceil(settings.epochs))]
    steps = [own[at] for own in epochs for at in rng.permutation(len(own))]
    return steps[: math.ceil(len(steps) * settings.epochs / len(epochs))]


def _run_name(lessons: Sequence[Lesson], *settings: object) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for lesson in lessons:
        for each in lesson.examples:
            marks = each.characters is not None and each.characters.tobytes()
            labels = lesson.weight, each.wrong, each.contradicted, each.deciding, marks
            digest.update(repr((each.pair, labels)).encode())
    return digest.hexdigest()[:32]


def _opened(
    frozen: FrozenModel, start: Tuning | None, settings: TuningSettings, cache: ReadingCache
) -> TrainablePairs:
    on_gpu = frozen.device.type == "cuda"
    layers = settings.layers or (frozen.depth if on_gpu else _LAYERS_WITHOUT_A_GPU)
    first = max(frozen.depth + 1 - layers, 1)
    start = start or Tuning(hinted_layer=first)
    reader = TrainablePairs(frozen, start, first, settings.rank, cache)
    # Dropout takes a tenth of the time, and nothing is learned by heart in one pass.
    reader.learning.train(settings.epochs > 1)
    return reader


def fine_tune(
    frozen: FrozenModel,
    lessons: Sequence[Lesson],
    settings: TuningSettings,
    cache: ReadingCache,
    start: Tuning | None = None,
    seed: int = 0,
) -> Tuning:
    """`start` is what an earlier run learned. The cache's folder holds the checkpoint."""
    torch.manual_seed(seed)
    reader = _opened(frozen, start, settings, cache)
    encoded = [[encode_pair(each.pair, frozen) for each in own.examples] for own in lessons]
    steps = _steps([[len(pair.ids) for pair in own] for own in encoded], settings, seed)
    # New heads have further to go than the encoder.
    speeds = (reader.changes.values(), 1), (reader.network.parameters(), 1 if start else 3)
    groups = [{"params": list(parameters), "speed": speed} for parameters, speed in speeds]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    name = _run_name(
        lessons, frozen.spec.identity, settings, seed, start and start.digest, list(reader.changes)
    )
    checkpoint = Checkpoint(cache.checkpoints / name, reader.parameters, optimizer)
    if done := checkpoint.restore():
        log.info(f"Resuming after step {done:,} of {len(steps):,}.")
    per_step = sum(lessons[at].weight for rows in steps for at in rows) / len(steps)
    saved, everything = time.monotonic(), list(reader.parameters.values())

    for step in track(range(done, len(steps)), "Fine-tuning", len(steps) - done):
        torch.manual_seed(seed * len(steps) + step)  # A resumed run drops out the same units.
        own = [lessons[at] for at in steps[step]]
        pairs = [pair for at in steps[step] for pair in encoded[at]]
        width = min(-(-max(len(pair.ids) for pair in pairs) // 8) * 8, frozen.layout.window)
        on_host = targets_of(own, pairs, width)
        targets = Targets(*(each.to(frozen.device, non_blocking=True) for each in on_host))
        (loss_of(reader(pairs, batch_of(pairs, width, frozen)), targets) / per_step).backward()
        torch.nn.utils.clip_grad_norm_(everything, 1.0)
        progress = (step + 0.5) / len(steps)
        rate = settings.learning_rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        for group in optimizer.param_groups:
            group["lr"] = rate * group["speed"]
        optimizer.step()
        optimizer.zero_grad()
        if time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
            checkpoint.save(step + 1)
            saved = time.monotonic()
    checkpoint.remove()
    return reader.tuning()
