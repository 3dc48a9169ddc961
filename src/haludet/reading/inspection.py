"""A causal reader's whole next-token distributions and attention weights, for one window."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from haludet.arrays import Array
from haludet.reading.layout import Window
from haludet.reading.model import FrozenModel


def document_counts(frozen: FrozenModel, texts: Sequence[str]) -> Array:
    """For each token of the vocabulary, how many of the texts hold it."""
    counts = np.zeros(frozen.vocabulary)
    for ids in frozen.tokenizer(list(texts), verbose=False)["input_ids"]:
        counts[ids] += 1
    return counts


@torch.inference_mode()
def chances_and_attention(frozen: FrozenModel, window: Window) -> tuple[Tensor, Tensor]:
    """[answer tokens, vocabulary], and the attention between answer tokens, max-pooled over heads."""
    answer, fast = window.answer, frozen.module.config._attn_implementation
    frozen.module.set_attn_implementation("eager")  # The only kind that returns its weights.
    try:
        # Stock attention can't take the mixed precisions of a bfloat16 reader by itself.
        with torch.autocast(frozen.device.type, torch.bfloat16, frozen.dtype == torch.bfloat16):
            output = frozen.module(
                torch.tensor([window.ids[: answer.stop]], device=frozen.device),
                output_attentions=True,
                use_cache=False,
                logits_to_keep=len(answer) + 1,
            )
    finally:
        frozen.module.set_attn_implementation(fast)
    chances = output.logits[0, -len(answer) - 1 : -1].float().softmax(-1).cpu()
    layers = [
        each[0, :, answer.start :, answer.start :].amax(0).cpu() for each in output.attentions
    ]
    return chances, torch.stack(layers).amax(0).float()
