"""How each answer token lines up with the question and the context.

An answer copied from the passage can still be the wrong one. What tells is whether the
question's words lie near the place that it was copied from.
"""

import torch
from torch import Tensor
from torch.nn.functional import conv1d, normalize

# Matches are soft, so that rounding can't flip which context token a row is judged by.
_SHARPNESS = 30.0
_NEAR, _AROUND = 4.0, 14.0


def _blur(values: Tensor, width: float) -> Tensor:
    reach = int(3 * width)
    kernel = torch.exp(-0.5 * (torch.arange(-reach, reach + 1, device=values.device) / width) ** 2)
    return conv1d(values, (kernel / kernel.sum())[None, None], padding=reach)


def align(
    states: Tensor, context: Tensor | None, question: Tensor, text: Tensor, answer: Tensor
) -> Tensor:
    """[windows, A, 5], as `ALIGNMENTS` names them.

    `states` is [windows, tokens, D]. `context`, `question` and `text` are masks over its tokens,
    and `answer` holds [windows, A] positions.
    """
    # States share a large common direction, which would make every cosine high.
    weights = text / text.sum(1, keepdim=True).clamp(min=1)
    unit = normalize(states - weights[:, None] @ states, dim=-1)
    cosines = unit @ unit.mT
    of_answer = cosines.gather(1, answer[..., None].expand(-1, -1, cosines.shape[-1]))
    question_match = (of_answer * question[:, None]).amax(-1)
    if context is None:
        return torch.nn.functional.pad(question_match[..., None], (0, 4))

    outside = (context[:, None] - 1) * 1e4
    asked = cosines * question[..., None] * context[:, None]
    question_length = question.sum(1).clamp(min=1)[:, None, None]
    coverage = asked.amax(-1, keepdim=True).sum(1, keepdim=True) / question_length
    # Each question token lights up the places in the context that resemble it.
    lit = ((asked * _SHARPNESS + outside).softmax(-1) * asked.clamp(min=0)).sum(1, keepdim=True)
    source = (of_answer * _SHARPNESS + outside).softmax(-1)
    closeness = []
    for width in (_NEAR, _AROUND):
        glow = _blur(lit, width) * context[:, None]
        closeness.append((source * glow).sum(-1) / glow.amax(-1).clamp(min=1e-6))
    context_match = (of_answer * context[:, None]).amax(-1)
    values = [question_match, context_match, *closeness, coverage[..., 0].expand_as(context_match)]
    return torch.stack(values, -1)
