"""What converting a file gives."""

from typing import NamedTuple


class Page(NamedTuple):
    markdown: str
    number: int | None = None
    """From 1. None in a format that has no pages."""


class Converted(NamedTuple):
    pages: list[Page]
    fault: str | None = None
    """Why part of the file is missing from `pages`, if any is."""


class Unreadable(Exception):
    """Nothing of the file can be read. The message is the cause, as in "it needs a password"."""
