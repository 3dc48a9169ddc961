"""Self-contained HTML pages. The report and the service's page share their styles and rendering."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.reports.tables import Table

_PAGES = Path(__file__).with_name("pages")
_TEMPLATES = Environment(loader=FileSystemLoader(_PAGES), autoescape=True)
_SHOWN_CONTEXT = 2_000


def _page(template: str, scripts: Sequence[str], **values: Any) -> str:
    script = "".join((_PAGES / name).read_text(encoding="utf-8") for name in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _TEMPLATES.get_template(template).render(
        script=Markup(script), script_digest=digest, **values
    )


def shown_row(record: Record | None, verdict: Verdict) -> dict[str, Any]:
    """A verdict with the text that a page shows beside it."""
    question, context = (record.question, record.evidence) if record else ("", "")
    if len(context) > _SHOWN_CONTEXT:
        context = context[:_SHOWN_CONTEXT] + " …"
    return verdict.model_dump() | {
        "answer": verdict.answer,
        "question": question,
        "context": context,
    }


def verdict_report(rows: Iterable[dict[str, Any]]) -> str:
    return _page(
        "verdicts.html", ["verdicts.js", "report.js"], title="haludet report", rows=list(rows)
    )


def figures_report(title: str, tables: Sequence[Table], images: dict[str, str]) -> str:
    return _page("figures.html", [], title=title, tables=tables, images=images)


def service_page(needs_key: bool) -> str:
    return _page(
        "service.html", ["verdicts.js", "service.js"], title="haludet", needs_key=needs_key
    )
