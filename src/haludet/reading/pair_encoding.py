"""A claim beside its evidence, as tokens and as batches of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from haludet.arrays import Array
from haludet.reading.batching import padded
from haludet.reading.model import FrozenModel

HINTS = 64
"""How many different hints there can be. The evidence and the special tokens have hint 0."""
EVIDENCE, LEAD_IN, JUDGED = 1, 2, 3
"""A token's part. Special tokens and padding have 0."""


class Pair(NamedTuple):
    evidence: str
    claim: str
    hints: bytes
    """For each character of the claim, what the search of the whole context knows about it."""
    judged_from: int = 0
    """The claim's text before this only explains the rest."""


class EncodedPair(NamedTuple):
    """An entry for each token."""

    ids: Array
    segments: Array
    hints: Array
    parts: Array
    offsets: Array
    """[tokens, 2]: its characters, in the evidence or in the claim."""


class Batch(NamedTuple):
    inputs: dict[str, Tensor]
    """What the stock encoder takes."""
    hints: Tensor
    parts: Tensor


def encode_pair(pair: Pair, frozen: FrozenModel) -> EncodedPair:
    """The evidence is what gets cut, should a small window not hold both."""
    tokenizer = frozen.layout.tokenizer
    evidence, claim = (tokenizer.encode(text, add_special_tokens=False) for text in pair[:2])
    room = frozen.layout.window - tokenizer.num_special_tokens_to_add(is_pair=True)
    claim.truncate(room - min(len(evidence), room // 4), direction="left")
    evidence.truncate(room - len(claim))
    both = tokenizer.post_process(evidence, claim)
    offsets = np.array(both.offsets, np.int32)
    text = np.flatnonzero(np.logical_not(both.special_tokens_mask))
    in_claim = text[len(evidence) :]
    hints, parts = np.zeros((2, len(both)), np.uint8)
    hints[in_claim] = np.frombuffer(pair.hints, np.uint8)[offsets[in_claim, 1] - 1]
    parts[text] = EVIDENCE
    parts[in_claim] = np.where(offsets[in_claim, 1] > pair.judged_from, JUDGED, LEAD_IN)
    parts[text[-1]] = JUDGED
    ids, segments = np.array(both.ids, np.int32), np.array(both.type_ids, np.uint8)
    return EncodedPair(ids, segments, hints, parts, offsets)


def batch_of(pairs: Sequence[EncodedPair], width: int, frozen: FrozenModel) -> Batch:
    def table(rows: Sequence[Array], fill: int = 0) -> Tensor:
        return torch.from_numpy(padded(rows, width, fill)).to(frozen.device, non_blocking=True)

    ids, segments, hints, parts, _ = zip(*pairs, strict=True)
    tokens = table(ids, -1)
    inputs = {
        "input_ids": tokens.where(tokens >= 0, frozen.pad_id),
        "attention_mask": (tokens >= 0).long(),
    }
    if frozen.layout.uses_token_types:
        inputs["token_type_ids"] = table(segments)
    return Batch(inputs, table(hints), table(parts))
