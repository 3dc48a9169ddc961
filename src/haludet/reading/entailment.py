"""A stock model for natural language inference."""

from collections.abc import Iterator, Sequence

import torch
import transformers

from haludet.errors import HaludetError
from haludet.reading.model import load_pretrained

_PAIRS_AT_ONCE = 16


def contradiction_odds(name: str, pairs: Sequence[tuple[str, str]], device: str) -> Iterator[float]:
    """For each premise and hypothesis, the log-odds of contradiction against entailment."""
    config = load_pretrained(transformers.AutoConfig, name)
    classes = {str(label).lower()[:6]: int(at) for at, label in (config.id2label or {}).items()}
    if not classes.keys() >= {"entail", "contra"}:
        raise HaludetError(
            f"{name} has no entailment and contradiction classes: use an MNLI model."
        )
    tokenizer = load_pretrained(transformers.AutoTokenizer, name)
    loader = transformers.AutoModelForSequenceClassification
    model = load_pretrained(loader, name, dtype=torch.float32).to(device).eval()
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        texts = map(list, zip(*pairs[start : start + _PAIRS_AT_ONCE], strict=True))
        inputs = tokenizer(*texts, padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            logits = model(**inputs.to(device)).logits
        yield from (logits[:, classes["contra"]] - logits[:, classes["entail"]]).tolist()
