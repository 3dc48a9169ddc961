"""A local sequence-to-sequence model: T5, Marian, M2M-100 or NLLB."""

from typing import Any

import torch
import transformers

from haludet.errors import HaludetError
from haludet.reading.hardware import choose_device
from haludet.reading.model import load_pretrained, quiet_transformers

_NLLB_CODES = {
    "am": "amh_Ethi", "ar": "arb_Arab", "bn": "ben_Beng", "de": "deu_Latn", "en": "eng_Latn",
    "es": "spa_Latn", "fr": "fra_Latn", "hi": "hin_Deva", "it": "ita_Latn", "sv": "swe_Latn",
    "zh": "zho_Hans",
}  # fmt: skip


def is_sequence_to_sequence(name: str) -> bool:
    return bool(load_pretrained(transformers.AutoConfig, name).is_encoder_decoder)


class SequenceModel:
    def __init__(self, name: str, device: str) -> None:
        self.name = name
        self._tokenizer = load_pretrained(transformers.AutoTokenizer, name)
        model = load_pretrained(transformers.AutoModelForSeq2SeqLM, name, dtype=torch.float32)
        self._model = model.to(choose_device(device)).eval()
        self.takes_instructions = "t5" in model.config.model_type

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

    def write(
        self, texts: list[str], languages: tuple[str, str], most: int, temperature: float, seed: int
    ) -> list[tuple[str, bool]]:
        """For each text, at most `most` tokens of output, and whether the model finished it."""
        options = self._language_options(*languages) if languages[0] else {}
        if temperature:
            options |= {"do_sample": True, "temperature": temperature}
        inputs = self._tokenizer(texts, padding=True, return_tensors="pt")
        longest = min(most, 2 * inputs["input_ids"].shape[1] + 16)
        with torch.random.fork_rng(), quiet_transformers():
            torch.manual_seed(seed)
            written = self._model.generate(
                **inputs.to(self._model.device), max_new_tokens=longest, num_beams=1, **options
            )
        return [
            (
                self._tokenizer.decode(ids, skip_special_tokens=True).strip(),
                self._tokenizer.eos_token_id in ids[1:],
            )
            for ids in written.tolist()
        ]
