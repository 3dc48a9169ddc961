"""Text from a local causal LM, in batches.

`generate` in transformers keeps finished rows running and reads a shared prompt once per row.
This loop does neither, and seeds each request by itself, so a resumed run gives the same text.
"""

from collections.abc import Iterator, Sequence

import torch

from haludet.errors import HaludetError
from haludet.generation.requests import Reply, Request, first_line
from haludet.generation.thinking import OPENING, ROOM_TO_THINK, after_thinking
from haludet.reading.decoding import Continuations, prompt_ids
from haludet.reading.model import FrozenModel


class LocalModel:
    def __init__(self, frozen: FrozenModel) -> None:
        if not frozen.causal:
            raise HaludetError(f"{frozen.name} is an encoder and can't write: use a causal model.")
        self.frozen, self.name = frozen, frozen.name
        self._batch_size = 128 if frozen.device.type == "cuda" else 64

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        prompts = [prompt_ids(self.frozen, request.messages, request.plain) for request in requests]
        waiting = []
        for index in sorted(range(len(prompts)), key=lambda at: (len(prompts[at]), prompts[at])):
            if len(prompts[index]) + requests[index].max_tokens > self.frozen.limit:
                yield index, Reply(f"the prompt is too long for {self.name}", "failed")
            else:
                waiting.append(index)
        while waiting:
            # Only attention can mask padding, so other models take one prompt at a time.
            batch = waiting[: self._batch_size if self.frozen.only_attends else 1]
            while len(batch) > 1 and len(batch) * len(prompts[batch[-1]]) > 256 * self._batch_size:
                batch.pop()
            del waiting[: len(batch)]
            replies = self._write([prompts[at] for at in batch], [requests[at] for at in batch])
            yield from zip(batch, replies, strict=True)

    @torch.inference_mode()
    def _write(self, prompts: list[list[int]], requests: list[Request]) -> list[Reply]:
        dice = [torch.Generator().manual_seed(int(request.key[:15], 16)) for request in requests]
        written: list[list[int]] = [[] for _ in prompts]
        replies: dict[int, Reply] = {}
        batch = Continuations(self.frozen, prompts)
        active = list(range(len(prompts)))
        # Some chat templates open the thinking themselves.
        openings = [OPENING * batch.text(p[-16:]).rstrip().endswith(OPENING) for p in prompts]
        thought = [0] * len(prompts)
        while True:
            for row, scores in zip(active, batch.logits, strict=True):
                request = requests[row]
                if request.temperature:
                    chances = (scores / request.temperature).softmax(0).cumsum(0)
                    draw = torch.rand(1, generator=dice[row]) * chances[-1]
                    token = int(torch.searchsorted(chances, draw))
                else:
                    token = int(scores.argmax())
                if token not in batch.stops:
                    written[row].append(token)
                text = after_thinking(openings[row] + batch.text(written[row]))
                is_full = len(prompts[row]) + len(written[row]) >= self.frozen.limit
                if text is None:
                    thought[row] = len(written[row]) + 1
                    if token in batch.stops or is_full or thought[row] > ROOM_TO_THINK:
                        replies[row] = Reply("", "cut off")
                elif token in batch.stops or (request.one_line and "\n" in text.lstrip()):
                    replies[row] = Reply(first_line(text) if request.one_line else text.strip())
                elif is_full or len(written[row]) - thought[row] >= request.max_tokens:
                    replies[row] = Reply(text.strip(), "cut off")
            going = [at for at, row in enumerate(active) if row not in replies]
            if not going:
                return [replies[row] for row in range(len(prompts))]
            active = [active[at] for at in going]
            batch.advance(going, [written[row][-1] for row in active])
