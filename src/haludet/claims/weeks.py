"""Weekly timetables in data, such as opening hours, and what an English claim says about them."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import regex

from haludet.claims.terms import Term

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
Week = tuple[str | None, ...]
"""A value for each day from Monday, or None for a day that is not listed."""

_NUMBERS = {name.lower(): at for at, day in enumerate(DAYS) for name in (day, day[:3])}
_DAY = rf"(?:{'|'.join(_NUMBERS)})s?"
_SEVERAL_DAYS = regex.compile(
    rf"\b(?:(?P<first>{_DAY}) ?(?:to|through|thru|until|[-–]) ?(?P<last>{_DAY})"
    r"|(?P<weekdays>weekdays)|(?P<weekend>weekends?)"
    r"|daily|every ?day|each day|(?:seven|7) days a week|all week)\b",
    regex.I,
)
_EXCEPTION = regex.compile(
    r"\b(?:except\w*|closed|excluding|apart|but|not|var(?:y|ies|ying))\b", regex.I
)
_FEWEST_DAYS = 3


def week_of(fields: Iterable[tuple[str, str | None]]) -> Week | None:
    """None unless every key is a day and every value is short."""
    by_day = {}
    for key, value in fields:
        if key.lower() not in _NUMBERS:
            return None
        by_day[_NUMBERS[key.lower()]] = value
    if None in by_day.values() or len(by_day) < _FEWEST_DAYS:
        return None
    return tuple(map(by_day.get, range(len(DAYS))))


def written(week: Week) -> str:
    """A missing day is named, since a reader doesn't notice what is left out."""
    runs = groupby(zip(DAYS, week, strict=True), lambda each: each[1])
    return "; ".join(
        f"{', '.join(day for day, _ in run)}: {value or 'none'}" for value, run in runs
    )


def _days(match: regex.Match[str]) -> list[int]:
    if match["first"]:
        first, last = (_NUMBERS[match[end][:3].lower()] for end in ("first", "last"))
        return [(first + step) % 7 for step in range((last - first) % 7 + 1)]
    return list(range(5) if match["weekdays"] else range(5, 7) if match["weekend"] else range(7))


def overstated(claim: str, claimed: Sequence[Term], week: Week) -> list[int]:
    """The terms of stretches of days that include a missing day, or hours that the claim lacks."""
    if _EXCEPTION.search(claim):
        return []
    times = sum(bool(term.quantity and term.quantity.kind == "time") for term in claimed)
    found = []
    for match in _SEVERAL_DAYS.finditer(claim):
        values = {week[day] for day in _days(match)}
        if None in values or (times and len(values) >= max(times, 2)):
            found += [at for at, t in enumerate(claimed) if match.start() <= t.start < match.end()]
    return found
