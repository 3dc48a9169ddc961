"""Text from a local causal LM, in batches.

`generate` in transformers keeps finished rows running and reads a shared prompt once per row.
This loop does neither, and seeds each request by itself, so a resumed run gives the same text.
"""

from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any

import torch
from jinja2 import TemplateError
from torch import Tensor

from haludet.errors import HaludetError
from haludet.generation.requests import Reply, Request, first_line
from haludet.reading.model import FrozenModel


class LocalModel:
    def __init__(self, frozen: FrozenModel, batch_size: int | None = None) -> None:
        if not frozen.causal:
            raise HaludetError(f"{frozen.name} is an encoder and can't write: use a causal model.")
        self.frozen, self.name = frozen, frozen.name
        self._batch_size = batch_size or (128 if frozen.device.type == "cuda" else 64)

    def _prompt(self, request: Request) -> list[int]:
        tokenizer = self.frozen.tokenizer
        if request.plain is not None or not tokenizer.chat_template:
            turns = "".join(f"{role.title()}: {text}\n" for role, text in request.messages)
            return list(tokenizer(request.plain or f"{turns}Assistant:")["input_ids"])
        messages = [{"role": role, "content": text} for role, text in request.messages]
        options = {"add_generation_prompt": True, "return_dict": False, "enable_thinking": False}
        try:
            return list(tokenizer.apply_chat_template(messages, **options))
        except TemplateError:  # Some templates have no system role.
            messages[1]["content"] = f"{messages[0]['content']}\n\n{messages[1]['content']}"
            return list(tokenizer.apply_chat_template(messages[1:], **options))

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        prompts = [self._prompt(request) for request in requests]
        waiting = []
        for index in sorted(range(len(prompts)), key=lambda at: (len(prompts[at]), prompts[at])):
            if len(prompts[index]) + requests[index].max_tokens > self.frozen.limit:
                yield index, Reply(f"the prompt is too long for {self.name}", "failed")
            else:
                waiting.append(index)
        while waiting:
            batch = waiting[: self._batch_size]
            while len(batch) > 1 and len(batch) * len(prompts[batch[-1]]) > 256 * self._batch_size:
                batch.pop()
            del waiting[: len(batch)]
            replies = self._write([prompts[at] for at in batch], [requests[at] for at in batch])
            yield from zip(batch, replies, strict=True)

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
                f"{self.name} keeps no attention cache: serve it and use --endpoint."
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
        cache.reorder_cache(rows)
        return logits[rows], mask[rows], cache

    @torch.inference_mode()
    def _write(self, prompts: list[list[int]], requests: list[Request]) -> list[Reply]:
        tokenizer = self.frozen.tokenizer
        ends = self.frozen.module.generation_config.eos_token_id
        stops = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        dice = [torch.Generator().manual_seed(int(request.key[:15], 16)) for request in requests]
        written: list[list[int]] = [[] for _ in prompts]
        replies: dict[int, Reply] = {}
        logits, mask, cache = self._read_prompts(prompts)
        active = list(range(len(prompts)))
        while True:
            for row, scores in zip(active, logits, strict=True):
                request = requests[row]
                if request.temperature:
                    chances = (scores / request.temperature).softmax(0).cumsum(0)
                    draw = torch.rand(1, generator=dice[row]) * chances[-1]
                    token = int(torch.searchsorted(chances, draw))
                else:
                    token = int(scores.argmax())
                if token not in stops:
                    written[row].append(token)
                text = tokenizer.decode(written[row], skip_special_tokens=True)
                if token in stops or (request.one_line and "\n" in text.lstrip()):
                    replies[row] = Reply(first_line(text) if request.one_line else text.strip())
                elif len(written[row]) >= request.max_tokens:
                    replies[row] = Reply(text.strip(), "cut off")
            going = [at for at, row in enumerate(active) if row not in replies]
            if not going:
                return [replies[row] for row in range(len(prompts))]
            if len(going) < len(active):
                cache.reorder_cache(torch.tensor(going))
            active = [active[at] for at in going]
            mask = torch.nn.functional.pad(mask[going], (0, 1), value=1)
            logits, cache = self._forward(
                torch.tensor([written[row][-1:] for row in active]), mask, cache
            )
