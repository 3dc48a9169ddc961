"""Text from a local sequence-to-sequence model: T5, Marian, M2M-100 or NLLB."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers

from haludet.errors import HaludetError
from haludet.generation.requests import Reply, Request
from haludet.reading.hardware import choose_device
from haludet.reading.model import load_pretrained, quiet_transformers
from haludet.records.languages import NAMES

_BATCH_SIZE = 16
_NLLB_CODES = {
    "am": "amh_Ethi", "ar": "arb_Arab", "bn": "ben_Beng", "de": "deu_Latn", "en": "eng_Latn",
    "es": "spa_Latn", "fr": "fra_Latn", "hi": "hin_Deva", "it": "ita_Latn", "sv": "swe_Latn",
    "zh": "zho_Hans",
}  # fmt: skip


class SequenceToSequence:
    def __init__(self, name: str, device: str = "auto") -> None:
        self.name = name
        self._tokenizer = load_pretrained(transformers.AutoTokenizer, name)
        model = load_pretrained(transformers.AutoModelForSeq2SeqLM, name, dtype=torch.float32)
        self._model = model.to(choose_device(device)).eval()

    def _text(self, request: Request) -> str:
        if request.translation is None:
            return request.plain or request.messages[-1][1]
        source, target, text = request.translation
        if "t5" not in self._model.config.model_type:
            return text
        return f"translate {NAMES.get(source, source)} to {NAMES.get(target, target)}: {text}"

    def _language_options(self, source: str, target: str) -> dict[str, Any]:
        if self._model.config.model_type != "m2m_100":
            return {}
        if hasattr(self._tokenizer, "get_lang_id"):
            self._tokenizer.src_lang = source
            return {"forced_bos_token_id": self._tokenizer.get_lang_id(target)}
        if unknown := {source, target} - _NLLB_CODES.keys():
            raise HaludetError(f"{self.name} has no known code for {min(unknown)}: use an LLM.")
        self._tokenizer.src_lang = _NLLB_CODES[source]
        return {"forced_bos_token_id": self._tokenizer.convert_tokens_to_ids(_NLLB_CODES[target])}

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        alike = defaultdict(list)
        for index, request in enumerate(requests):
            alike[request.temperature, *(request.translation or ("", ""))[:2]].append(index)
        for (temperature, source, target), indices in alike.items():
            options = self._language_options(source, target) if source else {}
            if temperature:
                options |= {"do_sample": True, "temperature": temperature}
            indices.sort(key=lambda index: len(self._text(requests[index])))
            for at in range(0, len(indices), _BATCH_SIZE):
                batch = indices[at : at + _BATCH_SIZE]
                yield from zip(
                    batch, self._write([requests[i] for i in batch], options), strict=True
                )

    def _write(self, requests: list[Request], options: dict[str, Any]) -> list[Reply]:
        inputs = self._tokenizer(
            [self._text(r) for r in requests], padding=True, return_tensors="pt"
        )
        longest = min(max(r.max_tokens for r in requests), 2 * inputs["input_ids"].shape[1] + 16)
        with torch.random.fork_rng(), quiet_transformers():
            torch.manual_seed(requests[0].seed)
            written = self._model.generate(
                **inputs.to(self._model.device), max_new_tokens=longest, num_beams=1, **options
            )
        return [
            Reply(
                self._tokenizer.decode(ids, skip_special_tokens=True).strip(),
                "complete" if self._tokenizer.eos_token_id in ids[1:] else "cut off",
            )
            for ids in written.tolist()
        ]
