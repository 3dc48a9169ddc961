"""Wrong answers without an LLM: one name, number or date is swapped for a similar one."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from haludet.data.outcome import Outcome, derived
from haludet.metrics.splits import group_ids
from haludet.records.record import LabelledSpan, Record
from haludet.records.text import fold, sentences, words

_CALENDARS = [
    names.split()
    for names in (
        "January February March April June July August September October November December",
        "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "Januar Februar März Mai Juni Juli Oktober Dezember",
    )
]
_CALENDAR_OF = {name: names for names in _CALENDARS for name in names}
_DATE = regex.compile(rf"\b(?:{'|'.join(_CALENDAR_OF)})\b")
_NUMBER = regex.compile(r"(?<![\d\p{Latin}])\d+(?:[.,]\d+)*(?![\d\p{Latin}])")
# A capital that opens a sentence says nothing, so a name must follow a lower-case word or a comma.
_NAME = regex.compile(
    r"(?<=\b\p{Ll}+,? [\"“(]?|, )\p{Lu}[\p{L}\p{M}-]{2,}(?: \p{Lu}[\p{L}\p{M}-]+)*"
)


class Slot(NamedTuple):
    start: int
    end: int
    kind: str


def _slots(text: str, known: Sequence[str]) -> list[Slot]:
    """The dates, numbers and names in `text`.

    `known` holds right answers, which are the only way to find names in scripts without capitals.
    """
    found = [Slot(match.start(), match.end(), "date") for match in _DATE.finditer(text)]
    found += [Slot(match.start(), match.end(), "number") for match in _NUMBER.finditer(text)]
    for name in known:
        if (start := text.find(name)) >= 0 and not name[0].islower() and len(name.split()) <= 4:
            around = text[max(start - 1, 0) : start] + text[start + len(name) :][:1]
            if not any(character.islower() or character.isupper() for character in around):
                found.append(Slot(start, start + len(name), "name"))
    found += [Slot(match.start(), match.end(), "name") for match in _NAME.finditer(text)]
    slots: list[Slot] = []
    for slot in found:
        if all(slot.end <= other.start or other.end <= slot.start for other in slots):
            slots.append(slot)
    return slots


def other_number(number: str, rng: random.Random) -> str:
    """One digit changes, within its own script. A year stays in its century."""
    places = [at for at, digit in enumerate(number) if digit.isdigit()]
    year = len(number) == len(places) == 4 and 1000 <= int(number) <= 2100
    at = rng.choice(places[2:] if year else places[:2])
    zero, lowest = ord(number[at]) - int(number[at]), int(at == 0)
    highest = 2 if year and at == 2 and int(number) >= 2000 else 9
    digit = rng.choice([d for d in range(lowest, highest + 1) if d != int(number[at])])
    return number[:at] + chr(zero + digit) + number[at + 1 :]


def _shape(name: str, lang: str | None) -> tuple[object, ...]:
    return lang, len(name.split()), name.isupper(), name[0].isupper()


class Swapper:
    def __init__(self, records: Sequence[Record], seed: int) -> None:
        self.rng = random.Random(seed)
        self.known: dict[str, list[str]] = defaultdict(list)
        for record in records:
            if record.label == 0 and record.context and record.answer.strip():
                self.known[record.evidence].append(record.answer.strip())
        self.names: dict[tuple[object, ...], list[str]] = defaultdict(list)
        for record in {r.evidence or r.answer: r for r in records}.values():
            for name in self._names_in(record.evidence or record.answer, record):
                self.names[*_shape(name, record.lang), len(name)].append(name)

    def slots(self, text: str, record: Record) -> list[Slot]:
        return _slots(text, [*self.known.get(record.evidence, ()), *filter(None, record.gold)])

    def _names_in(self, text: str, record: Record) -> list[str]:
        return [text[a:b] for a, b, kind in self.slots(text[:20_000], record) if kind == "name"]

    def _replacement(self, old: str, kind: str, text: str, record: Record) -> str | None:
        if kind == "number":
            return other_number(old, self.rng)
        shape, gaps = _shape(old, record.lang), (0, 1, -1)
        if kind == "date":
            pools = [sorted(_CALENDAR_OF[old], key=lambda name: abs(len(name) - len(old)))[:4]]
        else:
            pools = [self.names.get((*shape, len(old) + gap), []) for gap in gaps]
            # A name from the same passage is the hard case: word overlap can't see it.
            if self.rng.random() < 0.5:
                nearby = self._names_in(record.evidence, record)
                pools.insert(
                    0,
                    [
                        n
                        for n in nearby
                        if _shape(n, record.lang) == shape and abs(len(n) - len(old)) <= 2
                    ],
                )
        taken = set(words(" ".join([text, *record.gold])))
        for pool in pools:
            for new in self.rng.sample(pool, min(len(pool), 20)):
                if taken.isdisjoint(words(new)) and fold(old) not in fold(new):
                    return new
        return None

    def corrupt(self, text: str, record: Record) -> tuple[str, LabelledSpan] | None:
        slots = [
            s
            for s in self.slots(text, record)
            if fold(text[s.start : s.end]) not in fold(record.question)
        ]
        for start, end, kind in self.rng.sample(slots, len(slots)):
            new = self._replacement(text[start:end], kind, text, record)
            if new and fold(new) not in map(fold, record.gold):
                return text[:start] + new + text[end:], LabelledSpan(start, start + len(new))
        return None


def _right_texts(record: Record, from_context: bool, rng: random.Random) -> Iterator[Record]:
    if record.label == 0 or (record.label is None and not record.answer and record.gold):
        yield record.model_copy(update={"answer": record.answer or record.gold[0]})
    if from_context:
        evidence = record.evidence
        claims = [
            c
            for a, b in sentences(evidence)
            if len((c := evidence[a:b].strip()).encode()) >= 30 and len(c) <= 400
        ]
        for number, claim in enumerate(rng.sample(claims, min(len(claims), 2))):
            yield derived(record, id=f"{record.id}-s{number}", answer=claim, question="", gold=())


def swap(records: Sequence[Record], seed: int = 0) -> Outcome:
    """Pairs of a right text and its wrong twin, from right answers and from sentences of contexts."""
    swapper, outcome, seen = Swapper(records, seed), Outcome(), set()
    for record, group in zip(records, group_ids(records), strict=True):
        rights = list(_right_texts(record, record.evidence not in seen, swapper.rng))
        if not rights and not record.context:
            outcome.reject(record, "not known to be right")
        seen.add(record.evidence)
        for right in rights:
            wrong = swapper.corrupt(right.answer, right)
            if wrong is None:
                outcome.reject(right, "nothing to swap")
                continue
            # A pair with a question is grouped by it, like its source row. Others need a group.
            shared = record.group or (None if right.question else f"swapped-{group}")
            for label, (answer, *spans) in enumerate([(right.answer,), wrong]):
                outcome.records.append(
                    derived(
                        right,
                        {"labelled_by": "scripted swap"},
                        id=f"{right.id}-{('kept', 'swapped')[label]}",
                        answer=answer,
                        label=label,
                        spans=tuple(spans),
                        group=shared,
                    )
                )
    return outcome
