"""Progress bars and messages, on standard error."""

import logging
from collections.abc import Iterable
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")

log = logging.getLogger("haludet")


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """`items`, with a bar that shows only on a terminal and only once the work proves long."""
    bar: Iterable[Item] = tqdm(items, description, total, disable=None, delay=2, leave=False)
    return bar
