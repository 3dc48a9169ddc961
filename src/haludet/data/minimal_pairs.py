"""Pairs of a right claim and a wrong twin that differ in one place, for the `claims` recipe."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import regex

from haludet.claims.sentences import word_count
from haludet.claims.splitting import split_answer
from haludet.claims.standalone import standalone
from haludet.claims.statements import Statement, statements
from haludet.data.claim_edits import CONTRADICTING, HARMLESS, TRAILING_CLAUSE, Edit
from haludet.data.evidence_edits import EVIDENCE_EDITS, Context, stems
from haludet.data.field_claims import field_claims
from haludet.data.outcome import Outcome, derived
from haludet.data.swaps import Swapper
from haludet.metrics.spans import labelled_characters
from haludet.metrics.splits import group_ids
from haludet.records.record import LabelledSpan, Record

_FEWEST_WORDS = 6
_ABOUT_SOURCES = regex.compile(
    r"passage|document|source|context|summary|mention|information|\bstep\b|\bI\b|[?:]\W*$", regex.I
)
_SHARE_WITH_ECHO = 0.06
_SHARE_OFF_TOPIC = 0.04


class _Twin(NamedTuple):
    edit: str
    answer: str
    context: Context
    wrong: tuple[int, int]
    kind: str


def _edited(name: str, claim: str, edit: Edit, context: Context, kind: str) -> _Twin:
    return _Twin(name, edit.applied(claim), context, (edit.start, edit.start + len(edit.new)), kind)


def _right_claims(record: Record, found: Sequence[Statement]) -> list[str]:
    """Supported sentences: from the answer if it is labelled, or else from the evidence itself."""
    if record.answer.strip() and (record.label == 0 or record.spans):
        wrong = labelled_characters(record)[1]
        claims = standalone(split_answer(record), record)
        texts = [c.text for c in claims if not (c.lead or wrong[slice(*c.sentence.span)].any())]
    else:
        texts = [each.text for each in found if not each.is_field]
    return [t for t in texts if word_count(t) >= _FEWEST_WORDS and not _ABOUT_SOURCES.search(t)]


class _Maker:
    def __init__(self, records: Sequence[Record], seed: int) -> None:
        self.rng, self._swapper, self._records = (
            random.Random(seed),
            Swapper(records, seed),
            records,
        )
        texts = (text for record in records for text in (record.answer, record.evidence[:2000]))
        sentences = (each for text in texts for each in regex.split(r"(?<=\.)\s", text))
        self._clauses = [m[0] for each in sentences if (m := TRAILING_CLAUSE.search(each))]

    def _invented_clause(self, claim: str, record: Record) -> Iterator[_Twin]:
        """Append an unsupported clause from another text, as close to this topic as can be found."""
        known, end = stems(record.evidence), len(claim) - 1
        clauses = self.rng.sample(self._clauses, min(len(self._clauses), 30))
        new = [clause for clause in clauses if len(stems(clause) - known) > 1]
        if new and claim.endswith(".") and record.lang == "en":
            edit = Edit(end, end, max(new, key=lambda clause: len(stems(clause) & known)))
            yield _edited("invented clause", claim, edit, record.context, "unsupported")

    def twin(self, claim: str, record: Record, found: list[Statement]) -> _Twin | None:
        rng, context, evidence = self.rng, record.context, record.evidence
        other = rng.choice(self._records)
        if rng.random() < _SHARE_OFF_TOPIC and len(stems(claim) - stems(other.evidence)) > 3:
            return _Twin("unrelated evidence", claim, other.context, (0, len(claim)), "unsupported")
        twins = [
            _edited(name, claim, rng.choice(edits), context, "contradicted")
            for name, editor in CONTRADICTING.items()
            if (edits := editor(claim, evidence, rng))
        ]
        if swapped := self._swapper.corrupt(claim, record):
            twins.append(_Twin("name or date", swapped[0], context, swapped[1][:2], "contradicted"))
        for name, change in EVIDENCE_EDITS.items():
            if edit := change(claim, context, found, rng):
                twins += [_Twin(name, claim, *edit)] * 2
        if rng.random() < 0.3:  # It applies to any claim, so it would crowd out the others.
            twins += self._invented_clause(claim, record)
        return rng.choice(twins) if twins else None

    def harmless(self, claim: str, evidence: str) -> str:
        edits = [edit for editor in HARMLESS.values() for edit in editor(claim, evidence, self.rng)]
        return self.rng.choice(edits).applied(claim) if edits else claim

    def pairs(self, record: Record, most: int, is_new: bool) -> Iterator[tuple[str, _Twin]]:
        found = [
            statement
            for at, passage in enumerate(record.context)
            for statement in statements(passage.text, at, record.lang)
        ]
        for claim, edit in islice(field_claims(found, self.rng), most * is_new):
            yield claim, _edited("neighbour's field", claim, edit, record.context, "contradicted")
        claims = _right_claims(record, found)
        for claim in self.rng.sample(claims, min(len(claims), most)):
            # Edit the right claim whenever the wrong one is, so that edits don't predict the label.
            if twin := self.twin(claim, record, found):
                is_untouched = twin.answer == claim
                yield claim if is_untouched else self.harmless(claim, record.evidence), twin


def minimal_pairs(records: Sequence[Record], per_row: int = 3, seed: int = 0) -> Outcome:
    """Pairs made from supported sentences of answers, from the evidence itself, and from its tables."""
    usable, outcome, seen = [record for record in records if record.context], Outcome(), set()
    for record in records:
        if not record.context:
            outcome.reject(record, "without evidence")
    maker = _Maker(usable, seed)
    for record, group in zip(usable, group_ids(usable), strict=True):
        pairs = list(maker.pairs(record, per_row, is_new=record.context not in seen))
        seen.add(record.context)
        if not pairs:
            outcome.reject(record, "nothing to edit")
        for number, (right, twin) in enumerate(pairs):
            shared: dict[str, Any] = {"group": record.group or f"edited-{group}", "gold": ()}
            if maker.rng.random() < _SHARE_WITH_ECHO:  # Teaches that the question is not evidence.
                shared["question"] = f"{twin.answer} {record.question}".rstrip()
            notes = {"labelled_by": "scripted edit", "edit": twin.edit, "passage": None}
            name, spans = f"{record.id}-{number}", (LabelledSpan(*twin.wrong),)
            outcome.records += [
                derived(
                    record,
                    notes | {"span_kinds": []},
                    **shared,
                    id=f"{name}-right",
                    answer=right,
                    label=0,
                    spans=(),
                ),
                derived(
                    record,
                    notes | {"span_kinds": [[*twin.wrong, twin.kind]]},
                    **shared,
                    id=f"{name}-wrong",
                    answer=twin.answer,
                    context=twin.context,
                    label=1,
                    spans=spans,
                ),
            ]
    return outcome
