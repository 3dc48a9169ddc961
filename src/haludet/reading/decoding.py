"""Running a causal model one token at a time, with a shared start read once."""

from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import torch
from jinja2 import TemplateError
from torch import Tensor

from haludet.errors import HaludetError
from haludet.reading.model import FrozenModel


def prompt_ids(
    frozen: FrozenModel, turns: Sequence[tuple[str, str]], plain: str | None
) -> list[int]:
    """(role, content) turns in the model's chat template, unless there is `plain` text to continue."""
    tokenizer = frozen.tokenizer
    if plain is not None or not tokenizer.chat_template:
        written = "".join(f"{role.title()}: {text}\n" for role, text in turns)
        return list(tokenizer(plain or f"{written}Assistant:")["input_ids"])
    messages = [{"role": role, "content": text} for role, text in turns]
    options = {"add_generation_prompt": True, "return_dict": False, "enable_thinking": False}
    try:
        return list(tokenizer.apply_chat_template(messages, **options))
    except TemplateError:  # Some templates have no system role.
        messages[1]["content"] = f"{messages[0]['content']}\n\n{messages[1]['content']}"
        return list(tokenizer.apply_chat_template(messages[1:], **options))


class Continuations:
    """A batch of texts being written. `logits` has a row for each that is still going."""

    def __init__(self, frozen: FrozenModel, prompts: list[list[int]]) -> None:
        self.frozen = frozen
        ends = frozen.module.generation_config.eos_token_id
        self.stops = {frozen.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self.logits, self._mask, self._cache = self._read_prompts(prompts)

    def text(self, tokens: list[int]) -> str:
        return str(self.frozen.tokenizer.decode(tokens, skip_special_tokens=True))

    def advance(self, going: list[int], tokens: list[int]) -> None:
        """Keep only the rows in `going`, and give each its next token."""
        if len(going) < len(self._mask):
            self._cache.reorder_cache(torch.tensor(going))
        self._mask = torch.nn.functional.pad(self._mask[going], (0, 1), value=1)
        self.logits, self._cache = self._forward(
            torch.tensor(tokens)[:, None], self._mask, self._cache
        )

    def _forward(self, ids: Tensor, mask: Tensor, cache: Any) -> tuple[Tensor, Any]:
        output = self.frozen.module(
            input_ids=ids.to(self.frozen.device),
            attention_mask=mask.to(self.frozen.device),
            position_ids=(mask.cumsum(1) - 1)
            .clamp(min=0)[:, -ids.shape[1] :]
            .to(self.frozen.device),
            cache=cache,
            use_cache=True,
            # A count would slice, and torch copies the head's weights for each row of a slice.
            logits_to_keep=torch.tensor([-1]),
        )
        if output.get("cache") is None:
            raise HaludetError(
                f"{self.frozen.name} keeps no attention cache: serve it and use --endpoint."
            )
        return output.logits[:, -1].float().cpu(), output.cache

    def _read_prompts(self, prompts: list[list[int]]) -> tuple[Tensor, Tensor, Any]:
        distinct: Any = list(dict.fromkeys(map(tuple, prompts)))
        # Padding goes between the shared start and the rest, where a sliding window would count it.
        shares = len(distinct) > 1 and self.frozen.full_attention == self.frozen.limit
        shared = min(len(commonprefix(distinct)), min(map(len, distinct)) - 1) if shares else 0
        cache = None
        if shared:
            start = torch.tensor([distinct[0][:shared]])
            _, cache = self._forward(start, torch.ones_like(start), None)
            cache.reorder_cache(torch.zeros(len(distinct), dtype=torch.long))
        width = max(map(len, distinct))
        ids = torch.tensor(
            [[self.frozen.pad_id] * (width - len(p)) + [*p[shared:]] for p in distinct]
        )
        mask = torch.tensor(
            [[1] * shared + [0] * (width - len(p)) + [1] * (len(p) - shared) for p in distinct]
        )
        logits, cache = self._forward(ids, mask, cache)
        rows = torch.tensor([distinct.index(tuple(prompt)) for prompt in prompts])
        if len(prompts) > 1:
            cache.reorder_cache(rows)
        return logits[rows], mask[rows], cache
