"""From records to claims that are ready to be read, each beside its evidence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from haludet.arrays import Array
from haludet.claims.arithmetic import written_sums
from haludet.claims.filtering import ClaimFilter
from haludet.claims.index import EvidenceIndex, Matches
from haludet.claims.own_case import own_case_statements, useful_statement
from haludet.claims.premise import Premise, write_premise
from haludet.claims.quantities import Quantity, quantities
from haludet.claims.selection import Selection, select
from haludet.claims.splitting import split_answer
from haludet.claims.standalone import ClaimText, standalone
from haludet.claims.subjects import passage_focus, with_subject
from haludet.claims.values import Comparison, compare
from haludet.reading.cache import ReadingCache
from haludet.reading.embedder import Embedder
from haludet.reading.pairs import Pair, PairReader
from haludet.records.record import Record


@dataclass(frozen=True)
class PreparedClaim:
    claim: ClaimText
    index: EvidenceIndex
    matches: Matches
    """Against all statements. Drop it soon: it is as wide as the context is long."""
    topic: Array
    """[statements]: how well each matches what the claim is about."""
    focus: Array
    """[passages], from 0 to 1: how far the question and the claims so far point to each."""
    selection: Selection
    premise: Premise
    comparisons: dict[int, Comparison]
    """By the number of the term, for each quantity."""
    granted: str = ""
    """Read after the evidence: the user's own case, or a sum that is right."""

    @property
    def pair(self) -> Pair:
        return Pair(f"{self.premise.text} {self.granted}".rstrip(), self.claim.text)


class _Answer:
    """Prepares one answer's claims, in order: a sum's result counts as known from then on."""

    def __init__(
        self, record: Record, index: EvidenceIndex, preparer: "Preparer", cache: ReadingCache | None
    ) -> None:
        self._record, self._index, self._preparer, self._cache = record, index, preparer, cache
        said = [record.question, *(t.content for t in record.history[::-1] if t.role == "user")]
        self._given = list(quantities(" ; ".join(text[-2000:] for text in said[:4]), record.lang))
        self._sums: list[tuple[Quantity, str]] = []
        self._drawn_on = np.zeros(len(index.passage_starts))
        self._contradicted: dict[str, bool] = {}

    def _chosen(self, claim: ClaimText) -> PreparedClaim:
        index, lang = self._index, self._record.lang
        matches, hint = index.match(claim.text, lang), index.match(claim.hint, lang)
        topic = hint.weights @ hint.anywhere**1.5 / hint.weights.sum()
        topic *= bool(claim.hint.strip())
        selection = select(claim, matches, topic, index)
        if named := with_subject(claim, matches, hint, selection.chosen[0], index):
            claim, matches = named[0], index.match(named[0].text, lang)
            selection = select(claim, matches, topic, index, first=named[1])
        premise = write_premise(selection.chosen, index, claim.text, matches.terms)
        focus = passage_focus(hint, self._drawn_on, index)
        self._drawn_on[index.passage_of[selection.chosen[0]]] += selection.relevance.max()
        return PreparedClaim(claim, index, matches, topic, focus, selection, premise, {})

    @cached_property
    def _own_case(self) -> EvidenceIndex | None:
        found = own_case_statements(self._record)
        return EvidenceIndex(found, self._record.lang, self._preparer.embedder) if found else None

    def _users_words(self, prepared: PreparedClaim) -> str:
        if self._own_case is None:
            return ""
        text, deciding = prepared.claim.text, prepared.selection.chosen[0]
        by_user = self._own_case.match(text, self._record.lang)
        useful = useful_statement(text, prepared.matches, by_user, deciding, self._index)
        if useful is None:
            return ""
        said = self._own_case.statements[useful].text
        if said in prepared.claim.lead:
            return ""
        if said not in self._contradicted:
            pair = Pair(prepared.premise.text, said)
            (reading,) = self._preparer.reader.read([pair], self._cache)
            self._contradicted[said] = reading.inference[2] > math.log(0.8)
        return "" if self._contradicted[said] else f'You said: "{said}"'

    def prepare(self, claim: ClaimText) -> PreparedClaim:
        prepared = self._chosen(claim)
        text, index = prepared.claim.text, self._index
        claimed = {at: t.quantity for at, t in enumerate(prepared.matches.terms) if t.quantity}
        chosen = [
            t.quantity for at in prepared.selection.chosen for t in index.terms[at] if t.quantity
        ]
        granted = [self._users_words(prepared)]
        chosen += quantities(granted[0], self._record.lang)

        miscalculated = []
        for operands, result, is_right in written_sums(text, list(claimed.values())):
            known = [*self._given, *chosen, *(result for result, _ in self._sums)]
            if not is_right:
                miscalculated.append(result)
            elif all(index.holds(x) or any(map(x.same_amount, known)) for x in operands):
                start = operands[0].start - (text[operands[0].start - 1] in "$€£")
                self._sums.append((result, f"{text[start : result.end]}."))
                chosen += operands
        for result, written in self._sums[-8:]:
            if any(map(result.same_amount, claimed.values())):
                granted.append(written)
                chosen.append(result)

        comparisons: dict[int, Comparison] = {
            at: "miscalculated"
            if value in miscalculated
            else compare(value, text, chosen, index.holds(value), self._given)
            for at, value in claimed.items()
        }
        return replace(prepared, comparisons=comparisons, granted=" ".join(filter(None, granted)))


class Preparer:
    def __init__(self, claim_filter: ClaimFilter, embedder: Embedder, reader: PairReader) -> None:
        self.claim_filter, self.embedder, self.reader = claim_filter, embedder, reader

    def find_claims(self, records: Sequence[Record]) -> list[list[ClaimText]]:
        answers = [split_answer(record) for record in records]
        kept = self.claim_filter.keep_claims(answers, self.embedder)
        for at, (record, sentences) in enumerate(zip(records, answers, strict=True)):
            # A lone phrase lifted from the evidence is an answer, whatever it looks like.
            if len(sentences) == 1 and not kept[at] and sentences[0].words.text in record.evidence:
                kept[at] = sentences
        return [standalone(own, record) for own, record in zip(kept, records, strict=True)]

    def prepare(
        self, records: Sequence[Record], cache: ReadingCache | None = None
    ) -> Iterator[tuple[int, PreparedClaim]]:
        """Each claim with the number of its record, in order. Every record needs a passage."""
        indexed, index = None, None
        for at, (record, claims) in enumerate(zip(records, self.find_claims(records), strict=True)):
            if not claims:
                continue
            # Neighbouring rows often share their context.
            if index is None or indexed != (record.context, record.lang):
                indexed = record.context, record.lang
                index = EvidenceIndex.of(record.context, record.lang, self.embedder)
            answer = _Answer(record, index, self, cache)
            yield from ((at, answer.prepare(claim)) for claim in claims)
