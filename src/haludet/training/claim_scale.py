"""Setting, from development rows, where a verifier may stop early and what its scores mean."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from haludet.arrays import Array
from haludet.claims.preparing import Preparer
from haludet.claims.verifier import Verifier, VerifierState, scores_of
from haludet.progress import track
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record
from haludet.training.examples import chance_wrong, wrong_characters

_FEWEST_DOUBTED = 500
_LOST_SHARE = 0.01
"""Of the claims that the whole reader calls wrong, the most that each early head may let go."""
_WORTH_SAVING = 0.2
"""Every exit loses a few errors, so together they must save this share of the reading."""
_FEWEST_WRONG = 10
_PULL = 10


def _exits(by_head: Array, layers: Sequence[int]) -> tuple[float, ...]:
    doubted = by_head[by_head[:, -1] > 0, :-1]
    if len(doubted) < _FEWEST_DOUBTED:
        return ()
    exits = np.quantile(doubted, _LOST_SHARE, axis=0).round(2).tolist()
    depths = np.array(layers)[(by_head < [*exits, np.inf]).argmax(1)]
    return tuple(exits) if depths.mean() < (1 - _WORTH_SAVING) * layers[-1] else ()


def _blend(table: Array, wrong: Array, plain: Sequence[float]) -> tuple[float, ...]:
    """Training sees far more wrong claims than answers have, so its log-odds are too high."""
    from scipy.optimize import minimize

    def loss(weights: Array) -> float:
        log_odds = table @ weights
        fit = (np.logaddexp(0, log_odds) - wrong * log_odds).sum()
        return float(fit + _PULL * ((weights - plain)[:2] ** 2).sum() + weights[2] ** 2)

    return tuple(minimize(loss, plain, bounds=[(0.1, None), (0, None), (None, None)]).x.tolist())


def scaled(
    verifier: Verifier, preparer: Preparer, development: Sequence[Record], cache: ReadingCache
) -> VerifierState:
    """`verifier` is fresh from training: it reads every claim to the end, and blends nothing."""
    state, by_head, known = verifier.state, [], []
    waiting = track(preparer.prepare(development), "Reading development rows")
    while batch := list(islice(waiting, verifier.reader.pairs_at_once)):
        claims = [each for _, each in batch]
        readings = verifier.reader.read([each.pair for each in claims], cache)
        for (row, _), each, reading in zip(batch, claims, readings, strict=True):
            by_head.append(reading.wrong)
            wrong = chance_wrong(each.claim, wrong_characters(development[row], each.claim))
            scores = scores_of(each, reading, state.blend)
            known.append([scores.wrong, scores.words.max(), 1, np.nan if wrong is None else wrong])
    if not known:
        return state
    table = np.array(known)
    # Without spans, the claims of wrong answers are unknown, and the rest would all be right ones.
    is_known = ~np.isnan(table[:, 3])
    is_fair = np.nansum(table[:, 3]) >= _FEWEST_WRONG
    blend = _blend(table[is_known, :3], table[is_known, 3], state.blend) if is_fair else state.blend
    exits = _exits(np.array(by_head), state.tuning.head_layers)
    return state.model_copy(update={"exits": exits, "blend": blend})
