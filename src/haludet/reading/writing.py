"""Letting a causal model answer a question, and keeping the states that it went through as a reading."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from haludet.errors import HaludetError, RowError
from haludet.reading.batching import PackedSequence
from haludet.reading.forward import Pass
from haludet.reading.layout import TokenizedRow, Window
from haludet.reading.merging import Merger
from haludet.reading.model import FrozenModel
from haludet.reading.reading import Reading, ReadingParts
from haludet.records.record import Record

_NEW_TOKENS = 256


class _Trace:
    """What a model has computed for one sequence, call after call."""

    def __init__(self, model: Any, frozen: FrozenModel) -> None:
        self._model, self._frozen = model, frozen
        self.ids: list[int] = []
        self.states: dict[int, list[Tensor]] = {n: [] for n in range(1, frozen.depth + 1)}
        self.logits: dict[int, Tensor] = {}
        """By the position of the token that they follow."""
        self._cache: Any = None

    def _after_block(self, layer: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
        self.states[layer].append(output if isinstance(output, Tensor) else output[0])

    def _after_call(self, _module: nn.Module, _args: Any, inputs: Any, output: Any) -> None:
        if len(inputs["input_ids"]) > 1:
            raise HaludetError(
                "One answer is written at a time: leave out beams and extra answers."
            )
        self.ids += inputs["input_ids"][0].tolist()
        self.logits |= enumerate(output.logits[0], len(self.ids) - output.logits.shape[1])
        self._cache = output.get("cache")

    @contextmanager
    def recording(self) -> Iterator[None]:
        model, blocks = self._model, list(self._frozen.find_blocks(self._model))
        if not self._frozen.narrows:  # The last layer's states count after the final norm.
            blocks[-1] = model.get_decoder()
        with ExitStack() as hooks, torch.inference_mode():
            for layer, block in enumerate(blocks, start=1):
                hooks.enter_context(block.register_forward_hook(partial(self._after_block, layer)))
            hooks.enter_context(model.register_forward_hook(self._after_call, with_kwargs=True))
            yield

    def leads_to(self, window: Window) -> bool:
        """A model may spell its text in other tokens than the tokenizer does."""
        is_start = self.ids == window.ids[: len(self.ids)]
        return is_start and self._cache is not None and window.answer.start - 1 in self.logits

    def finish(self, window: Window) -> None:
        rest = window.ids[len(self.ids) :]
        wanted = min(len(rest), len(window.ids) - window.answer.start + 1)
        ids = torch.tensor([rest], device=self._model.device)
        with self.recording():
            self._model(input_ids=ids, cache=self._cache, logits_to_keep=wanted)


class _Replay(Pass):
    """Takes its states from a trace, and runs no model."""

    def __init__(
        self, frozen: FrozenModel, window: Window, parts: ReadingParts, trace: _Trace
    ) -> None:
        self._trace = trace
        super().__init__(frozen, [PackedSequence.of([0], [window])], [window], parts)

    def _run(self) -> Tensor:
        for layer, states in self._trace.states.items():
            self._take(layer, torch.cat(states, 1))
        places = torch.cat([self._predictors, self._lasts]).tolist()
        return torch.stack([self._trace.logits[at] for at in places]).to(self._frozen.device)


def _prompt(frozen: FrozenModel, question: str) -> list[int]:
    """The reader's own prompt, since states under any other would mean nothing to its heads."""
    (row,) = frozen.layout.tokenize([Record(question=question, answer="A")])
    if isinstance(row, RowError):
        raise HaludetError(str(row))
    window = row.windows[0]
    if len(window.ids) >= frozen.layout.window:
        raise HaludetError(f"The prompt fills the reader's {frozen.layout.window:,} tokens.")
    return window.ids[: window.answer.start]


def write_and_read(
    model: Any, frozen: FrozenModel, question: str, parts: ReadingParts, options: dict[str, Any]
) -> tuple[str, Reading | None]:
    """`model` has the weights of `frozen`. An answer that is empty or overlong gets no reading."""
    prompt, trace = _prompt(frozen, question), _Trace(model, frozen)
    settings: dict[str, Any] = {
        "max_new_tokens": min(_NEW_TOKENS, frozen.limit - len(prompt)),
        "pad_token_id": frozen.pad_id,
    }
    if not frozen.spec.chat:  # Outside a chat, nothing but the line's end closes an answer.
        settings["eos_token_id"] = frozen.line_ends
    ids = torch.tensor([prompt], device=model.device)
    with trace.recording():
        written = model.generate(ids, attention_mask=torch.ones_like(ids), **settings | options)
    text: str = frozen.tokenizer.decode(written[0, len(prompt) :], skip_special_tokens=True).strip()
    (row,) = frozen.layout.tokenize([Record(question=question, answer=text)])
    if not isinstance(row, TokenizedRow) or len(row.windows) > 1:
        return text, None
    (window,) = row.windows
    trace = trace if trace.leads_to(window) else _Trace(model, frozen)
    trace.finish(window)
    merger = Merger(row, parts.layers)
    merger.add(0, _Replay(frozen, window, parts, trace).results()[0])
    reading = merger.reading()
    return text, reading if isinstance(reading, Reading) else None
