"""The files of a folder of documents. Nothing outside the folder is ever read."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from haludet.documents.conversion import CONVERTERS
from haludet.errors import HaludetError

MAX_FILES = 200_000
MAX_FILE_BYTES = 200_000_000
MAX_FOLDER_BYTES = 20_000_000_000
OTHER_KIND = "it is not Markdown, text, HTML, PDF or DOCX"


def cause_of(error: OSError) -> str:
    return f"it can't be opened ({(error.strerror or 'no cause given').lower()})"


@dataclass
class Listing:
    """Names are relative to the folder, with forward slashes."""

    paths: dict[str, Path] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    """The cause, by name."""


def _fault(path: Path, root: Path) -> str | None:
    if path.is_symlink():
        if not Path(os.path.realpath(path)).is_relative_to(root):
            return "it links to something outside the folder"
        if not path.is_file():
            return "it is a link, and not to a file"
    if path.suffix.lower() not in CONVERTERS:
        return OTHER_KIND
    if not path.is_file():  # Reading a pipe would never end.
        return "it is not an ordinary file"
    if path.stat().st_size > MAX_FILE_BYTES:
        return f"it is over {MAX_FILE_BYTES // 10**6} MB: split it"
    return None


def list_documents(folder: Path, leave_out: Path | None = None) -> Listing:
    """List the folder's files, skipping hidden ones and Word's lock files without a warning."""
    root, listing, total_bytes = folder.resolve(), Listing(), 0
    waiting = sorted(root.iterdir(), reverse=True)
    while waiting:
        path = waiting.pop()
        if path.name.startswith((".", "~$")) or path == leave_out:
            continue
        name = os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace")
        try:
            if path.is_dir() and not path.is_symlink():
                waiting += sorted(path.iterdir(), reverse=True)
            elif fault := _fault(path, root):
                listing.unreadable[name] = fault
            else:
                total_bytes += path.stat().st_size
                listing.paths[name] = path
        except OSError as error:
            listing.unreadable[name] = cause_of(error)
        if len(listing.paths) + len(listing.unreadable) > MAX_FILES:
            raise HaludetError(f"{folder} has over {MAX_FILES:,} files: name a smaller folder.")
        if total_bytes > MAX_FOLDER_BYTES:
            raise HaludetError(
                f"{folder} has over {MAX_FOLDER_BYTES // 10**9} GB of documents: name a smaller folder."
            )
    return listing
