"""Small edits to a supported claim: some make it wrong, and others are harmless.

Edits of numbers work in any language. Edits of words work only in English.
"""

import random
from collections.abc import Callable, Mapping
from typing import NamedTuple

import regex

from haludet.data.swaps import other_number


class Edit(NamedTuple):
    start: int
    end: int
    new: str

    def applied(self, text: str) -> str:
        return text[: self.start] + self.new + text[self.end :]


Editor = Callable[[str, str, random.Random], list[Edit]]
"""From a claim and its evidence to the edits that could be made."""

NUMBER = regex.compile(r"(?<![\d\p{Latin}.,:#-])\d+(?:[.,]\d+)*(?![\d\p{Latin}])")
TRAILING_CLAUSE = regex.compile(
    r", (?:which|making|allowing|including|with|as well as|and|so|such as)\b[^,;]{12,}(?=\.$)"
    r"| (?:because|due to|in order to)\b[^,;]{12,}(?=\.$)"
)


def _table(entries: str, both_ways: bool = True) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for first, *others in (entry.strip().split("/") for entry in entries.split(",")):
        table.setdefault(first, []).extend(others)
        for other in others * both_ways:
            table.setdefault(other, []).append(first)
    return table


_UNITS = _table(
    "seconds/minutes, minutes/hours, hours/days, days/weeks, weeks/months, months/years, mg/g, g/kg,"
    "ml/l, cm/mm/m, km/miles, feet/inches/meters, million/billion/thousand, MB/GB, GB/TB, am/pm,"
    "AM/PM, a.m./p.m., euros/dollars/pounds, cups/tablespoons, tablespoons/teaspoons"
)
_OPPOSITES = _table(
    "before/after, more/less/fewer, higher/lower, increase/decrease, increased/decreased/reduced,"
    "increases/decreases/reduces, rose/fell, above/below, at least/at most, minimum/maximum,"
    "first/last, best/worst, largest/smallest, highest/lowest, always/never,"
    "open/closed, included/excluded, includes/excludes, allowed/forbidden, required/optional,"
    "available/unavailable, won/lost, accepted/rejected, approved/denied, positive/negative,"
    "north/south, east/west, early/late, earlier/later, longer/shorter, inside/outside, hot/cold,"
    "public/private, buy/sell, common/rare, safe/unsafe, legal/illegal, praised/criticized,"
    "friendly/rude, daily/weekly, monthly/yearly, supports/opposes, prevent/cause, enable/disable"
)
_STRONGER = _table(
    "may/must/will always, might/will certainly, can/must, could/will certainly, some/all, many/all,"
    "most/all, several/all, often/always, usually/always, sometimes/always, typically/always,"
    "up to/at least, likely/certain, nearly/more than, almost/well over, plans to/has refused to",
    both_ways=False,
)
_NEGATED = _table(
    "is/is not, are/are not, was/was not, were/were not, will/will not, can/cannot, should/should not,"
    "has been/has not been, have been/have not been, offers/does not offer, has a/has no,"
    "includes/does not include, provides/does not provide, requires/does not require"
)
_ALIKE = _table(
    "is not/isn't, does not/doesn't, do not/don't, cannot/can't, did not/didn't, will not/won't,"
    "approximately/roughly, buy/purchase, begin/start, began/started, big/large,"
    "often/frequently, usually/typically, also/additionally, shows/indicates, said/stated,"
    "offers/provides, get/obtain, needed/required, must/have to, before/prior to, help/assist,"
    "many/numerous, main/primary, choose/select, 2/two, 3/three, 4/four, 5/five, 6/six, 10/ten"
)
_OPENERS = ("Also, ", "In short, ", "Note that ", "In addition, ", "Importantly, ", "So ")


def _replacing(
    table: Mapping[str, list[str]], before: str = "", in_evidence: bool = False
) -> Editor:
    """An editor that swaps a word for one from `table`.

    With `in_evidence`, it swaps only words that the evidence has, so the edit contradicts it.
    """
    words = "|".join(map(regex.escape, sorted(table, key=len, reverse=True)))
    pattern = regex.compile(rf"(?<={before} )(?:{words})(?=,? |\.?$)(?! not\b)")

    def edits(claim: str, evidence: str, rng: random.Random) -> list[Edit]:
        found = (m for m in pattern.finditer(claim) if not in_evidence or f" {m[0]} " in evidence)
        return [Edit(match.start(), match.end(), rng.choice(table[match[0]])) for match in found]

    return edits


def _numbers(claim: str, evidence: str, rng: random.Random) -> list[Edit]:
    return [
        Edit(match.start(), match.end(), other_number(match[0], rng))
        for match in NUMBER.finditer(claim)
    ]


def _neighbours_numbers(claim: str, evidence: str, rng: random.Random) -> list[Edit]:
    """Swap a number for a similar one from the evidence, which word overlap can't detect."""

    def look(match: regex.Match[str]) -> tuple[object, ...]:
        text = match.string
        around = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 2]
        return len(match[0]) // 2, *(regex.sub(r"[ ,.]+$", "", side) for side in around)

    others = [m for m in NUMBER.finditer(evidence[:20_000]) if m[0] not in claim]
    return [
        Edit(own.start(), own.end(), rng.choice(alike))
        for own in NUMBER.finditer(claim)
        if own[0] in evidence and (alike := [m[0] for m in others if look(m) == look(own)])
    ]


def _opened(claim: str, evidence: str, rng: random.Random) -> list[Edit]:
    is_plain = regex.match(r"(?:The|A|An|You|There|This|If) ", claim)
    return [Edit(0, 1, rng.choice(_OPENERS) + claim[0].lower())] if is_plain else []


def _shortened(claim: str, evidence: str, rng: random.Random) -> list[Edit]:
    return [Edit(m.start(), m.end(), "") for m in TRAILING_CLAUSE.finditer(claim) if m.start() > 40]


CONTRADICTING: dict[str, Editor] = {
    "number": _numbers,
    "neighbour's value": _neighbours_numbers,
    "unit": _replacing(_UNITS, before=r"\d"),
    "negation": _replacing(_NEGATED, before=r"^[^,;:]{3,60}(?<!\b(?:[Ii]f|that|which|who)\b.*)"),
    "opposite": _replacing(_OPPOSITES, in_evidence=True),
    "modality": _replacing(_STRONGER, before=r"(?<!\bthe)", in_evidence=True),
}
HARMLESS: dict[str, Editor] = {
    "same in other words": _replacing(_ALIKE),
    "opener": _opened,
    "shortened": _shortened,
}
