"""Language codes and names, and identifying a record's language."""

import re
from collections import Counter
from functools import cache
from typing import Any

import regex

from haludet.records.text import fold

NAMES = {
    "am": "Amharic", "ar": "Arabic", "bn": "Bangla", "ca": "Catalan", "cs": "Czech",
    "da": "Danish", "de": "German", "el": "Greek", "en": "English", "es": "Spanish",
    "eu": "Basque", "fa": "Persian", "fi": "Finnish", "fr": "French", "he": "Hebrew",
    "hi": "Hindi", "hu": "Hungarian", "id": "Indonesian", "it": "Italian", "ja": "Japanese",
    "ko": "Korean", "nl": "Dutch", "no": "Norwegian", "pl": "Polish", "pt": "Portuguese",
    "ro": "Romanian", "ru": "Russian", "sv": "Swedish", "sw": "Swahili", "ta": "Tamil",
    "th": "Thai", "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu", "vi": "Vietnamese",
    "zh": "Chinese",
}  # fmt: skip
_CODES = {name.lower(): code for code, name in NAMES.items()} | {"bengali": "bn", "farsi": "fa"}

_VARIETIES = {"wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "nn": "no"}
_FEWEST_BYTES = 16
_SAMPLE = 600


def language_code(text: str) -> str | None:
    """`EN`, `en-US` and `English` are all `en`."""
    word = re.split(r"[\W_]", fold(text).strip())[0]
    return _CODES.get(word, word) or None


def language_name(code: str | None) -> str:
    if code is None:
        return "an unknown language"
    return f"{NAMES[code]} ({code})" if code in NAMES else f"the language {code!r}"


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def identify(*texts: str) -> str | None:
    """The language of the texts together, or None when they are too short to tell."""
    words = regex.findall(r"[\p{L}\p{M}'’]+", " ".join(text[:_SAMPLE] for text in texts))
    sample = " ".join(words)
    if len(sample.encode()) < _FEWEST_BYTES:
        return None
    chances: Counter[str] = Counter()
    for code, probability in _identifier().rank(sample):
        code = _VARIETIES.get(code, code)
        # The identifier expects its 140 languages equally often; users' text is not like that.
        chances[code] += probability * (8 if code == "en" else 4 if code in NAMES else 1)
    ((best, chance),) = chances.most_common(1)
    return best if chance >= 0.4 * chances.total() else None
