"""The slower tiers that doubtful claims may be passed on to."""

from collections.abc import Sequence

from haludet.claims.checking import Reviewer
from haludet.claims.judge import Judge
from haludet.claims.second_reading import SecondReading
from haludet.detectors.claims import ClaimsChecker
from haludet.detectors.languages import is_all_english
from haludet.detectors.loading import AnyChecker
from haludet.errors import HaludetError
from haludet.generation.endpoint import Endpoint

_JUDGE_SECONDS, _JUDGE_RETRIES = 60, 1


def add_tiers(
    checkers: Sequence[AnyChecker],
    large: ClaimsChecker | None,
    judge: str | None,
    endpoint: str | None,
) -> None:
    """No text leaves the machine without an `endpoint`."""
    if bool(judge) != bool(endpoint):
        raise HaludetError("A judge needs both its model's name and its endpoint: give both.")
    reviewers: list[Reviewer] = []
    if large:
        reviewers.append(SecondReading(lambda: large.models.verifier, is_all_english))
    if judge and endpoint:
        model = Endpoint(
            judge, endpoint, timeout=_JUDGE_SECONDS, retries=_JUDGE_RETRIES, quotes_errors=False
        )
        reviewers.append(Judge(model))
    own = [checker for checker in checkers if isinstance(checker, ClaimsChecker)]
    if reviewers and not own:
        raise HaludetError("Only claims can be passed on, and this detector checks whole answers.")
    for checker in own:
        checker.reviewers = reviewers
