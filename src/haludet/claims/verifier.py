"""The trained heads that judge one claim: which words are wrong, whether it is, and in what way."""

from typing import NamedTuple

import numpy as np

from haludet.arrays import Array, moving_mean, sigmoid
from haludet.claims.features import NEWNESS, ClaimFeatures
from haludet.learning.fitted import Fitted
from haludet.learning.networks import SmallNetwork
from haludet.learning.probes import Probes


class Scores(NamedTuple):
    """Log-odds."""

    wrong: float
    contradicted: float
    """As against unsupported, given that it is wrong."""
    words: Array


def probed_views(features: ClaimFeatures) -> Array:
    """[words, layers + 1, width]: the last layer, which knows most, has two probes."""
    states = features.word_states
    return np.concatenate([states, states[:, -1:]], 1, dtype=np.float32)


def with_worst_word(claim: float, words: Array) -> float:
    """The two networks err differently, so their blend ranks claims better than either."""
    return 0.65 * claim + 0.45 * float(words.max())


def word_table(features: ClaimFeatures, probed: Array, claim_probed: Array) -> Array:
    """A row for each word: its own values, its neighbours', and the whole claim's."""
    own = np.column_stack([features.words, probed])
    signals = np.column_stack([features.words[:, NEWNESS], probed.mean(1), probed[:, -1]])
    whole = np.r_[
        features.claim, claim_probed.reshape(3, -1)[:, -2:].ravel(), signals.mean(0), signals.max(0)
    ]
    nearby = [moving_mean(signals, reach) for reach in (1, 3)]
    return np.column_stack([own, *nearby, np.tile(whole, (len(own), 1))]).astype(np.float32)


def claim_row(features: ClaimFeatures, probed: Array, claim_probed: Array, words: Array) -> Array:
    ranked = np.sort(words)[::-1]
    pooled = [ranked[0], ranked[:2].mean(), ranked[:5].mean(), ranked.mean()]
    worst = sigmoid(words) / sigmoid(words).sum()
    row: Array = np.r_[
        features.claim,
        claim_probed,
        pooled,
        np.log(sigmoid(words).sum() + 1e-3),
        probed.max(0),
        probed.mean(0),
        worst @ features.words,
        features.words[:, NEWNESS].sum(0) ** 0.5,
    ]
    return row.astype(np.float32)


class Verifier(Fitted):
    word_probes: Probes
    claim_probes: Probes
    words: SmallNetwork
    wrong: SmallNetwork
    contradicted: SmallNetwork | None
    """None if no training row said which kind its error was: then the reader's NLI head decides."""

    def __call__(self, features: ClaimFeatures) -> Scores:
        probed = self.word_probes(probed_views(features))
        claim_probed = self.claim_probes(features.claim_states)
        words = self.words(word_table(features, probed, claim_probed))
        row = claim_row(features, probed, claim_probed, words)[None]
        _, neutral, contradiction = features.inference
        kind = self.contradicted(row)[0] if self.contradicted else contradiction - neutral
        return Scores(with_worst_word(float(self.wrong(row)[0]), words), float(kind), words)
