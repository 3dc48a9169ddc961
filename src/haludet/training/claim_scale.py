"""Setting, from development rows, what a verifier's scores mean and which claims its screen clears."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from haludet.arrays import Array
from haludet.claims.preparing import Preparer
from haludet.claims.verifier import ScreenState, Verifier
from haludet.progress import log, track
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record
from haludet.training.examples import chance_wrong, wrong_characters

_FEWEST_DOUBTED = 200
_LOST_SHARE = 0.005
"""Of the claims that the main verifier calls wrong, the most that a screen may clear."""
_WORTH_CLEARING = 0.35
"""A screen takes about a third of the main verifier's time, so it must clear this share of claims."""
_FEWEST_WRONG = 10
_PULL = 10


def _clearing_limit(by_screen: Array, by_verifier: Array) -> float | None:
    """None if too few claims show where it is safe, or if it would save no time."""
    if len(doubted := by_screen[by_verifier > 0]) < _FEWEST_DOUBTED:
        return None
    limit = min(round(float(np.quantile(doubted, _LOST_SHARE)), 2), 0.0)
    return limit if (by_screen < limit).mean() > _WORTH_CLEARING else None


def _blend(table: Array, wrong: Array, plain: Sequence[float]) -> tuple[float, ...]:
    """Training sees far more wrong claims than answers have, so its log-odds are too high."""
    from scipy.optimize import minimize

    def loss(weights: Array) -> float:
        log_odds = table @ weights
        fit = (np.logaddexp(0, log_odds) - wrong * log_odds).sum()
        return float(fit + _PULL * ((weights - plain)[:2] ** 2).sum() + weights[2] ** 2)

    return tuple(minimize(loss, plain, bounds=[(0.1, None), (0, None), (None, None)]).x.tolist())


def _scaled(
    verifier: Verifier, preparer: Preparer, development: Sequence[Record], cache: ReadingCache
) -> tuple[Verifier, Array]:
    """The verifier with its blend, and the log-odds that it then gives each development claim."""
    state, known = verifier.state, []
    waiting = track(preparer.prepare(development), "Reading development rows")
    while batch := list(islice(waiting, verifier.reader.pairs_at_once)):
        for (row, each), scores in zip(batch, verifier([c for _, c in batch], cache), strict=True):
            wrong = chance_wrong(each.claim, wrong_characters(development[row], each.claim))
            known.append([scores.wrong, scores.words.max(), 1, np.nan if wrong is None else wrong])
    table = np.reshape(known, (-1, 4))
    # Without spans, the claims of wrong answers are unknown, and the rest would all be right ones.
    is_known = ~np.isnan(table[:, 3])
    is_fair = np.nansum(table[:, 3]) >= _FEWEST_WRONG
    blend = _blend(table[is_known, :3], table[is_known, 3], state.blend) if is_fair else state.blend
    return replace(verifier, state=state.model_copy(update={"blend": blend})), table[:, :3] @ blend


def scaled(
    verifier: Verifier,
    screen: Verifier | None,
    preparer: Preparer,
    development: Sequence[Record],
    cache: ReadingCache,
) -> Verifier:
    """Both are fresh from training, and blend nothing yet."""
    verifier, by_verifier = _scaled(verifier, preparer, development, cache)
    if screen is None:
        return verifier
    screen, by_screen = _scaled(screen, preparer, development, cache)
    if (limit := _clearing_limit(by_screen, by_verifier)) is None:
        log.warning("The screen can't be shown to clear enough claims safely, so it is left out.")
        return verifier
    first = ScreenState(reader=screen.reader.spec, verifier=screen.state, clears_below=limit)
    return Verifier(verifier.state.model_copy(update={"screen": first}), verifier.reader, screen)
