"""Arranging windows so that the model computes as few tokens as it can.

A packed sequence of a batch holds several windows as a prefix tree in
depth-first order: common beginnings are computed once, and a mask keeps the branches apart.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any

import numpy as np

from haludet.arrays import Array
from haludet.reading.layout import Window


def _shared(first: Any, second: Any) -> int:
    return len(commonprefix([first, second]))


@dataclass
class PackedSequence:
    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    members: list[int] = field(default_factory=list)
    """The windows in this sequence, by their index in the caller's list."""
    paths: list[Array] = field(default_factory=list)
    """For each member, the slots that hold its tokens."""

    @classmethod
    def of(cls, members: Sequence[int], windows: Sequence[Window]) -> PackedSequence:
        sequence = cls(members=sorted(members, key=lambda member: windows[member].ids))
        previous: list[int] = []
        path = np.zeros(0, dtype=np.int64)
        for member in sequence.members:
            ids = windows[member].ids
            shared = _shared(previous, ids)
            path = np.concatenate([path[:shared], len(sequence.ids) + np.arange(len(ids) - shared)])
            sequence.ids += ids[shared:]
            sequence.positions += range(shared, len(ids))
            sequence.paths.append(path)
            previous = ids
        return sequence

    def last_viewers(self) -> Array:
        """For each slot, the last slot that may attend to it: the end of its subtree."""
        viewers = np.zeros(len(self.ids), dtype=np.int64)
        for path in self.paths:
            viewers[path] = path[-1]
        return viewers


def _families(windows: Sequence[Window], widest: int) -> Iterator[tuple[int, list[int]]]:
    """Windows with one prompt, and the tokens they take together."""
    by_prompt = defaultdict(list)
    for index, window in enumerate(windows):
        by_prompt[tuple(window.ids[: window.answer.start])].append(index)
    for members in by_prompt.values():
        family: list[int] = []
        size = 0
        for member in sorted(members, key=lambda member: windows[member].ids):
            ids = windows[member].ids
            added = len(ids) - (_shared(windows[family[-1]].ids, ids) if family else 0)
            if family and size + added > widest:
                yield size, family
                family, size, added = [], 0, len(ids)
            family.append(member)
            size += added
        yield size, family


def packed_sequences(windows: Sequence[Window], width: int, widest: int) -> list[PackedSequence]:
    """Fill sequences of about `width` tokens, largest family first. None grows past `widest`."""
    common = _shared(min(w.ids for w in windows), max(w.ids for w in windows))
    families = sorted(_families(windows, widest), reverse=True)
    free = np.full(len(families), min(width, widest) - common)
    members: list[list[int]] = []
    for size, family in families:
        fitting = np.flatnonzero(free[: len(members)] >= size - common)
        chosen = int(fitting[0]) if len(fitting) else len(members)
        if chosen == len(members):
            members.append([])
        members[chosen] += family
        free[chosen] -= size - common
    return [PackedSequence.of(sequence, windows) for sequence in members]


def single_sequences(windows: Sequence[Window]) -> list[PackedSequence]:
    return [PackedSequence.of([index], windows) for index in range(len(windows))]


def padded(rows: Sequence[Any], width: int = 0, fill: int = 0) -> Array:
    table = np.full((len(rows), width or max(map(len, rows))), fill, dtype=np.int64)
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    return table


def alike_lengths(sequences: Sequence[Sized], budget: int) -> Iterator[list[int]]:
    """Indices in groups that, padded, hold `budget` entries at most and are two-thirds full."""
    group: list[int] = []
    for index in sorted(range(len(sequences)), key=lambda at: -len(sequences[at])):
        width = len(sequences[group[0]]) if group else 0
        if (len(group) + 1) * width > budget or 3 * len(sequences[index]) < 2 * width:
            yield group
            group = []
        group.append(index)
    yield group


def take_batch(sequences: list[PackedSequence], token_budget: int) -> list[PackedSequence]:
    """The next batch from sequences sorted longest first: within budget, and with little padding."""
    width = len(sequences[0].ids)
    count, padding = 1, 0
    while count < len(sequences) and (count + 1) * width <= token_budget:
        padding += width - len(sequences[count].ids)
        if padding > token_budget // 16:
            break
        count += 1
    return sequences[:count]
