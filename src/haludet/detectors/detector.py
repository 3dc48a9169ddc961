"""The public face: rows in, verdicts out, each row through the checker that suits it."""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from haludet.detectors import storage
from haludet.detectors.card import model_card
from haludet.detectors.claims import ClaimsChecker
from haludet.detectors.joined_spans import with_joined_spans
from haludet.detectors.languages import is_all_english, with_language
from haludet.detectors.loading import LARGE, ROUTED, AnyChecker, claims_checker, load_checkers
from haludet.detectors.searching import open_library, searched
from haludet.detectors.tiers import add_tiers
from haludet.documents.library import Library
from haludet.errors import HaludetError
from haludet.formats.columns import Columns
from haludet.formats.rows import BadRow, to_records
from haludet.reading.cache import ReadingCache
from haludet.reading.hardware import choose_device
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.records.record import Passage, Record
from haludet.records.verdict import Verdict

_CHUNK_WORK = {"cpu": 10_000, "cuda": 400_000, "mps": 50_000}
"""Enough to batch well, in the units of `_work`."""
_STREAM_SECONDS = 4


def _work(row: Record | BadRow) -> int:
    if isinstance(row, BadRow):
        return 10
    return 40 + len(row.answer) * (3 if row.context else 1) + row.size // 50


def _with_missing_evidence(record: Record, verdict: Verdict) -> Verdict:
    """An answer that may rest on what we never saw is neither cleared nor blamed."""
    if record.unread_evidence:
        unread = " and ".join(dict.fromkeys(record.unread_evidence))
        reason = f"The evidence includes {unread}, which was not read: give its text as context."
    elif record.nothing_retrieved:
        reason = "Nothing was retrieved, so no evidence supports the answer."
    else:
        return verdict
    if verdict.verdict == "unchecked" or verdict.claims_nothing:
        return verdict
    claims = [
        claim if claim.verdict == "supported" else claim.model_copy(update={"verdict": "unsure"})
        for claim in verdict.claims
    ]
    return verdict.model_copy(update={"verdict": "unsure", "reason": reason, "claims": claims})


