"""Language codes and names, and identifying a record's language."""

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
_OTHER_NAMES = {
    "am": "amh አማርኛ", "ar": "ara العربية عربي", "bn": "ben Bengali বাংলা", "ca": "cat Català",
    "cs": "ces cze Čeština Česky", "da": "dan Dansk", "de": "deu ger Deutsch Allemand Alemán",
    "el": "ell gre Ελληνικά", "en": "eng Englisch Anglais Inglés Inglese",
    "es": "spa Español Castellano Espagnol Spanisch", "eu": "eus baq Euskara",
    "fa": "fas per pes Farsi فارسی", "fi": "fin Suomi", "fr": "fra fre Français Französisch Francés",
    "he": "heb iw עברית", "hi": "hin हिन्दी हिंदी", "hu": "hun Magyar", "id": "ind Indonesia",
    "it": "ita Italiano", "ja": "jpn 日本語", "ko": "kor 한국어", "nl": "nld dut Nederlands",
    "no": "nor nob nb Norsk", "pl": "pol Polski", "pt": "por Português", "ro": "ron rum Română",
    "ru": "rus Русский", "sv": "swe Svenska", "sw": "swa swh Kiswahili", "ta": "tam தமிழ்",
    "th": "tha ไทย ภาษาไทย", "tr": "tur Türkçe", "uk": "ukr Українська", "ur": "urd اردو",
    "vi": "vie Việt", "zh": "zho chi cmn Mandarin 中文 简体中文 繁體中文 汉语",
}  # fmt: skip
"""ISO 639's three-letter codes, and what speakers call the language."""
_CODES = {fold(name): code for code in NAMES for name in (NAMES[code], *_OTHER_NAMES[code].split())}

_VARIETIES = {"wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "nn": "no"}
_FEWEST_BYTES = 16
_SAMPLE = 600


def language_code(text: str) -> str | None:
    """`FR`, `fr-CA`, `fra`, `French` and `Français` are all `fr`."""
    # These two words only mean "language", as in "Bahasa Indonesia".
    name = regex.sub(r"^(?:bahasa|tieng) ", "", fold(text).strip())
    word: str = regex.split(r"[^\p{L}\p{M}\d]", name)[0]
    return _CODES.get(word, word) or None


def language_name(code: str | None) -> str:
    if code is None:
        return "an unknown language"
    return f"{NAMES[code]} ({code})" if code in NAMES else f"the language {code!r}"


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def identify(*texts: str, sure: float = 0.4) -> str | None:
    """The language of the texts together, or None when they are too short to tell."""
    words = regex.findall(r"[\p{L}\p{M}'’]+", " ".join(text[:_SAMPLE] for text in texts))
    sample = " ".join(words)
    if len(sample.encode()) < _FEWEST_BYTES:
        return None
    chances: Counter[str] = Counter()
    for code, probability in _identifier().rank(sample):
        code = _VARIETIES.get(code, code)
        # The identifier has a uniform prior over 140 languages, so favour the common ones.
        chances[code] += probability * (8 if code == "en" else 4 if code in NAMES else 1)
    ((best, chance),) = chances.most_common(1)
    return best if chance >= sure * chances.total() else None
