"""`haludet index`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from haludet.progress import log


def index(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Markdown, text, HTML, PDF and DOCX files.")
    ],
    out: Annotated[Path, Option(metavar="INDEX", help="The file to write, or to update.")],
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, with every file that was not read.")
    ] = False,
) -> None:
    """Save an index of your documents for --documents, or bring one up to date."""
    from haludet.documents.indexing import describe_unreadable, save_index

    result = save_index(folder, out)
    if as_json:
        echo(json.dumps(asdict(result)))
        return
    echo(
        f"{out} holds {result.chunks:,} chunks. Files: {result.added:,} added, "
        f"{result.changed:,} changed, {result.removed:,} removed, {result.unchanged:,} unchanged."
    )
    for line in describe_unreadable(result.unreadable):
        log.warning(f"Not read: {line}")
