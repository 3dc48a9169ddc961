"""One forward pass over a batch of sequences, reduced on the device to what each window needs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from haludet.arrays import Array
from haludet.errors import HaludetError
from haludet.reading import statistics
from haludet.reading.alignment import align
from haludet.reading.batching import PackedSequence, alike_lengths, padded
from haludet.reading.hardware import common_size
from haludet.reading.layout import Window
from haludet.reading.model import FrozenModel
from haludet.reading.reading import ALIGNMENTS, PREDICTIONS, ReadingParts

WindowValues = dict[str, Array]
PER_TOKEN = ("states", "alignment", "predictions")


class _DeepEnough(Exception):
    """Ends a forward pass at the deepest layer that is used."""


class Pass:
    """Starts the work when built. On a GPU it runs on until `results` asks for it."""

    def __init__(
        self,
        frozen: FrozenModel,
        sequences: Sequence[PackedSequence],
        windows: Sequence[Window],
        parts: ReadingParts,
    ) -> None:
        self._frozen, self._sequences, self._parts = frozen, sequences, parts
        self.members = [member for sequence in sequences for member in sequence.members]
        self._windows = [windows[member] for member in self.members]
        longest = max(len(sequence.ids) for sequence in sequences)
        self._width = max(longest, min(common_size(longest), frozen.layout.window))
        self.tokens = len(sequences) * self._width
        self._paths = [
            path + row * self._width
            for row, sequence in enumerate(sequences)
            for path in sequence.paths
        ]
        self._sampled = statistics.sample_layers(frozen.depth) if parts.trajectory else []
        self._with_logits = frozen.causal and (parts.predictions or parts.trajectory)
        self._kept: dict[int, tuple[Tensor, Tensor, Tensor]] = {}
        self._traced: dict[int, Tensor] = {}
        with torch.inference_mode():
            self._index()
            values = self._reduce(self._run())
            self._values = {
                name: value.to("cpu", non_blocking=value.is_cuda) for name, value in values.items()
            }
        self._done = torch.cuda.Event() if frozen.device.type == "cuda" else None
        if self._done:
            self._done.record(torch.cuda.current_stream(frozen.device))
        self._kept, self._traced = {}, {}

    def results(self) -> list[WindowValues]:
        if self._done:
            self._done.synchronize()
        arrays = {name: value.numpy() for name, value in self._values.items()}
        ends = np.cumsum([len(window.answer) for window in self._windows])
        return [
            {
                name: array[end - len(window.answer) : end] if name in PER_TOKEN else array[row]
                for name, array in arrays.items()
            }
            for row, (window, end) in enumerate(zip(self._windows, ends, strict=True))
        ]

    def _on_device(self, values: Any) -> Tensor:
        tensor, device = torch.as_tensor(np.asarray(values)), self._frozen.device
        if device.type == "cuda":  # A plain copy would wait for the previous batch.
            return tensor.pin_memory().to(device, non_blocking=True)
        return tensor.to(device)

    def _slots(self, positions: Callable[[Window], Sequence[int]]) -> Tensor:
        chosen = zip(self._paths, self._windows, strict=True)
        return self._on_device(np.concatenate([path[list(positions(w))] for path, w in chosen]))

    def _index(self) -> None:
        self._answers = self._slots(lambda window: window.answer)
        self._anchors = self._slots(lambda window: window.anchors)
        self._lasts = self._slots(lambda window: [window.last])
        self._bags = self._slots(lambda window: range(window.last + 1))
        self._bag_starts = self._on_device(
            np.cumsum([0] + [w.last + 1 for w in self._windows])[:-1]
        )
        if self._with_logits:
            self._predictors = self._slots(lambda w: range(w.answer.start - 1, w.answer.stop - 1))
            self._targets = self._on_device([w.ids[at] for w in self._windows for at in w.answer])
        # Unpacking shared prefixes multiplies the tokens, so alignment takes a few windows at a time.
        groups = list(alike_lengths(self._paths, self.tokens))
        self._alignment_inputs = [self._unpack(group) for group in groups]
        places = np.argsort(np.concatenate(groups))
        tokens = np.repeat(places, [len(window.answer) for window in self._windows])
        self._alignment_order = self._on_device(tokens.argsort(kind="stable").argsort())

    def _unpack(self, group: list[int]) -> tuple[Any, ...]:
        windows = [self._windows[at] for at in group]
        slots = padded([self._paths[at] for at in group])
        positions = np.arange(slots.shape[1])

        def mask(ranges: list[range]) -> Array:
            bounds = np.array([(each.start, each.stop) for each in ranges])
            return np.asarray(
                (positions >= bounds[:, :1]) & (positions < bounds[:, 1:]), np.float32
            )

        context, question = mask([w.context for w in windows]), mask([w.question for w in windows])
        context[:, 0] = question[:, 0] = 0  # A causal model's first token has outsized states.
        text = context + question + mask([w.answer for w in windows])
        answer = padded([w.answer for w in windows], fill=-1)
        return (
            self._on_device(slots),
            self._on_device(np.flatnonzero(answer >= 0)),
            self._on_device(context) if context.any() else None,
            *map(self._on_device, (question, text, answer.clip(0))),
        )

    def _inputs(self) -> dict[str, Any]:
        sequences, frozen, width = self._sequences, self._frozen, self._width
        inputs = {
            "input_ids": self._on_device(
                padded([sequence.ids for sequence in sequences], width, frozen.pad_id)
            )
        }
        slots = torch.arange(width, device=frozen.device)
        if len(self.members) > len(sequences):
            viewers = self._on_device(
                padded([sequence.last_viewers() for sequence in sequences], width)
            )
            viewer = slots[:, None]
            visible = (viewer >= slots) & (viewer <= viewers.maximum(slots)[:, None])
            blocked = torch.zeros(visible.shape, dtype=frozen.dtype, device=frozen.device)
            inputs["attention_mask"] = blocked.masked_fill_(~visible, -torch.inf)[:, None]
            inputs["position_ids"] = self._on_device(
                padded([sequence.positions for sequence in sequences], width)
            )
            return inputs
        lengths = self._on_device([len(sequence.ids) for sequence in sequences])
        inputs["attention_mask"] = (slots < lengths[:, None]).long()
        if frozen.layout.uses_token_types:
            borders = self._on_device([window.second_segment for window in self._windows])
            inputs["token_type_ids"] = (slots >= borders[:, None]).long()
        return inputs

    def _take(self, layer: int, hidden: Tensor) -> None:
        flat = hidden.flatten(0, 1).to(self._frozen.device)
        if layer in self._sampled:
            mean = nn.functional.embedding_bag(self._bags, flat, self._bag_starts, mode="mean")
            self._traced[layer] = torch.stack([flat[self._lasts], mean]).float()
        if layer in self._parts.layers:
            aligned = [
                align(flat[slots].float(), *masks).flatten(0, 1)[real]
                for slots, real, *masks in self._alignment_inputs
            ]
            alignment = torch.cat(aligned)[self._alignment_order]
            self._kept[layer] = flat[self._answers], flat[self._anchors], alignment

    def _run(self) -> Tensor | None:
        frozen = self._frozen
        wanted = {*self._sampled, *self._parts.layers}
        deepest = frozen.depth if self._with_logits else max(wanted)

        def after_block(layer: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
            self._take(layer, output if isinstance(output, Tensor) else output[0])
            if layer == deepest and layer < frozen.depth:
                raise _DeepEnough

        def before_head(_module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
            if not frozen.narrows:
                self._take(frozen.depth, inputs[0])
            if not self._with_logits:
                raise _DeepEnough
            needed = torch.cat([self._predictors, self._lasts]).to(inputs[0].device)
            needed = nn.functional.pad(needed, (common_size(len(needed)) - len(needed), 0))
            return inputs[0].flatten(0, 1)[needed][None]

        options: dict[str, Any] = {"use_cache": False} if frozen.causal else {}
        with ExitStack() as hooks, suppress(_DeepEnough):
            for layer, block in enumerate(
                frozen.blocks[: frozen.depth - 1 + frozen.narrows], start=1
            ):
                if layer in wanted:
                    hooks.enter_context(block.register_forward_hook(partial(after_block, layer)))
            if frozen.causal:
                head = frozen.module.get_output_embeddings()
                hooks.enter_context(head.register_forward_pre_hook(before_head))
            if not frozen.blocks:  # Layers that share one module, as in ALBERT, can't be hooked.
                options["output_hidden_states"] = True
            output = frozen.module(**self._inputs(), **options)
            for layer, hidden in enumerate((output.get("hidden_states") or ())[1:], start=1):
                self._take(layer, hidden)
            if frozen.causal:
                logits: Tensor = output.logits[0, -len(self._answers) - len(self._lasts) :]
                return logits.to(frozen.device)
            self._take(frozen.depth, output[0])
        return None

    def _reduce(self, logits: Tensor | None) -> dict[str, Tensor]:
        layers, count, tokens = self._parts.layers, len(self._windows), len(self._answers)
        if {*layers} - {*self._kept} or {*self._sampled} - {*self._traced}:
            raise HaludetError(
                f"{self._frozen.name} returns no hidden states for its layers: use another reader."
            )
        values = {
            "states": torch.zeros(tokens, 0, 0),
            "anchors": torch.zeros(count, 3, 0, 0),
            "alignment": torch.zeros(tokens, 0, len(ALIGNMENTS)),
            "predictions": torch.zeros(tokens, 0),
            "trajectory": torch.zeros(count, 0, 0),
            "global_values": torch.zeros(count, 0),
            "summary": torch.zeros(count, 0, 0),
        }
        if layers:
            states, anchors, alignment = (
                torch.stack(part, 1).float()
                for part in zip(*(self._kept[layer] for layer in layers), strict=True)
            )
            values.update(states=states, anchors=anchors.unflatten(0, (-1, 3)), alignment=alignment)
        if logits is not None and self._parts.predictions:
            # In slices that stay in a CPU's cache; a GPU prefers few large kernels.
            step = 16 if logits.is_cpu else 4096
            slices = zip(logits[:tokens].split(step), self._targets.split(step), strict=True)
            predictions = torch.cat([statistics.prediction_values(*part) for part in slices])
            values["predictions"] = predictions.reshape(tokens, len(PREDICTIONS))
        if self._sampled:
            last, mean = torch.stack([self._traced[layer] for layer in self._sampled], 2)
            trajectory = statistics.layer_values(last, mean)
            final_logits = None if logits is None else logits[tokens:].float()
            values.update(
                trajectory=trajectory,
                global_values=statistics.global_values(
                    trajectory, self._frozen.depth, final_logits
                ),
                summary=torch.stack([last[:, : self._frozen.depth].mean(1), mean[:, -1]], 1),
            )
        return values
