"""Splits that keep a question's rows together."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from haludet.arrays import Array
from haludet.records.record import Record
from haludet.records.text import words


def question_key(record: Record) -> str:
    return " ".join(words(record.question))


def group_ids(records: Sequence[Record]) -> Array:
    """A group number for each row, from its `group`, else its question, its evidence or its answer.

    A very frequent question, such as "Summarize this", is an instruction and doesn't group rows. A
    derived row joins its source's group by setting `group` to the source's `question_key`.
    """
    questions = [question_key(record) for record in records]
    values, counts = np.unique(np.array(questions, dtype=object), return_counts=True)
    instructions = set(values[counts > max(50, len(records) // 4)])
    numbers: dict[str, int] = {}
    ids = []
    for record, question in zip(records, questions, strict=True):
        if record.group is not None:
            key = record.group
        elif question and question not in instructions:
            key = question
        else:
            key = f"\n{record.evidence or record.answer}"
        ids.append(numbers.setdefault(key, len(numbers)))
    return np.array(ids, dtype=np.int64)


def assign_folds(groups: Array, labels: Array, count: int = 5, seed: int = 0) -> Array:
    """Each row's fold. Groups are dealt out in order of their labels, so folds are alike."""
    _, members = np.unique(groups, return_inverse=True)
    share = np.bincount(members, labels) / np.bincount(members)
    order = np.lexsort((np.random.default_rng(seed).random(len(share)), share))
    folds = np.empty(len(share), dtype=np.int64)
    folds[order] = np.arange(len(share)) % count
    return folds[members]


def question_digests(records: Sequence[Record]) -> Array:
    """A number for each row's question, to find test rows that training saw without keeping text."""
    keys = (f"{question_key(r) or r.answer}\n{r.evidence}".encode() for r in records)
    return np.array([int.from_bytes(blake2b(k, digest_size=7).digest()) for k in keys], np.int64)
