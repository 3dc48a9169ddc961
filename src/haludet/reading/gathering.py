"""One more window for a long context: its sentences that bear most on the answer, side by side.

An answer that draws on two distant passages looks half unsupported in every ordinary window.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise


def _pieces(ids: Sequence[int]) -> set[object]:
    return {*ids, *pairwise(ids)}


def gather(
    context: list[int], sentence_starts: Sequence[int], claim: list[int], room: int
) -> list[int]:
    """Takes sentences one by one for the claim's tokens and token pairs that they newly cover."""
    longest = max(room // 4, 1)
    cuts = [
        cut for a, b in pairwise([*sentence_starts, len(context)]) for cut in range(a, b, longest)
    ]
    wanted = _pieces(claim)
    shared = {(a, b): _pieces(context[a:b]) & wanted for a, b in pairwise([*cuts, len(context)])}
    counts = Counter(piece for pieces in shared.values() for piece in pieces)
    # Whole numbers, so that the order in which a set is summed can't change the choice.
    worth = {piece: 10**6 // count for piece, count in counts.items()}
    chosen = []
    while shared := {
        place: own for place, own in shared.items() if own and place[1] - place[0] <= room
    }:
        best = max(shared, key=lambda place: sum(worth[piece] for piece in shared[place]))
        for piece in shared.pop(best):
            worth[piece] //= 4
        chosen.append(best)
        room -= best[1] - best[0]
    return [token for a, b in sorted(chosen) for token in context[a:b]]
