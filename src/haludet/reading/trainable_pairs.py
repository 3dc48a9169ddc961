"""A reader of claims that is opened for fine-tuning."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from haludet.arrays import Array
from haludet.errors import HaludetError
from haludet.reading.cache import ReadingCache
from haludet.reading.deberta import speed_up_deberta
from haludet.reading.kernels import gives_stock_results
from haludet.reading.low_rank import add_low_rank, merge_low_rank
from haludet.reading.model import FrozenModel
from haludet.reading.pair_encoding import Batch, EncodedPair, batch_of
from haludet.reading.pair_network import Outputs, PairNetwork, Tuning, as_tensors
from haludet.reading.pairs import batches


@dataclass(frozen=True)
class _LowerStates:
    states: Array
    """[tokens, width]"""


class TrainablePairs:
    """The layers from `first_tuned` up learn. Those below keep what `start` gives them."""

    def __init__(
        self, frozen: FrozenModel, start: Tuning, first_tuned: int, rank: int, cache: ReadingCache
    ) -> None:
        self.frozen, self._start, self._first, self._cache = frozen, start, first_tuned, cache
        encoder = frozen.trainable_copy().requires_grad_(False).to(frozen.device).eval()
        if not (blocks := frozen.find_blocks(encoder)):
            raise HaludetError(
                f"The layers of {frozen.name} share their weights, so they can't be tuned apart: "
                "use another encoder."
            )
        is_deberta = frozen.config.model_type == "deberta-v2"
        is_faster = is_deberta and gives_stock_results(encoder, blocks, None)
        learning = {
            k: v for k, v in start.changes.items() if int(k.split(".")[0]) >= first_tuned - 1
        }
        merge_low_rank(blocks, {k: v for k, v in start.changes.items() if k not in learning})
        rank = next((len(v) for k, v in learning.items() if k.endswith(".down")), rank)
        self.learning = blocks[first_tuned - 1 :]
        for block in self.learning:
            add_low_rank(block, rank)
        blocks.load_state_dict(as_tensors(learning), strict=False)
        self.changes = {k: v for k, v in blocks.named_parameters() if v.requires_grad}
        """By their names within the stock layers, which the faster attention then alters."""
        if is_faster:
            speed_up_deberta(encoder, frozen.layout.window, trainable=True)
        self.network = PairNetwork(encoder, blocks, start)
        self.network.hints.requires_grad_(start.hinted_layer >= first_tuned)
        self._below = f"{frozen.spec.identity} {start.digest} below {first_tuned}"

    @property
    def parameters(self) -> dict[str, nn.Parameter]:
        return self.changes | dict(self.network.named_parameters())

    def _lower_states(self, pairs: Sequence[EncodedPair]) -> list[Tensor]:
        """They never change, so each pair's are computed once and kept on disk."""
        keys = [f"{self._below} {pair.ids.tolist()} {pair.hints.tolist()}" for pair in pairs]
        found = [self._cache.get(key, _LowerStates) for key in keys]
        missing = {at: pair for at, pair in enumerate(pairs) if found[at] is None}
        for rows, width in batches(missing, self.frozen):
            batch = batch_of([pairs[at] for at in rows], width, self.frozen)
            with torch.no_grad():
                states = self.network.states(batch, range(1, self._first))
            for at, own in zip(rows, states.float().cpu().numpy(), strict=True):
                found[at] = self._cache.put(keys[at], _LowerStates(own[: len(pairs[at].ids)]))
        return [torch.from_numpy(each.states) for each in found if each]

    def __call__(self, pairs: Sequence[EncodedPair], batch: Batch) -> Outputs:
        device, before = self.frozen.device, None
        if self._first > 1:
            table = nn.utils.rnn.pad_sequence(self._lower_states(pairs), batch_first=True)
            padding = batch.parts.shape[1] - table.shape[1]
            before = nn.functional.pad(table, (0, 0, 0, padding)).to(device)
        halved = device.type == "cuda" and self.frozen.dtype == torch.bfloat16
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            outputs: Outputs = self.network(batch, self._first, before)
        return outputs

    def tuning(self) -> Tuning:
        """What it has learned so far. Half precision is plenty for the changes."""
        changes = {
            name: value.detach().half().cpu().numpy() for name, value in self.changes.items()
        }
        heads = {
            name: value.cpu().numpy().copy() for name, value in self.network.state_dict().items()
        }
        return Tuning(
            hinted_layer=self._start.hinted_layer,
            changes=self._start.changes | changes,
            heads=heads,
        )
