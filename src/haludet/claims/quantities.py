"""Numbers, amounts, times and dates in a text, in a form that can be compared exactly."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

import regex

from haludet.claims.units import DECIMAL_COMMA, MONTHS, NUMBER_WORDS, SCALES, TENS, UNITS, Unit


@dataclass(frozen=True)
class Quantity:
    start: int
    end: int
    """The range of the value, without its unit."""
    kind: Literal["number", "time", "date"]
    key: str
    """The same for every way of writing the value."""
    parts: frozenset[str] = frozenset()
    """Keys of what it implies: a date's year, a time's hour."""
    value: float = 0.0
    unit: Unit | None = None
    step: float = 1.0
    """The size of its last digit."""
    in_words: bool = False

    def same_amount(self, other: Quantity) -> bool:
        """7 and seven; two weeks and 14 days; but not 5 mg and 5 g."""
        mine, theirs = self.unit, other.unit
        if not (mine and theirs) or mine == theirs:
            return self.key == other.key
        return (
            mine.dimension == theirs.dimension
            and mine.size > 0
            and math.isclose(self.value * mine.size, other.value * theirs.size)
        )


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(regex.escape, sorted(words, key=len, reverse=True)))


_LETTER = r"[\p{Latin}\p{Cyrillic}]"
_MONTH = (
    rf"(?P<name>(?-i:(?=\p{{Lu}}))(?:{_any_of([*MONTHS, 'sept', *(m[:3] for m in MONTHS)])}))\b\.?"
)
_DAY, _YEAR = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?(?![\d:]|[.,]\d)", r"(?:,? (?P<year>\d{4})(?!\d))?"
_DATE = (
    r"(?P<year>\d{4})[-/年]\s?(?P<month>[01]?\d)[-/月]\s?(?P<day>[0-3]?\d)(?!\d)日?"
    r"|(?P<day>[0-3]?\d)\.(?P<month>[01]?\d)\.(?P<year>\d{4})(?!\d)"
    rf"|\b{_MONTH} {_DAY}{_YEAR}|{_DAY} (?:of )?{_MONTH}{_YEAR}"
)
_HALF = r"\s?(?P<half>[ap])(?:m\b|\.m\b\.?)"
_TIME = (
    rf"(?P<hour>[012]?\d)(?:[:.](?P<minute>[0-5]\d))?{_HALF}"
    r"|(?P<hour>[012]?\d)(?::(?P<minute>[0-5]\d|0)(?::[0-5]\d)?|h(?P<minute>[0-5]\d))(?!\d)"
)
_DIGITS = r"\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,٫٬]\d+)*|(?<![\w.])\.\d+"
_SIGN = r"(?:(?<![\w)%°-]|[\d%CFm] )(?P<minus>[-−]|minus )(?P<money>[$€£¥₹])?)?"
_UNIT = regex.compile(
    rf"[ \u00a0\u202f-]?(?:degrees )?({_any_of(UNITS)})(?!{_LETTER}|/[hs]\b)", regex.I
)
_CURRENCY = regex.compile(r"([$€£¥₹]|USD|EUR|GBP|CHF) ?$")


@cache
def _pattern(lang: str | None) -> regex.Pattern[str]:
    words = _any_of(NUMBER_WORDS.get(lang or "en", {"\uffff": 0}))
    ones = _any_of(list(NUMBER_WORDS["en"])[1:10])
    spelled = rf"\b(?P<word>{_any_of(TENS)})[- ](?P<ones>{ones})\b|\b(?P<word>{words})\b"
    scale = rf"(?:[ \u00a0]?(?P<scale>{_any_of(SCALES)})(?!{_LETTER})|(?-i:(?P<letter>[MB])\b))?"
    return regex.compile(
        rf"(?<!\d)(?:{_DATE}|{_TIME}|{_SIGN}(?:(?P<digits>{_DIGITS})|{spelled}){scale})", regex.I
    )


def number_key(value: float) -> str:
    return f"{value:.15g}"


def _read_digits(written: str, lang: str | None) -> tuple[float, int] | None:
    """The value and its number of decimals, or None for a version number or the like."""
    written = "".join(str(unicodedata.decimal(c, c)) for c in written if c not in " \u00a0\u202f'’")
    written = written.replace("٫", ".").replace("٬", ",")
    *groups, last = regex.split(r"[.,]", written)
    marks = regex.findall(r"[.,]", written)
    if len(marks) == 1:
        grouping = "." if lang in DECIMAL_COMMA else ","
        has_decimals = not (marks[0] == grouping and len(last) == 3 and groups[0].strip("0"))
    else:
        has_decimals = len(set(marks)) > 1
        whole = groups if has_decimals else [*groups, last]
        if marks and not (len(whole[-1]) == 3 and all(len(g) in (2, 3) for g in whole[1:])):
            return None
    plain = "".join(groups) + "." * has_decimals + last
    return (float(plain), len(last) * has_decimals) if len(plain) <= 16 else None


def _number(match: regex.Match[str], lang: str | None) -> Quantity:
    text, (start, end) = match.string, match.span()
    if match["word"]:
        words = NUMBER_WORDS["en"] | NUMBER_WORDS.get(lang or "en", {})
        value = sum(words.get((match[part] or "").lower(), 0) for part in ("word", "ones"))
        read: tuple[float, int] | None = value, 0
    else:
        read = _read_digits(match["digits"], lang)
    if read is None:
        parts = frozenset(part.lstrip("0") for part in regex.findall(r"\d+", match["digits"]))
        return Quantity(start, end, "number", match["digits"], parts)
    before = _CURRENCY.search(text, max(start - 4, 0), start)
    symbol = match["money"] or (before and before[1])
    after = _UNIT.match(text, end)
    scale = SCALES.get((match["scale"] or "").lower(), 1.0)
    if match["letter"]:
        scale = {"M": 1e6, "B": 1e9}[match["letter"]]
    elif symbol and after and after[1].lower() == "m":
        scale = 1e6
    bare = -read[0] if match["minus"] else read[0]
    return Quantity(
        start,
        end,
        "number",
        number_key(round(bare * scale, 9)),
        frozenset([number_key(bare)] * (scale != 1)),
        bare * scale,
        UNITS.get((symbol or (after[1] if after else "")).lower()),
        scale * 10.0 ** -read[1],
        bool(match["word"]),
    )


def _time(match: regex.Match[str]) -> Quantity:
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    parts = {str(hour), str(hour % 12 or 12), *([str(minute)] if minute else [])}
    if not match["half"] and hour < 12:  # "5:30" may be in the afternoon.
        parts.add(f"{hour + 12}:{minute:02}")
    return Quantity(
        match.start(), match.end(), "time", f"{hour % 24}:{minute:02}", frozenset(parts)
    )


def _date(match: regex.Match[str]) -> Quantity:
    name = (match["name"] or "").lower()[:3]
    month = [month[:3] for month in MONTHS].index(name) + 1 if name else int(match["month"])
    day = f"{month:02}-{int(match['day']):02}"
    parts = {day, str(int(match["day"])), str(month), *([match["year"]] if match["year"] else [])}
    key = f"{int(match['year'])}-{day}" if match["year"] else day
    return Quantity(match.start(), match.end(), "date", key, frozenset(parts))


def quantities(text: str, lang: str | None) -> Iterator[Quantity]:
    """In order. `lang` decides whether 1.250 is one and a quarter, and which number words count."""
    for match in _pattern(lang).finditer(text):
        if match["day"]:
            yield _date(match)
        else:
            yield _time(match) if match["hour"] else _number(match, lang)