class Detector:
    """Tells whether answers are hallucinated, where, and which evidence says so.

    Get one from `from_pretrained`, `haludet.train` or `haludet.calibrate`. Threads may share it.
    """

    def __init__(self, name: str, checkers: Sequence[AnyChecker], device: str = "auto") -> None:
        self.name, self.checkers, self.device = name, list(checkers), device
        self.large: ClaimsChecker | None = None
        """Where `careful` sends doubtful claims."""
        self.library: Library | None = None

    @staticmethod
    def from_pretrained(
        source: str | Path | None = None,
        *,
        careful: bool = False,
        judge: str | None = None,
        endpoint: str | None = None,
        documents: str | Path | None = None,
        **options: Any,
    ) -> Detector:
        """A bundled name, a folder or a Hub id; with none, the bundled detector that suits each row.

        With `careful`, doubtful English claims go to a larger reader. `judge` names a model at an
        OpenAI-compatible `endpoint`, which gets the claims that are still doubtful, with their evidence.
        `documents` is a folder or an index, where rows that bring no evidence get theirs.

        Other options are `device`, `device_map`, `precision`, `token_budget` and `compile` for the reader;
        `false_alarms` and `misses` for the thresholds; and `revision` for a Hub id.
        """

        def opened(name: str | Path) -> Detector:
            checkers = load_checkers(name, **options)
            return Detector(checkers[0].name, checkers, options.get("device", "auto"))

        detector = Router({n: opened(n) for n in ROUTED}) if source is None else opened(source)
        running = {name: options[name] for name in Runtime.model_fields.keys() & options.keys()}
        detector.large = claims_checker(LARGE, **running) if careful else None
        add_tiers(detector.checkers, detector.large, judge, endpoint)
        if documents is not None:
            detector.library = open_library(documents, detector.checkers)
        return detector

    def check(
        self,
        *,
        answer: Any,
        question: Any = "",
        context: Any = None,
        history: Any = None,
        lang: str | None = None,
        all_spans: bool = False,
    ) -> Verdict:
        """The verdict on one answer. `context` is its evidence: a passage or a list of them."""
        row = {"answer": answer, "question": question, "context": context, "history": history}
        return self.check_many([row | {"lang": lang}], all_spans=all_spans)[0]

    def check_many(
        self, rows: Any, *, all_spans: bool = False, columns: Columns | None = None
    ) -> list[Verdict]:
        """A verdict for each row, in order: of records or dicts, a DataFrame or a Dataset."""
        return list(self._in_chunks(rows, all_spans, columns, seconds=math.inf))

    def stream(
        self, rows: Any, *, all_spans: bool = False, columns: Columns | None = None
    ) -> Iterator[Verdict]:
        """`check_many`, lazily and in constant memory. Verdicts come every few seconds."""
        return self._in_chunks(rows, all_spans, columns, _STREAM_SECONDS)

    def _in_chunks(
        self, rows: Any, all_spans: bool, columns: Columns | None, seconds: float
    ) -> Iterator[Verdict]:
        """Chunks shrink on a machine that would take longer than `seconds` over one."""
        chunk: list[Record | BadRow] = []
        most = _CHUNK_WORK[choose_device(self.device).type]
        work, enough = 0, most / 4 if seconds < math.inf else most
        for parsed in to_records(rows, columns, labelled=False):
            chunk.append(parsed)
            if (work := work + _work(parsed) * (1 if self.library is None else 2)) > enough:
                start = time.monotonic()
                verdicts = list(self._judge_parsed(chunk, all_spans))
                enough = min(most, work * seconds / max(time.monotonic() - start, 1e-3))
                yield from verdicts
                chunk, work = [], 0
        yield from self._judge_parsed(chunk, all_spans)

    def _judge_parsed(self, chunk: list[Record | BadRow], all_spans: bool) -> Iterator[Verdict]:
        records = [with_language(parsed) for parsed in chunk if isinstance(parsed, Record)]
        verdicts = iter(self.judge(records, all_spans) if records else ())
        for parsed in chunk:
            if isinstance(parsed, BadRow):
                yield Verdict(id=parsed.id, verdict="unchecked", reason=parsed.reason)
            else:
                yield next(verdicts)

    def with_evidence(self, record: Record) -> Record:
        """With what the documents hold about it, if there are any and it brought no evidence."""
        return record if record.context or self.library is None else searched(record, self.library)

    def checker_for(self, record: Record) -> AnyChecker:
        """Claim by claim for a row with evidence, and otherwise by what the reader knows."""
        suited = (c for c in self.checkers if isinstance(c, ClaimsChecker) == bool(record.context))
        return next(suited, self.checkers[0])

    def judge(
        self, records: Sequence[Record], all_spans: bool = False, cache: ReadingCache | None = None
    ) -> list[Verdict]:
        """Verdicts for records whose languages are already identified."""
        records = list(map(self.with_evidence, records))
        chosen = list(map(self.checker_for, records))
        verdicts = {}
        for checker in dict.fromkeys(chosen):
            own = [record for record, to in zip(records, chosen, strict=True) if to is checker]
            verdicts[checker] = map(
                _with_missing_evidence, own, checker.judge(own, all_spans, cache), strict=True
            )
        return [next(verdicts[checker]) for checker in chosen]

    def _local_checkers(self) -> list[AnyChecker]:
        return [*self.checkers, *filter(None, [self.large])]

    def readers(self) -> list[ReaderSpec]:
        """Every model that it may download."""
        return list(dict.fromkeys(spec for c in self._local_checkers() for spec in c.state.readers))

    def warm_up(self) -> None:
        """Load now all that the first check would."""
        evidence = (Passage(text="The shop opens at nine."),)
        for checker in self._local_checkers():
            context = evidence if isinstance(checker, ClaimsChecker) else ()
            if isinstance(checker, ClaimsChecker):
                checker = checker.with_state()
                checker.reviewers = ()  # A judge may cost money.
                checker.models.verifier.reader.load()  # Its screen may clear both answers.
            checker.judge(
                [Record(question="Is it open?", answer=a, context=context) for a in ("Yes", "No")]
            )

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        states = [checker.state for checker in self.checkers]
        card = model_card([(state.card, state.reader) for state in states])
        storage.write(Path(folder), states, card, overwrite)


class Router(Detector):
    """With no detector named, each row goes to the bundled one that suits its languages."""

    def __init__(self, members: dict[str, Detector]) -> None:
        checkers = [checker for member in members.values() for checker in member.checkers]
        super().__init__("bundled", checkers, members["english"].device)
        self.members = members

    def member_for(self, record: Record) -> Detector:
        return self.members["english" if is_all_english(record) else "multilingual"]

    def checker_for(self, record: Record) -> AnyChecker:
        return self.member_for(record).checker_for(record)

    def judge(
        self, records: Sequence[Record], all_spans: bool = False, cache: ReadingCache | None = None
    ) -> list[Verdict]:
        records = list(map(self.with_evidence, records))
        verdicts = super().judge(records, all_spans, cache)
        # `multilingual`'s span head learned from the most marked answers, so it helps every row.
        again = [
            at
            for at, verdict in enumerate(verdicts)
            if all_spans
            and (verdict.claims if records[at].context else verdict.detector != "multilingual")
        ]
        bare = [records[at].model_copy(update={"context": ()}) for at in again]
        for at, other in zip(
            again, self.members["multilingual"].judge(bare, True, cache), strict=True
        ):
            verdicts[at] = (
                with_joined_spans(verdicts[at], other)
                if records[at].context
                else verdicts[at].model_copy(
                    update={"spans": other.spans, "profile": other.profile}
                )
            )
        return verdicts

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        raise HaludetError("This routes between two detectors: load one by name to save it.")
