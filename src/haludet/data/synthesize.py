"""Answers with marked spans, written by an LLM from a few examples and checked before they count."""

import random
from collections.abc import Sequence
from dataclasses import replace

from haludet.data.generate import matches_gold
from haludet.data.markers import mark, unmark
from haludet.data.outcome import Outcome, derived, fault
from haludet.errors import HaludetError
from haludet.generation.journal import Journalled
from haludet.generation.requests import Reply, Request
from haludet.metrics.spans import hard_runs
from haludet.records.record import LabelledSpan, Record
from haludet.records.refusals import is_refusal
from haludet.records.text import words

_ATTEMPTS = 2
_SHOTS = 3
_TASKS = (
    "Answer the question correctly, in one or two sentences in its language. Use no brackets.",
    "You write test data for an error detector. Answer the question in one or two sentences in "
    "its language, with one or two false details. Put each false detail, and nothing else, in "
    "[square brackets].",
)
_EXAMPLES = (
    (
        "Who painted the Mona Lisa?",
        "The Mona Lisa was painted by {}.",
        "Leonardo da Vinci",
        "[Raphael]",
    ),
    ("When did the Berlin Wall fall?", "The Berlin Wall fell in November {}.", "1989", "[1979]"),
    ("Which river flows through Cairo?", "The {} flows through Cairo.", "Nile", "[Euphrates]"),
)


def _prompt(record: Record) -> str:
    return "\n".join(
        [
            *([f"Evidence: {record.evidence}"] if record.context else []),
            f"Question: {record.question}",
            *([f"True answer: {'; '.join(record.gold[:5])}"] if record.gold else []),
        ]
    )


def _examples(records: Sequence[Record], label: int) -> list[tuple[str, str]]:
    """The file's own short labelled rows, if it has enough."""
    own = [
        (_prompt(record), mark(record.answer, hard_runs(record)).strip())
        for record in records
        if record.spans is not None
        and bool(hard_runs(record)) == bool(label)
        and 0 < len(record.answer) + len(record.evidence) < 300
        and not {"[", "]"} & set(record.answer)
    ]
    ours = [(f"Question: {asked}", form.format(fill[label])) for asked, form, *fill in _EXAMPLES]
    return own if len(own) > _SHOTS else ours


def _validate(
    reply: Reply, record: Record, label: int
) -> tuple[str, tuple[LabelledSpan, ...]] | str:
    """The answer and its spans, or why they can't be kept."""
    if reason := fault(reply) or ("refused" if is_refusal(reply.text) else None):
        return reason
    parsed = unmark(reply.text)
    if parsed is None or bool(parsed[1]) != bool(label):
        return "badly marked"
    answer, spans = parsed
    if not label:
        return (
            parsed
            if not record.gold or matches_gold(answer, record.gold)
            else "not the gold answer"
        )
    if sum(end - start for start, end, _ in spans) > 0.8 * len(answer):
        return "badly marked"
    marked = [answer[start:end] for start, end, _ in spans]
    given = set(words(record.question))
    if any(matches_gold(text, record.gold) or set(words(text)) <= given for text in marked):
        return "marks something true"
    return parsed


def synthesize(
    records: Sequence[Record],
    model: Journalled,
    share: float = 0.8,
    count: int | None = None,
    seed: int = 0,
) -> Outcome:
    """`count` answers, one a question by default, of which `share` are asked to be hallucinated."""
    questions = [record for record in records if record.question.strip()]
    if not questions:
        raise HaludetError("No row has a question: name its column with --columns question=NAME.")
    rng, count = random.Random(seed), count or len(questions)
    labels = [int(number < round(share * count)) for number in range(count)]
    rng.shuffle(labels)
    pools = [_examples(records, label) for label in (0, 1)]
    # The same examples for every row let a back end read them once.
    shots = [rng.sample(pool, _SHOTS) for pool in pools]
    results: dict[int, Record] = {}
    failures: dict[int, tuple[str, str]] = {}
    for attempt in range(_ATTEMPTS):
        jobs = [
            (n, questions[n % len(questions)], labels[n]) for n in range(count) if n not in results
        ]
        requests = [
            replace(
                Request.chat(
                    _TASKS[label],
                    [s for s in shots[label] if s[0] != _prompt(record)],
                    _prompt(record),
                ),
                max_tokens=120,
                temperature=0.7,
                seed=(seed * count + number) * _ATTEMPTS + attempt,
                one_line=True,
            )
            for number, record, label in jobs
        ]
        for (number, record, label), reply in zip(jobs, model.ask(requests), strict=True):
            checked = _validate(reply, record, label)
            if isinstance(checked, str):
                failures[number] = checked, reply.text
                continue
            provenance = {"generator": model.name, "labelled_by": f"model-labelled: {model.name}"}
            results[number] = derived(
                record,
                provenance,
                id=f"{record.id}-synthetic{number}",
                answer=checked[0],
                label=label,
                spans=checked[1],
            )
    outcome = Outcome([results[number] for number in sorted(results)])
    for number in sorted(failures.keys() - results.keys()):
        outcome.reject(
            questions[number % len(questions)], failures[number][0], reply=failures[number][1]
        )
    return outcome
