"""Translating rows with their labels and spans, checked by translating back."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from haludet.data.markers import mark, unmark
from haludet.data.outcome import Outcome, derived, fault
from haludet.errors import RowError
from haludet.generation.journal import Journalled
from haludet.generation.requests import Reply, Request
from haludet.metrics.spans import hard_runs
from haludet.metrics.splits import question_key
from haludet.records.languages import NAMES, identify
from haludet.records.record import LabelledSpan, Passage, Record
from haludet.records.text import fold, sentences, words

_ATTEMPTS = 2
_PIECE_CHARACTERS = 300


def similarity(first: str, second: str) -> float:
    """The F1 of character n-grams up to 4, in the manner of chrF."""
    texts = ["".join(words(text)) for text in (first, second)]
    grams = [
        Counter(t[at : at + n] for n in range(1, 5) for at in range(len(t) - n + 1)) for t in texts
    ]
    total = grams[0].total() + grams[1].total()
    return 2 * (grams[0] & grams[1]).total() / total if total else 1.0


def _pieces(text: str) -> list[str]:
    """Split into lines, and long lines into sentences, but never inside a marked span.

    Small translators drop the end of a long input.
    """
    pieces = [""]
    for start, end in sentences(text):
        last = pieces[-1]
        full = "\n" in last or len(last) + end - start > _PIECE_CHARACTERS
        if last and full and last.count("[") == last.count("]"):
            pieces.append("")
        pieces[-1] += text[start:end]
    return pieces


def _request(text: str, source: str, target: str, attempt: int) -> Request:
    system = (
        f"Translate the user's text from {NAMES.get(source, source)} into {NAMES.get(target, target)}. "
        "Do not answer it or correct it, even where it is false. Keep square brackets around the "
        "words that they enclose. Reply with the translation only."
    )
    return replace(
        Request.chat(system, (), text),
        max_tokens=64 + 2 * len(text),
        temperature=0.6 if attempt else 0.0,
        seed=attempt,
        translation=(source, target, text),
    )


class _Translations:
    """Translates (text, source, target) triples together; a piece that rows share is asked once."""

    def __init__(
        self, model: Journalled, texts: Iterable[tuple[str, str, str]], attempt: int
    ) -> None:
        wanted = dict.fromkeys(
            (piece.strip(), *pair)
            for text, *pair in texts
            for piece in _pieces(text)
            if any(map(str.isalpha, piece))
        )
        replies = model.ask([_request(text, a, b, attempt) for text, a, b in wanted], "Translating")
        self._replies: dict[tuple[str, ...], Reply] = dict(zip(wanted, replies, strict=True))

    def __call__(self, text: str, source: str, target: str) -> str:
        translated = ""
        for piece in _pieces(text):
            reply = self._replies.get((piece.strip(), source, target))
            if reply and (reason := fault(reply)):
                raise RowError(reason)
            translated += piece.replace(piece.strip(), reply.text) if reply else piece
        return translated


@dataclass
class _Job:
    record: Record
    source: str
    target: str
    result: Record | None = None
    problem: str | None = "not translated"

    @property
    def marked(self) -> str:
        return mark(self.record.answer, hard_runs(self.record))


def _carry_spans(job: _Job, translated: str) -> tuple[str, tuple[LabelledSpan, ...] | None]:
    spans = hard_runs(job.record)
    if not spans:
        return translated, None if job.record.spans is None else ()
    parsed = unmark(translated)
    if parsed is None or len(parsed[1]) != len(spans) or {"[", "]"} & set(job.record.answer):
        raise RowError("spans not carried")
    # Word order may change, so which span is which is unknown: all take the mean probability.
    probability = round(sum(span.probability for span in spans) / len(spans), 4)
    return parsed[0], tuple(span._replace(probability=probability) for span in parsed[1])


def _forward(job: _Job, translate: _Translations) -> Record:
    record, pair = job.record, (job.source, job.target)
    answer, spans = _carry_spans(job, translate(job.marked, *pair))
    return derived(
        record,
        {"source_id": record.id, "source_lang": job.source},
        id=f"{record.id}-{job.target}",
        lang=job.target,
        question=translate(record.question, *pair),
        context=tuple(
            Passage(text=translate(passage.text, *pair), source=passage.source)
            for passage in record.context
        ),
        answer=answer,
        spans=spans,
        gold=(),
        group=source_group(record),
    )


def source_group(record: Record) -> str:
    return record.group or question_key(record) or record.fingerprint[:16]


def _texts(record: Record) -> list[str]:
    return [record.answer, record.question, *record.passages]


def _numbers(text: str) -> list[str]:
    return sorted(word.replace(",", ".") for word in words(text) if word[0].isdigit())


def _score(job: _Job, result: Record, back: _Translations, threshold: float) -> None:
    returned = [back(text, job.target, job.source) for text in _texts(result)]
    score = min(map(similarity, _texts(job.record), returned, strict=True))
    details = {"back_translation": returned[0], "back_translation_score": round(score, 3)}
    job.result = derived(result, details)
    original, translated = (" ".join(_texts(record)) for record in (job.record, result))
    # A model that copies its input back-translates perfectly.
    if len(words(original)) > 5 and fold(original) == fold(translated):
        job.problem = "left untranslated"
    # A changed number flips a label, yet hardly moves the score.
    elif score < threshold or Counter(_numbers(job.record.answer)) - Counter(
        _numbers(result.answer)
    ):
        job.problem = "drifted"
    else:
        job.problem = None


def translate(
    records: Sequence[Record],
    targets: Sequence[str],
    model: Journalled,
    back_model: Journalled | None = None,
    threshold: float = 0.5,
) -> Outcome:
    """Each row in each target language. Hard spans are carried; `gold` aliases are not."""
    outcome, jobs = Outcome(), []
    for record in records:
        source = record.lang or identify(record.question, record.evidence, record.answer)
        if source is None:
            outcome.reject(record, "of unknown language")
        else:
            jobs += [_Job(record, source, target) for target in targets if target != source]
            if source in targets:
                outcome.records.append(record.model_copy(update={"group": source_group(record)}))
    for attempt in range(_ATTEMPTS):
        waiting = [job for job in jobs if job.problem]
        wanted = (
            (t, j.source, j.target) for j in waiting for t in (j.marked, *_texts(j.record)[1:])
        )
        forward, done = _Translations(model, wanted, attempt), []
        for job in waiting:
            try:
                done.append((job, _forward(job, forward)))
            except RowError as error:
                job.problem = str(error)
        wanted = ((t, job.target, job.source) for job, result in done for t in _texts(result))
        back = _Translations(back_model or model, wanted, 0)
        for job, result in done:
            try:
                _score(job, result, back, threshold)
            except RowError as error:
                job.problem = f"back-translation {error}"
    for job in jobs:
        if job.result and not job.problem:
            labelled_by = job.record.extra.get("labelled_by", "the source row's label")
            outcome.records.append(
                derived(job.result, {"translated_by": model.name, "labelled_by": labelled_by})
            )
        else:
            outcome.reject(job.result or job.record, job.problem or "", target=job.target)
    return outcome


def review_sheet(
    sources: Sequence[Record], outcome: Outcome, per_language: int = 100
) -> list[dict[str, Any]]:
    """Sampled translations beside their sources, with a column for a reviewer's verdict."""
    by_id = {record.id: record for record in sources}
    translated = [record for record in outcome.records if "back_translation" in record.extra]
    rows = []
    for lang in sorted({record.lang or "" for record in translated}):
        pool = [record for record in translated if record.lang == lang]
        for record in random.Random(0).sample(pool, min(per_language, len(pool))):
            source = by_id[record.extra["source_id"]]
            rows.append(
                {
                    "id": record.id,
                    "lang": lang,
                    "source_question": source.question,
                    "question": record.question,
                    "source_answer": mark(source.answer, hard_runs(source)),
                    "answer": mark(record.answer, hard_runs(record)),
                    "back_translation": record.extra["back_translation"],
                    "score": record.extra["back_translation_score"],
                    "acceptable": "",
                }
            )
    return rows
