"""From records to claims that are ready to be read, each beside its evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from haludet.arrays import Array
from haludet.claims.arithmetic import written_sums
from haludet.claims.filtering import ClaimFilter
from haludet.claims.hints import character_hints
from haludet.claims.index import EvidenceIndex, Matches
from haludet.claims.own_case import own_case_statements, useful_statement
from haludet.claims.premise import Premise, write_premise
from haludet.claims.quantities import Quantity, quantities
from haludet.claims.selection import Ranking, first_choice, rank, select, with_missing_facts
from haludet.claims.splitting import split_answer
from haludet.claims.standalone import ClaimText, standalone
from haludet.claims.subjects import passage_focus, with_subject
from haludet.claims.terms import Term
from haludet.claims.values import Comparison, compare
from haludet.reading.embedder import Embedder
from haludet.reading.pair_encoding import Pair
from haludet.records.record import Record


@dataclass(frozen=True)
class PreparedClaim:
    claim: ClaimText
    index: EvidenceIndex
    matches: Matches
    """Against all statements. Drop it soon: it is as wide as the context is long."""
    topic: Array
    """[statements]: how well each matches what the claim is about."""
    ranking: Ranking
    chosen: list[int]
    """The numbers of the statements that it is read with, the most relevant first."""
    comparisons: dict[int, Comparison]
    """By the number of the term, for each quantity."""
    granted: str = ""
    """Read after the evidence: the user's own case, or a sum that is right."""

    @cached_property
    def premise(self) -> Premise:
        return write_premise(self.chosen, self.index, self.claim.text, self.matches.terms)

    @cached_property
    def pair(self) -> Pair:
        question, text, lead = self.claim.question, self.claim.text, len(self.claim.lead)
        hints = character_hints(
            question, text, lead, self.matches, self.index, self.chosen, self.comparisons
        )
        evidence = f"{self.premise.text} {self.granted}".rstrip()
        return Pair(evidence, question + text, hints, len(question) + lead)

    @cached_property
    def own_terms(self) -> list[Term]:
        """The last of its terms: those of the sentence itself, and not of the lead before it."""
        terms = self.matches.terms
        return [term for term in terms if term.end > len(self.claim.lead)] or terms[-1:]

    def widened(self) -> PreparedClaim:
        """The same claim with two or three times the evidence."""
        chosen = select(self.claim, self.matches, self.ranking, self.index, self.chosen, wide=True)
        shown, comparisons = self.index.values_in(chosen), dict(self.comparisons)
        for at, term in enumerate(self.matches.terms):
            is_shown = term.quantity and any(map(term.quantity.same_amount, shown))
            if is_shown and comparisons[at] == "elsewhere":
                comparisons[at] = "same"
        return replace(self, chosen=chosen, comparisons=comparisons)


class _Answer:
    """Prepares one answer's claims, in order: a sum's result counts as known from then on."""

    def __init__(self, record: Record, index: EvidenceIndex, embedder: Embedder) -> None:
        self._record, self._index, self._embedder = record, index, embedder
        said = [record.question, *(t.content for t in record.history[::-1] if t.role == "user")]
        self._given = list(quantities(" ; ".join(text[-2000:] for text in said[:4]), record.lang))
        self._sums: list[tuple[Quantity, str]] = []
        self._subject: tuple[str, Matches] | None = None

    def _with_evidence(self, claim: ClaimText) -> PreparedClaim:
        index, lang = self._index, self._record.lang
        if self._subject is None or self._subject[0] != claim.subject:
            self._subject = claim.subject, index.match(claim.subject, lang)
        matches, subject = index.match(claim.text, lang), self._subject[1]
        topic = subject.weights @ subject.anywhere**1.5 / subject.weights.sum()
        topic *= bool(claim.subject.strip())
        focus = passage_focus(subject, index)
        ranking = rank(claim, matches, topic, focus, index, is_foreign=lang != index.lang)
        first = first_choice(ranking, index)
        if named := with_subject(claim, matches, subject, first, index):
            (claim, first), matches = named, index.match(named[0].text, lang)
            ranking = rank(claim, matches, topic, focus, index, is_foreign=lang != index.lang)
        chosen = select(claim, matches, ranking, index, [first])
        chosen = with_missing_facts(matches, ranking, index, chosen)
        return PreparedClaim(claim, index, matches, topic, ranking, chosen, {})

    @cached_property
    def _own_case(self) -> EvidenceIndex | None:
        found = own_case_statements(self._record)
        return EvidenceIndex(found, self._record.lang, self._embedder) if found else None

    def _users_words(self, prepared: PreparedClaim) -> str:
        if self._own_case is None:
            return ""
        text = prepared.claim.text
        by_user = self._own_case.match(text, self._record.lang)
        useful = useful_statement(text, prepared.matches, by_user, prepared.chosen[0], self._index)
        if useful is None:
            return ""
        said = self._own_case.statements[useful].text
        return "" if said in prepared.claim.lead else f'You said: "{said}"'

    def prepare(self, claim: ClaimText) -> PreparedClaim:
        prepared = self._with_evidence(claim)
        text, index = prepared.claim.text, self._index
        claimed = {at: t.quantity for at, t in enumerate(prepared.matches.terms) if t.quantity}
        granted = [self._users_words(prepared)]
        chosen = [*index.values_in(prepared.chosen), *quantities(granted[0], self._record.lang)]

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


@dataclass(frozen=True)
class Preparer:
    claim_filter: ClaimFilter
    embedder: Embedder

    def find_claims(self, records: Sequence[Record]) -> list[list[ClaimText]]:
        answers = [split_answer(record) for record in records]
        kept = self.claim_filter.keep_claims(answers, self.embedder)
        for at, (record, sentences) in enumerate(zip(records, answers, strict=True)):
            # A lone phrase lifted from the evidence is an answer, whatever it looks like.
            if len(sentences) == 1 and not kept[at] and sentences[0].words.text in record.evidence:
                kept[at] = sentences
        return [standalone(own, record) for own, record in zip(kept, records, strict=True)]

    def prepare(
        self, records: Sequence[Record], claims: Sequence[Sequence[ClaimText]] | None = None
    ) -> Iterator[tuple[int, PreparedClaim]]:
        """Each claim with the number of its record, in order. Every record needs a passage."""
        indexed, index = None, None
        claims = self.find_claims(records) if claims is None else claims
        for at, (record, own) in enumerate(zip(records, claims, strict=True)):
            if not own:
                continue
            # Neighbouring rows often share their context.
            if index is None or indexed != (record.context, record.lang):
                indexed = record.context, record.lang
                index = EvidenceIndex.of(record.context, record.lang, self.embedder)
            answer = _Answer(record, index, self.embedder)
            yield from ((at, answer.prepare(claim)) for claim in own)
