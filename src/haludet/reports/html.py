"""Self-contained HTML pages. The reports and the service's page share their styles and scripts."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from haludet.evaluation.diff import Diff
from haludet.formats.writers import json_line
from haludet.reports.shown import shown_row
from haludet.reports.summaries import TIER_NAMES, diff_sentences, shares_table
from haludet.reports.tables import NO_INTERVAL, Table

_PAGES = Path(__file__).with_name("pages")
_TEMPLATES = Environment(loader=FileSystemLoader(_PAGES), autoescape=True)
_REVIEW = ("dom", "text", "marks", "summary", "filters", "detail", "evidence", "review")


def _page(template: str, scripts: Sequence[str], **values: Any) -> str:
    script = "".join((_PAGES / f"{name}.js").read_text(encoding="utf-8") for name in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _TEMPLATES.get_template(template).render(
        script=Markup(script), script_digest=digest, tier_names=TIER_NAMES, **values
    )
    return page.encode(errors="replace").decode()  # A cell may hold half of a surrogate pair.


def verdict_report(
    rows: Iterable[dict[str, Any]],
    title: str = "Checked answers",
    tables: Sequence[Table] = (),
    sentences: Sequence[str] = (),
    by: Sequence[str] = (),
) -> str:
    """The review page for rows from `shown_row`, below any `tables` and `sentences`.

    The columns in `by` come first among its filters.
    """
    # Escape "<", so that no text in the data can close its script element.
    run = json_line({"name": title, "rows": list(rows), "by": by}).replace("<", "\\u003c")
    values = {"title": title, "tables": tables, "sentences": sentences, "run": Markup(run)}
    return _page("report.html", [*_REVIEW, "report"], **values)


def diff_report(diff: Diff, title: str) -> str:
    rows = [
        shown_row(pair.after.record, pair.after.verdict, pair.after.cells)
        | {"before": shown_row(pair.before.record, pair.before.verdict), "change": pair.direction}
        for pair in diff.pairs
    ]
    return verdict_report(rows, title, [shares_table(diff)], diff_sentences(diff))


def figures_report(title: str, tables: Sequence[Table], images: dict[str, str]) -> str:
    return _page("figures.html", [], title=title, tables=tables, images=images, note=NO_INTERVAL)


def service_page(needs_key: bool) -> str:
    scripts = [*_REVIEW, "client", "chooser", "runs", "service"]
    return _page("service.html", scripts, title="Check answers", needs_key=needs_key)
