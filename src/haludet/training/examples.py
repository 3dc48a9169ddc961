"""From labelled answers to the claims that a verifier learns from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from haludet.arrays import Array, sigmoid
from haludet.claims.preparing import PreparedClaim, Preparer
from haludet.claims.splitting import split_answer
from haludet.claims.standalone import ClaimText, standalone
from haludet.metrics.spans import labelled_characters, labelled_kind
from haludet.progress import track
from haludet.reading.cache import ReadingCache
from haludet.reading.pair_encoding import Pair
from haludet.reading.pairs import PairReader
from haludet.records.record import Record
from haludet.training.twins import with_spans_from_twins

_FEW_WORDS = 4
_TEACHER_SHARE = 0.5


@dataclass(frozen=True)
class Example:
    """One claim. A chance that is not known is None."""

    pair: Pair
    deciding: tuple[int, int] | None
    """In the pair's evidence, the range of the statement that decides."""
    wrong: float
    """The chance that it is wrong, or in a lesson of several, that any of them is."""
    contradicted: float | None
    characters: Array | None
    """For each character of its own sentence, the chance that it is wrong."""


@dataclass(frozen=True)
class Lesson:
    """One claim, or all the claims of a wrong answer that doesn't say which is wrong."""

    examples: tuple[Example, ...]
    weight: float = 1.0


def wrong_characters(record: Record, claim: ClaimText) -> Array | None:
    """None for a wrong answer without spans, unless it is only a few words."""
    places = list(claim.sentence.words.places)
    if record.label == 0 and not record.spans:
        return np.zeros(len(places), np.float16)
    if record.spans:
        return np.asarray(labelled_characters(record)[1][places], np.float16)
    return np.ones(len(places), np.float16) if len(record.answer.split()) <= _FEW_WORDS else None


def chance_wrong(claim: ClaimText, characters: Array | None) -> float | None:
    """A span that only touches the claim's spaces or stops belongs to its neighbour."""
    if characters is None:
        return None
    in_words = characters[[each.isalnum() for each in claim.sentence.words.text]]
    return float(in_words.max(initial=0))


def _deciding(
    record: Record, prepared: PreparedClaim, wrong: Array | None
) -> tuple[int, int] | None:
    """The statement that best matches the claim's right words, within the row's deciding `passage`."""
    if wrong is None:
        return None
    lead, passage = len(prepared.claim.lead), record.extra.get("passage")
    is_wrong = np.array(
        [wrong[max(t.start - lead, 0) : max(t.end - lead, 0)].any() for t in prepared.matches.terms]
    )
    ranking, chosen = prepared.ranking, prepared.chosen
    fit = (ranking.weights * ~is_wrong) @ ranking.covered[:, chosen] + 0.3 * ranking.fit[chosen]
    if is_wrong.any() and isinstance(passage, int):
        fit *= [prepared.index.statements[at].passage == passage for at in chosen]
    elif (ranking.weights @ is_wrong) > 0.5:
        return None
    return prepared.premise.ranges[chosen[fit.argmax()]] if fit.max() > 0 else None


def _example(record: Record, prepared: PreparedClaim) -> Example:
    characters = wrong_characters(record, prepared.claim)
    wrong = chance_wrong(prepared.claim, characters)
    kind = labelled_kind(record, *prepared.claim.sentence.span) if wrong else None
    return Example(
        pair=prepared.pair,
        deciding=_deciding(record, prepared, characters),
        wrong=1.0 if wrong is None else wrong,
        contradicted=kind and float(kind == "contradicted"),  # type: ignore[arg-type]
        characters=characters,
    )


def _new_claims(records: Sequence[Record]) -> tuple[list[list[ClaimText]], list[list[int]]]:
    """For each record, the claims that no earlier one had, and how many records have each.

    Twins share most of their claims. A sentence that claims nothing stays in, as one that is not wrong.
    """
    uses: Counter[object] = Counter()
    by_record: list[dict[object, ClaimText]] = []
    for at, record in enumerate(records):
        by_record.append({})
        for claim in standalone(split_answer(record), record):
            wrong = chance_wrong(claim, wrong_characters(record, claim))
            key = hash(record.context), claim.question, claim.text, wrong, wrong is None and at
            if not uses[key]:
                by_record[-1][key] = claim
            uses[key] += 1
    return [list(own.values()) for own in by_record], [[uses[k] for k in own] for own in by_record]


def lessons_from(records: Sequence[Record], preparer: Preparer) -> Iterator[tuple[int, Lesson]]:
    """Each lesson, with the number of its record."""
    records = with_spans_from_twins(records)
    claims, uses = _new_claims(records)
    examples: list[list[Example]] = [[] for _ in records]
    prepared = preparer.prepare(records, claims)
    for row, each in track(prepared, "Choosing evidence", sum(map(len, claims))):
        examples[row].append(_example(records[row], each))
    for row, own in enumerate(examples):
        if own and own[0].characters is None:
            yield row, Lesson(tuple(own))
            continue
        # A right claim that all twins share counts for more, as most real claims are right.
        for example, count in zip(own, uses[row], strict=True):
            yield row, Lesson((example,), min(count, 9) ** 0.5)


def with_soft_labels(
    lessons: Sequence[Lesson], teacher: PairReader, cache: ReadingCache | None
) -> list[Lesson]:
    """A larger reader's chances, mixed with the labels or standing in for missing ones."""

    def mixed(label: Array | float | None, taught: Array) -> Array:
        return taught if label is None else label + _TEACHER_SHARE * (taught - label)

    pairs = [lesson.examples[0].pair for lesson in lessons if len(lesson.examples) == 1]
    readings = track(teacher.read(pairs, cache), "Asking the teacher", len(pairs))

    def softened(example: Example) -> Example:
        reading, pair = next(readings), example.pair
        ends = np.arange(pair.judged_from, len(pair.claim))
        tokens = np.searchsorted(reading.offsets[:-1, 1], ends, side="right")
        characters = mixed(example.characters, sigmoid(reading.wrong_tokens)[tokens])
        return replace(
            example,
            wrong=float(mixed(example.wrong, sigmoid(reading.wrong[0]))),
            contradicted=float(mixed(example.contradicted, sigmoid(reading.contradicted[0]))),
            characters=characters.astype(np.float16),
        )

    return [
        replace(own, examples=(softened(*own.examples),)) if len(own.examples) == 1 else own
        for own in lessons
    ]
