"""Progress bars and messages, on standard error."""

import logging
import time
from collections.abc import Iterable, Iterator

from tqdm.auto import tqdm

log = logging.getLogger("haludet")
_SECONDS_BETWEEN_LINES = 30


def track[Item](
    items: Iterable[Item], description: str, total: int | None = None
) -> Iterator[Item]:
    """Yield `items`. Slow work shows a bar on a terminal, and otherwise logs a line now and then."""
    # With miniters, the bar keeps moving when slow items follow quick ones, as after a resume.
    bar = tqdm(items, description, total, disable=None, delay=2, leave=False, miniters=1)
    said = time.monotonic()
    for done, item in enumerate(bar, start=1):
        yield item
        if bar.disable and time.monotonic() - said > _SECONDS_BETWEEN_LINES:
            log.info(f"{description}: {done:,}{f' of {total:,}' if total else ''} done.")
            said = time.monotonic()
