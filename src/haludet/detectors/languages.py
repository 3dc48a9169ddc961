"""The languages of a row, which choose its detector and its thresholds."""

from collections import Counter

import regex

from haludet.records.languages import identify
from haludet.records.record import Record

_NOT_A_NAME = regex.compile(r"(?<![\p{L}\p{M}])\p{Ll}{2}|\p{Lo}{2}")
_CODE = regex.compile(r"```.*?(?:```|$)|`[^`]*`|https?://\S+", regex.S)
_SURE = 0.9
_SAMPLED_PASSAGES = 8


def with_language(record: Record) -> Record:
    """The answer's own language; for a name or a number, that of the text around it."""
    if record.lang is not None:
        return record
    prose = _CODE.sub(" ", record.answer[:3000])
    own = identify(prose, sure=_SURE) if len(_NOT_A_NAME.findall(prose)) >= 2 else None
    lang = (
        own
        or (identify(record.question, prose, sure=_SURE) if record.context else None)
        or identify(record.question, record.answer, record.evidence)
    )
    return record.model_copy(update={"lang": lang})


def evidence_language(record: Record) -> str | None:
    """English, unless a third of the evidence is surely in another language."""
    sizes: Counter[str | None] = Counter()
    for text in sorted(record.passages, key=lambda text: (-len(text), text))[:_SAMPLED_PASSAGES]:
        has_prose = len(_NOT_A_NAME.findall(text[:600])) >= 4
        sizes[identify(text, sure=_SURE) if has_prose else None] += len(text)
    foreign = (
        lang
        for lang, size in sizes.most_common()
        if lang not in (None, "en") and 3 * size >= sizes.total()
    )
    return next(foreign, "en" if sizes["en"] else None)


def is_all_english(record: Record) -> bool:
    return record.lang == "en" and evidence_language(record) in (None, "en")
