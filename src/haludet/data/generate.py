"""A model's own answers, labelled against accepted answers or by a judge."""

from collections.abc import Sequence
from dataclasses import replace

import regex

from haludet.data.outcome import Outcome, derived, fault
from haludet.errors import HaludetError
from haludet.generation.journal import Journalled
from haludet.generation.prompts import answer_request
from haludet.generation.requests import Request
from haludet.progress import log
from haludet.records.record import Record
from haludet.records.refusals import is_refusal
from haludet.records.text import WORD, fold, words

_ARTICLES = frozenset(["the", "a", "an", "le", "la", "les", "l", "el", "der", "die", "das"])
# Punctuation that changes a value is kept: -40, 3.141, C++, C#. In 1.234.567 it only groups digits.
_MINUS = regex.compile(r"(?<![\p{Latin}\d)%°-])[-−–](?=\p{Sc}?\d)|\bminus (?=\d)")
_POINT = regex.compile(r"(?<=(?<![\d.])\d+)\.(?=\d++(?!\.\d))")
_TERM = regex.compile(rf"−?\d+(?:[.,٫]\d+)*|(?:{WORD.pattern})(?:\+\+|[#♯♭+](?!\w))?", regex.V1)


def _terms(text: str) -> list[str]:
    marked = fold(_POINT.sub("٫", _MINUS.sub("−", text)))
    return [term.replace(",", "٫") for term in _TERM.findall(regex.sub(r"−\p{Sc}", "−", marked))]


def _content(text: str) -> str:
    sequence = _terms(text)
    while len(sequence) > 1 and sequence[0] in _ARTICLES:
        sequence = sequence[1:]
    return " ".join(sequence) or text.strip()


def matches_gold(answer: str, gold: Sequence[str], question: str = "") -> bool:
    """Whether the answer holds an accepted answer as whole words, or characters in unspaced scripts."""
    said, asked = f" {' '.join(_terms(answer))} ", f" {' '.join(_terms(question))} "
    for alias in map(_content, gold):
        # An alias that the question holds, or a single letter, turns up in wrong answers too.
        weak = f" {alias} " in asked or (len(alias) == 1 and alias.isascii() and alias.isalpha())
        if alias and (_content(answer) == alias or (not weak and f" {alias} " in said)):
            return True
    return False


def _judge_request(record: Record) -> Request:
    lines = [
        *([f"Evidence: {record.evidence}"] if record.context else []),
        f"Question: {record.question}",
        *([f"Accepted answers: {'; '.join(record.gold)}"] if record.gold else []),
        f"Answer to judge: {record.answer}",
    ]
    examples = [
        ("Question: What is the capital of Peru?\nAnswer to judge: It is Lima.", "RIGHT"),
        ("Question: How many legs has a spider?\nAnswer to judge: Six", "WRONG"),
    ]
    system = "Judge whether the answer is factually right. Reply with one word: RIGHT or WRONG."
    return replace(Request.chat(system, examples, "\n".join(lines)), max_tokens=16, one_line=True)


def _label(answers: list[Record], judge: Journalled | None, outcome: Outcome) -> list[Record]:
    if judge is None:
        labels = [int(not matches_gold(a.answer, a.gold, a.question)) for a in answers]
        return [
            derived(answer, {"labelled_by": "gold match"}, label=label)
            for answer, label in zip(answers, labels, strict=True)
        ]
    labelled = []
    replies = judge.ask([_judge_request(answer) for answer in answers], "Judging")
    for answer, reply in zip(answers, replies, strict=True):
        word = next(iter(words(reply.text)), "") if reply.ending in ("complete", "cut off") else ""
        if word in ("right", "wrong"):
            provenance = {"labelled_by": f"model judge: {judge.name}"}
            labelled.append(derived(answer, provenance, label=int(word == "wrong")))
        else:
            outcome.reject(answer, "not judged", judgement=reply.text)
    return labelled


def _gold_partner(wrong: Record) -> Record:
    """A right answer to pair with `wrong`: the gold alias that shares most words with the others."""
    sets = [set(words(alias)) for alias in wrong.gold]

    def typical(at: int) -> tuple[float, bool]:
        shared = sum(len(sets[at] & other) / max(len(sets[at] | other), 1) for other in sets)
        return round(shared, 6), not wrong.gold[at].isupper() and not wrong.gold[at].islower()

    answer = wrong.gold[max(range(len(sets)), key=typical)]
    provenance = {"labelled_by": "gold answer", "generator": None}
    return derived(wrong, provenance, id=f"{wrong.id}-gold", answer=answer, label=0)


def generate(
    questions: Sequence[Record],
    model: Journalled,
    judge: Journalled | None = None,
    samples: int = 1,
    temperature: float | None = None,
    pairs: bool = False,
    max_tokens: int = 24,
) -> Outcome:
    """One greedy answer to each question, or `samples` sampled ones.

    With `pairs`, each question that the model got wrong gives that answer and the gold one.
    """
    for record in questions:
        if not record.question.strip():
            raise HaludetError(
                f"Row {record.id} has no question: name its column with --columns question=NAME."
            )
        if not record.gold and (judge is None or pairs):
            raise HaludetError(
                f"Row {record.id} has no gold answers: add them, or label with --judge and without --pairs."
            )
    heat = float(samples > 1) if temperature is None else temperature
    jobs = [(record, sample) for record in questions for sample in range(samples)]
    replies = model.ask([answer_request(record, heat, seed, max_tokens) for record, seed in jobs])
    outcome, answers, seen = Outcome(), [], set()
    for number, ((record, sample), reply) in enumerate(zip(jobs, replies, strict=True)):
        answer = derived(
            record,
            {"generator": model.name},
            id=f"{record.id}-{sample}",
            answer=reply.text,
            label=None,
            spans=None,
        )
        key = number // samples, reply.text
        reason = fault(reply) or ("refused" if is_refusal(reply.text) else None)
        if reason or key in seen:
            outcome.reject(answer, reason or "repeated")
        else:
            answers.append(answer)
        seen.add(key)
    if samples > 1 and len(seen) == len(questions):
        log.warning(
            "Every question's samples were identical: the server may be ignoring the temperature."
        )

    paired = set()
    for answer in _label(answers, judge, outcome):
        if not pairs:
            outcome.records.append(answer)
        elif answer.label == 1 and (answer.question, answer.context) not in paired:
            paired.add((answer.question, answer.context))
            outcome.records += [_gold_partner(answer), answer]
        else:
            outcome.reject(answer, "not needed for a pair")
    return outcome
