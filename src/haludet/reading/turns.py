"""A chat model's own markup, so that it reads an answer as a turn that it might have written."""

from typing import Any

from jinja2 import TemplateError

from haludet.reading.settings import Turns

_SYSTEM = {"role": "system", "content": "You are a helpful AI assistant"}
_SLOT = "\ue000"
_EXCHANGE = [{"role": "user", "content": _SLOT}, {"role": "assistant", "content": _SLOT}]


def chat_turns(tokenizer: Any) -> Turns | None:
    """None for a model without a chat template, or with one that can't hold a plain exchange."""
    for messages in ([_SYSTEM, *_EXCHANGE], _EXCHANGE) if tokenizer.chat_template else ():
        try:
            parts = tokenizer.apply_chat_template(messages, tokenize=False).split(_SLOT)
        except TemplateError:  # Some templates have no system role.
            continue
        if len(parts) == 3:
            return parts[0], parts[1], parts[2]
    return None
