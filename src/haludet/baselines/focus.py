"""EUBHD (Zhang et al. 2023): uncertainty with a stronger focus on keywords."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch

from haludet.arrays import Array
from haludet.baselines.bench import Method, Resource
from haludet.probing.features.tokens import Example
from haludet.progress import track
from haludet.reading.layout import TokenizedRow
from haludet.records.record import Record

_SMALLEST_PROBABILITY = 0.01
_PROPAGATION = 0.9


def _keywords(example: Example) -> Array:
    """Names, numbers and longer words: in place of a tagger, which exists for few languages."""
    kinds = [
        example.column("capital"),
        example.column("number"),
        example.column("word_length") > 0.4,
    ]
    found = np.flatnonzero(np.any(kinds, 0))
    return found if len(found) else np.arange(len(example.wording))


class Focus(Method):
    uses: tuple[Resource, ...] = ()

    def fit(self, records: Sequence[Record], labels: Array) -> Self:
        """Inverse document frequencies, from the training rows' text."""
        self.bench.need_causal()
        frozen = self.bench.reader.frozen
        counts = np.zeros(frozen.vocabulary)
        for ids in frozen.tokenizer([f"{r.question} {r.answer}" for r in records], verbose=False)[
            "input_ids"
        ]:
            counts[ids] += 1
        self._idf = torch.as_tensor(np.log((len(records) + 2) / (counts + 1)), dtype=torch.float32)
        return self

    def _token_scores(self, ids: list[int], answer: range) -> tuple[Array, Array]:
        """Each answer token's own score, and the attention between them, max-pooled."""
        frozen = self.bench.reader.frozen
        # Stock attention can't take the mixed precisions of a bfloat16 reader by itself.
        with torch.autocast(frozen.device.type, torch.bfloat16, frozen.dtype == torch.bfloat16):
            output = frozen.module(
                torch.tensor([ids[: answer.stop]], device=frozen.device),
                output_attentions=True,
                use_cache=False,
                logits_to_keep=len(answer) + 1,
            )
        chances = output.logits[0, -len(answer) - 1 : -1].float().softmax(-1).cpu()
        actual = torch.nn.functional.one_hot(
            torch.tensor(ids[answer.start : answer.stop]), chances.shape[1]
        ).bool()
        weighted = chances * ((chances > _SMALLEST_PROBABILITY) | actual) * self._idf
        weighted = weighted / weighted.sum(-1, keepdim=True)
        entropy = torch.special.entr(weighted).sum(-1) / np.log(2)
        own = -weighted[actual].clamp(min=1e-30).log() + 2**entropy
        attention = torch.stack(
            [
                layer[0, :, answer.start :, answer.start :].amax(0).cpu()
                for layer in output.attentions
            ]
        )
        return own.numpy(), attention.amax(0).float().numpy()

    def score(self, records: Sequence[Record]) -> Array:
        frozen, scores = self.bench.reader.frozen, []
        fast = frozen.module.config._attn_implementation
        frozen.module.set_attn_implementation("eager")  # The only kind that returns its weights.
        try:
            for example in track(self.bench.examples(records), "EUBHD", len(records)):
                (laid,) = frozen.layout.tokenize([example.record])
                assert isinstance(laid, TokenizedRow)
                window = laid.windows[0]
                with torch.inference_mode():
                    own, attention = self._token_scores(window.ids, window.answer)
                keys = _keywords(example)
                keys = keys[keys < len(own)] if keys[0] < len(own) else np.arange(len(own))
                for place, key in enumerate(keys[1:], start=1):
                    weights = attention[key, keys[:place]]
                    own[key] += (
                        _PROPAGATION * weights @ own[keys[:place]] / max(weights.sum(), 1e-9)
                    )
                scores.append(own[keys].mean())
        finally:
            frozen.module.set_attn_implementation(fast)
        return np.array(scores)
