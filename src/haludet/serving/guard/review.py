"""Following one answer as it grows: checking its complete claims, and applying the policy."""

import asyncio
import json
from collections.abc import Callable, Sequence
from typing import TypeGuard

import regex

from haludet.claims.completeness import complete_length
from haludet.detectors.languages import with_language
from haludet.reading.cache import MemoryCache
from haludet.records.record import Record
from haludet.records.verdict import Claim, Verdict
from haludet.serving.guard.answers import EVERYTHING, Answer, Cut
from haludet.serving.guard.policy import NO_TEXT, Ruling, rule
from haludet.serving.guard.redaction import cuts_for, leaves_nothing
from haludet.serving.guard.reports import report
from haludet.serving.guard.requests import Asked
from haludet.serving.scheduler import Overloaded, Scheduler
from haludet.serving.settings import ServiceSettings
from haludet.serving.worker import Parsed, unchecked

_MAY_END_A_CLAIM = regex.compile(r"[\p{STerm}\n…][^\w|]*+[\w|]|\|\s*\n|\p{Thai} |.{300}", regex.S)
_JSON = regex.compile(r'\s*(?:```(?:json)?\s*)?(?:\{\s*".*\}|\[\s*[\[{"].*\])[`\s]*', regex.S)
_GROWTH = 0.05
"""Each check goes over the whole text again, so a long answer must grow by this share between two."""
_LANGUAGE_SHOWS_AFTER = 200


def _has_evidence(row: Parsed) -> TypeGuard[Record]:
    return isinstance(row, Record) and bool(row.context)


