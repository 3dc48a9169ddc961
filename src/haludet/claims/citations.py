"""The ways in which an answer points at its sources. None of them is part of a claim."""

import regex

_SOURCE = (
    r"(?:passages?|doc(?:ument)?s?|sources?|refs?|references?|chunks?|context|excerpts?|snippets?"
    r"|cite|citation|quellen?|dokument|fuentes?|documentos?|fonte?s?|bron|źródło|kaynak|источник"
    r"|документ|出典|資料|来源|文档|资料|출처|문서|المصدر|स्रोत)"
)
_LEAD = (
    r"(?:(?:see|from|per|in|based on|according to|as (?:\w+ )?in|vgl\.|siehe|voir|ver) (?:the )?)?"
)
_NUMBERS = rf"\d{{1,2}}(?:\s?(?:[,;&–-]|,? and|und|et|y)\s?(?:{_SOURCE} ?)?\^?\d{{1,2}})*"
_FILE = r"[\w/-]{1,60}\.(?:md|pdf|txt|html?|docx?|json|csv)(?:[,#] ?[^\])\n]{1,20})?"
_NAMED = (
    rf"{_LEAD}{_SOURCE}(?:[\s_#.]{{0,2}}{_NUMBERS}(?:, [\w.]+ \d+)?|\s?[:：][^\])）\n]{{1,120}})"
)
_MARKER = regex.compile(
    r"```.*?```(*SKIP)(*FAIL)|`[^`\n]*`(*SKIP)(*FAIL)|"
    rf"(?:\[\[?(?:\^?[SD#]?(?P<numbers>{_NUMBERS})|{_NAMED}|{_FILE}|{_SOURCE})\]\]?(?:\([^)\s]*\))?"
    rf"|[(（]{_NAMED}[)）]|\({_LEAD}{_FILE}\)|【(?:\d[^】\n]{{0,60}}|{_NAMED})】|<sup>.{{1,20}}?</sup>"
    r"|(?<=[.,;!?]|\p{L}{3})[⁰¹²³⁴-⁹]+)",
    regex.I | regex.S,
)
_FEWEST_SOURCES = 12

HIDDEN = "\ue000"
"""Stands in for each character of a marker, so that offsets hold."""

_GIVEN = r"(?:the |these |this )?(?:provided |given |above |available |retrieved )?(?:structured )?"
_MATERIAL = (
    rf"{_GIVEN}(?:{_SOURCE}|information|data|text|article)(?: {_NUMBERS})?"
    rf"(?: provided| given| above)?(?: in {_GIVEN}{_SOURCE}(?: {_NUMBERS})?)?"
)
ATTRIBUTION = regex.compile(
    rf"(?:^|,? )(?:according to|based on|as (?:\w+ )?in) {_MATERIAL}"
    r"(?:,? |(?=[.;:]|$))(?=\S|$)(?<=[,\d] |^.*\S)"
    rf"|^{_GIVEN}(?:passages?|documents?|sources?|context|text|article)(?: {_NUMBERS})? (?:also )?"
    r"(?:states?|says?|mentions?|notes?|explains?|suggests?|indicates?) that "
    rf"|^(?:step ?\d{{1,2}}|answer|summary|note|passage \d) ?[:.)-] ",
    regex.I,
)
"""Words that only say where a claim comes from, which a reader would look for in the evidence."""

SOURCE_NUMBERS = regex.compile(
    rf"{_SOURCE}[\s:：#]{{0,2}}{_NUMBERS}|\d+[- ](?:words?|sentences?)\b", regex.I
)
"""Numbers that are about the sources or the answer, and not about the world."""


def hide_markers(answer: str, passages: int) -> str:
    def hidden(marker: regex.Match[str]) -> str:
        cited = map(int, regex.findall(r"\d+", marker["numbers"] or ""))
        is_list_of_values = max(cited, default=0) > max(passages, _FEWEST_SOURCES)
        return str(marker[0]) if is_list_of_values else HIDDEN * len(marker[0])

    return str(_MARKER.sub(hidden, answer))
