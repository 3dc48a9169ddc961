"""Downloads a file once."""

from http.client import HTTPException
from urllib.parse import urlsplit
from urllib.request import urlopen

from haludet.files import OUTPUT_MODE, atomic_file


def place(url, folder):
    parts = urlsplit(url)
    return folder / parts.hostname / parts.path.lstrip("/")


def fetch(url, folder):
    path = place(url, folder)
    if not path.exists():
        try:
            with urlopen(url, timeout=60) as response:
                # Only a whole read notices that the connection ended early.
                content = response.read()
        except (OSError, HTTPException) as error:
            raise OSError(f"{url} failed ({error}). Try again, or save it as {path}") from error
        with atomic_file(path, OUTPUT_MODE) as scratch:
            scratch.write_bytes(content)
    return path