class Review:
    def __init__(
        self,
        answer: Answer,
        asked: Asked,
        settings: ServiceSettings,
        scheduler: Scheduler,
        on_decision: Callable[[], None] | None,
    ) -> None:
        """`on_decision` is called when more text may be sent. Without it, all is decided at the end."""
        self.answer, self._asked, self._settings = answer, asked, settings
        self._scheduler, self._on_decision = scheduler, on_decision
        self._memory = MemoryCache()
        self._tried = self._checked = self._released = 0
        """How much text was last looked at, checked and sent, counted from the end of the thinking."""
        self._recent_row: Parsed | None = None
        self._row_length = 0
        self._released_under: Record | None = None
        self.ruling = Ruling("passed", [])
        self.verdict = unchecked(str(answer.index), NO_TEXT)
        if not settings.blocks:
            answer.decided = EVERYTHING
        if not settings.blocks or settings.pass_reasoning:
            answer.shows_reasoning = True

    @property
    def text(self) -> str:
        """The answer itself, without the thinking before it."""
        return self.answer.text[self.answer.thinking_length :]

    async def run(self) -> None:
        answer = self.answer
        while not answer.ended:
            answer.changed.clear()
            if self._on_decision and answer.shows_reasoning and self._settings.blocks:
                answer.decided = max(answer.decided, answer.thinking_length)
                self._on_decision()
            await self._check_beginning()
            await answer.changed.wait()
        await self._check_whole()
        if self._on_decision:
            self._on_decision()

    def _row(self, text: str) -> Parsed:
        row = self._asked.row(self.answer, text)
        return with_language(row) if isinstance(row, Record) else row

    async def _check(self, row: Parsed) -> Verdict:
        if not isinstance(row, Record):
            return unchecked(row.id, row.reason)
        try:
            return await self._scheduler.check_again(row, self._memory, self._checked)
        except Overloaded:
            return unchecked(row.id, "The guard's queue is full.")

    def _complete_part(self, text: str) -> Record | None:
        # Finding the evidence in a long prompt is slow, so reuse the row until the text doubles.
        if not self._recent_row or len(text) > 2 * self._row_length:
            self._recent_row, self._row_length = self._row(text), len(text)
        if not _has_evidence(self._recent_row):
            return None  # Without evidence an answer is judged as a whole.
        length = complete_length(self._recent_row.model_copy(update={"answer": text}))
        if length <= self._checked * (1 + _GROWTH) or not _has_evidence(row := self._row(text)):
            return None
        # The language picks the reader, and a few words can pass for another language.
        if len(text) < _LANGUAGE_SHOWS_AFTER and not self._asked.named.lang:
            around = with_language(row.model_copy(update={"answer": "", "lang": None}))
            if row.lang != around.lang:
                return None
        return row.model_copy(update={"answer": text[:length]})

    async def _check_beginning(self) -> None:
        text, answer = self.text, self.answer
        if self._asked.prompt.evidence_may_follow or len(text) <= self._tried * (1 + _GROWTH / 5):
            return
        if not _MAY_END_A_CLAIM.search(text, self._checked):
            return
        self._tried = len(text)
        record = await asyncio.to_thread(self._complete_part, text)
        if record is None or answer.ended:
            return
        verdict = await self._check(record)
        self._checked = len(record.answer)
        ruling = rule(self._settings, record, verdict, self._is_divisible)
        may_leave = self._is_divisible and (answer.shows_reasoning or not answer.thinking_length)
        if self._on_decision and self._settings.policy == "redact" and may_leave:
            self._release(record, verdict, ruling)
            self._on_decision()

    def _release(self, record: Record, verdict: Verdict, ruling: Ruling) -> None:
        if ruling.action == "withheld" or verdict.verdict == "unchecked":
            return
        if not (verdict.claims or verdict.claims_nothing):
            return  # This detector reads answers only as a whole.
        cuts = self._cuts(record, ruling.wrong if ruling.action == "redacted" else [])
        if not self._released and leaves_nothing(record.answer, cuts):
            return  # Wait: if all of it is cut, the notice replaces it.
        self._apply(cuts)
        self._released, self._released_under = len(record.answer), self._released_under or record
        self.answer.decided = self.answer.thinking_length + self._released

    @property
    def _is_json(self) -> bool:
        return self._asked.prompt.wants_json or bool(_JSON.fullmatch(self.text))

    @property
    def _is_divisible(self) -> bool:
        return not (self._is_json or self.answer.is_spoken)

    def _cuts(self, record: Record, wrong: Sequence[Claim]) -> list[Cut]:
        unreleased = [claim for claim in wrong if claim.end > self._released]
        after_cut = self._was_cut(self._released - 1)
        return list(cuts_for(record, unreleased, self._settings.marker, self._released, after_cut))

    def _apply(self, cuts: Sequence[Cut]) -> None:
        offset = self.answer.thinking_length
        self.answer.cuts += [Cut(c.start + offset, c.end + offset, c.replacement) for c in cuts]

    def _notice(self) -> Cut:
        notice = self._settings.notice
        if self._released:
            notice = f"\n\n{notice}"
        elif self._is_json:
            notice = json.dumps({"error": notice}, ensure_ascii=False)
        return Cut(self._released, len(self.text), notice)

    def _reconciled(self, row: Parsed, verdict: Verdict) -> Verdict:
        """The verdict, with `unsure` for a claim that was sent already and is now suspect.

        That can happen if the language or the evidence changed after it was checked.
        """
        before = self._released_under
        if not (before and isinstance(row, Record)):
            return verdict
        if (before.lang, before.context) == (row.lang, row.context):
            return verdict
        claims = [
            claim.model_copy(update={"verdict": "unsure", "suspect": False})
            if claim.suspect and claim.end <= self._released and not self._was_cut(claim.end - 1)
            else claim
            for claim in verdict.claims
        ]
        update: dict[str, object] = {"claims": claims}
        if claims != verdict.claims and not any(claim.suspect for claim in claims):
            update |= {"verdict": "unsure", "reason": "Two readings disagree: have a person check."}
        return verdict.model_copy(update=update)

    def _was_cut(self, place: int) -> bool:
        at = self.answer.thinking_length + place
        return any(cut.start <= at < cut.end for cut in self.answer.cuts)

    async def _check_whole(self) -> None:
        answer, text = self.answer, self.text
        row = await asyncio.to_thread(self._row, text)
        if text.strip():
            self.verdict = self._reconciled(row, await self._check(row))
        self.ruling = ruling = rule(self._settings, row, self.verdict, self._is_divisible)
        action = ruling.action
        if action == "redacted" and isinstance(row, Record):
            cuts = self._cuts(row, ruling.wrong)
            if not self._released and leaves_nothing(text, cuts):
                action = "withheld"
            else:
                self._apply(cuts)
        if action == "withheld":
            self._apply([self._notice()])
        elif answer.cuts:
            action = "redacted"
        if answer.shows_reasoning is None:
            # Reasoning may repeat what was cut, but some servers need it sent back with a tool's
            # result.
            answer.shows_reasoning = not answer.cuts or answer.calls_tools
        if not answer.shows_reasoning and answer.thinking_length:
            answer.cuts.insert(0, Cut(0, answer.thinking_length))
        removed = [claim for claim in self.verdict.claims if self._was_cut(claim.end - 1)]
        held_against = ruling.wrong if action == "withheld" else removed
        answer.report = report(self.verdict, action, held_against, ruling.gap)
        answer.decided = EVERYTHING
