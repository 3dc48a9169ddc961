"""`haludet diff`."""


def diff() -> None:
    """Compare two runs."""
