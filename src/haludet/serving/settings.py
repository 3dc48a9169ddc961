"""The service's settings."""

import ipaddress
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from haludet.errors import HaludetError

Policy = Literal["annotate", "withhold", "redact"]
NOTICE = "This answer was withheld because it could not be confirmed."
MARKER = "[…]"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


@dataclass(frozen=True)
class ServiceSettings:
    host: str = "127.0.0.1"
    key: str | None = field(default=None, repr=False)
    queue: int = 1_024
    """Rows that may wait; also the most in one request."""
    body_limit: int = 8_000_000
    upstream: str | None = None
    upstream_key: str | None = field(default=None, repr=False)
    policy: Policy = "annotate"
    retry: int = 0
    """How often a wrong answer goes back to the upstream before the policy applies."""
    notice: str = NOTICE
    """Stands in for an answer that is withheld."""
    marker: str = MARKER
    """Stands in for a claim that is removed."""
    pass_unchecked: bool = False
    """Let through what could not be checked."""
    pass_reasoning: bool = False
    """Let a model's reasoning through at once, though it may hold what is later removed."""

    def __post_init__(self) -> None:
        if not self.key and not is_loopback(self.host):
            raise HaludetError(
                f"Serving on {self.host} opens the detector to the network: set an API key in "
                "HALUDET_SERVE_KEY."
            )
        if self.upstream and not _is_url(self.upstream):
            raise HaludetError("The upstream must be a URL, such as http://127.0.0.1:8080/v1.")
        if not self.upstream and (self.policy != "annotate" or self.retry):
            raise HaludetError(
                "--policy and --retry guard another server: name it with --upstream."
            )
        if not self.notice.strip():
            raise HaludetError("The notice is empty: give the text that replaces an answer.")
        for key in filter(None, (self.key, self.upstream_key)):
            if not (key.isascii() and key.isprintable()):
                raise HaludetError(
                    "An API key holds characters that no HTTP header can: change it."
                )

    @property
    def blocks(self) -> bool:
        """Whether the guard keeps wrong answers from the app."""
        return self.policy != "annotate"

    @property
    def fails_closed(self) -> bool:
        return self.blocks and not self.pass_unchecked
