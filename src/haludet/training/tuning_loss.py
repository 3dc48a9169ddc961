"""What a verifier's heads are taught, for one batch of lessons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import softplus

from haludet.arrays import Array
from haludet.reading.pair_encoding import EVIDENCE, JUDGED, EncodedPair
from haludet.reading.pair_network import Outputs
from haludet.training.examples import Example, Lesson

_KIND, _WORDS, _DECIDING = 0.3, 0.35, 0.05
"""What each counts for, beside whether the claim is wrong."""


class Targets(NamedTuple):
    """For L lessons, which hold B claims of T tokens. A weight is 0 where nothing is known."""

    members: Tensor
    """[L, B]"""
    wrong: Tensor
    weights: Tensor
    contradicted: Tensor
    """[B]"""
    kind_weights: Tensor
    wrong_tokens: Tensor
    """[B, T]"""
    token_weights: Tensor
    deciding: Tensor
    """[B, T]: the tokens of the statement that decides."""
    deciding_weights: Tensor


def _wrong_tokens(example: Example, pair: EncodedPair, judged: Array) -> Array:
    assert example.characters is not None
    last = pair.offsets[judged, 1] - example.pair.judged_from - 1
    return np.asarray(example.characters[last.clip(0)])


def targets_of(lessons: Sequence[Lesson], pairs: Sequence[EncodedPair], width: int) -> Targets:
    owners = np.array([at for at, lesson in enumerate(lessons) for _ in lesson.examples])
    examples = [example for lesson in lessons for example in lesson.examples]
    weights = np.array([lesson.weight for lesson in lessons])
    wrong_tokens, token_weights, deciding = np.zeros((3, len(pairs), width), np.float32)
    for at, (example, pair) in enumerate(zip(examples, pairs, strict=True)):
        if example.characters is not None:
            judged = np.flatnonzero(pair.parts == JUDGED)
            wrong_tokens[at, judged] = _wrong_tokens(example, pair, judged)
            token_weights[at, judged] = weights[owners[at]] / len(judged) ** 0.5
        if place := example.deciding:
            inside = (pair.offsets[:, 1] > place[0]) & (pair.offsets[:, 0] < place[1])
            deciding[at, : len(inside)] = inside & (pair.parts == EVIDENCE)
    arrays = (
        owners == np.arange(len(lessons))[:, None],
        [lesson.examples[0].wrong for lesson in lessons],
        weights,
        [example.contradicted or 0 for example in examples],
        [each.wrong * (each.contradicted is not None) for each in examples] * weights[owners],
        wrong_tokens,
        token_weights,
        deciding,
        deciding.any(1) * weights[owners],
    )
    return Targets(*(torch.from_numpy(np.asarray(each, np.float32)) for each in arrays))


def loss_of(outputs: Outputs, targets: Targets) -> Tensor:
    """Summed over the lessons."""
    # Minus the log of the chance that all of a lesson's claims are right.
    doubt = (targets.members * softplus(outputs.wrong)).sum(1).clamp(min=1e-7)
    whether = (1 - targets.wrong) * doubt - targets.wrong * (-torch.expm1(-doubt)).log()
    kind = cross_entropy(
        outputs.contradicted, targets.contradicted, targets.kind_weights, reduction="sum"
    )
    words = cross_entropy(
        outputs.wrong_tokens, targets.wrong_tokens, targets.token_weights, reduction="sum"
    )
    pointed = outputs.deciding_tokens.masked_fill(targets.deciding == 0, -1e4).logsumexp(1)
    missed = -(pointed * targets.deciding_weights).sum()
    return (whether * targets.weights).sum() + _KIND * kind + _WORDS * words + _DECIDING * missed
