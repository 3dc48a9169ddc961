"""Verdicts and tables on a terminal."""

import io
import re
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from haludet.records.highlight import pieces
from haludet.records.verdict import Claim, Verdict
from haludet.reports.tables import Table

_COLOURS = {"hallucinated": "red", "faithful": "green", "unsure": "yellow", "unchecked": "dim"}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _plain(text: str, style: str = "") -> Text:
    """Text with control codes replaced, so that an answer can't move the cursor or change colours."""
    return Text(_CONTROLS.sub("\ufffd", text.replace("\r\n", "\n")), style)


def _one_line(text: str) -> str:
    return " ".join(text.replace("**", "").split())


def _show_claim(console: Console, claim: Claim) -> None:
    colour = "yellow" if claim.verdict == "unsure" else "red"
    console.print(_plain(f"  {claim.verdict}: ", f"bold {colour}") + _plain(_one_line(claim.text)))
    for quote in claim.evidence[: 2 if claim.verdict == "unsure" else 1]:
        place = f"nearest, {quote.place}" if claim.verdict == "unsupported" else quote.place
        console.print(_plain(f"    {place}: ", "dim") + _plain(_one_line(quote.text)))


def show_verdict(console: Console, verdict: Verdict, question: str = "") -> None:
    colour = _COLOURS[verdict.verdict]
    chance = "" if verdict.probability is None else f" ({verdict.probability:.0%} risk of error)"
    about = f"  {verdict.id}  {' '.join(question.split())[:100]}"
    console.print(_plain(verdict.verdict + chance, f"bold {colour}") + _plain(about, "dim"))
    spans = [(span.start, span.end, span.probability) for span in verdict.spans]
    marked = (
        _plain(text, "" if p is None else f"reverse {colour}")
        for text, p in pieces(verdict.answer, spans)
    )
    console.print(Text.assemble(*marked))
    if verdict.reason:
        console.print(_plain(verdict.reason, "dim italic"))
    for claim in verdict.claims:
        if claim.verdict != "supported":
            _show_claim(console, claim)
    if supported := sum(claim.verdict == "supported" for claim in verdict.claims):
        console.print(_plain(f"  {supported} of {len(verdict.claims)} claims supported", "green"))
    console.print()


def verdict_text(verdict: Verdict) -> str:
    """What `show_verdict` prints, without colours or line breaks of its own."""
    text = io.StringIO()
    console = Console(file=text, color_system=None, soft_wrap=True, force_jupyter=False)
    show_verdict(console, verdict)
    return text.getvalue().rstrip()


def show_tables(tables: Iterable[Table], heading: str = "", stderr: bool = False) -> None:
    console = Console(stderr=stderr)
    if not console.is_terminal:
        console.width = 140
    if heading:
        console.print(_plain(f"{heading}\n", "bold"))
    for table in tables:
        shown = RichTable(
            *(Column(_plain(name)) for name in table.header),
            title=_plain(table.title, "bold"),
            title_justify="left",
            box=box.SIMPLE_HEAD,
        )
        for row in table.rows:
            shown.add_row(*map(_plain, row))
        console.print(shown)
