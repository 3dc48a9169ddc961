import textwrap
import zipfile

import pytest

from haludet.claims.statements import statements
from haludet.documents import conversion, pdf
from haludet.documents.chunking import CHUNK_BYTES
from haludet.documents.conversion import read_document
from tests.documents.writing import SCAN, pdf_with_bookmarks, write_docx, write_pdf

WRAPPED = [
    "Customers who bought an item in one of our shops may bring it back within",
    "30 days of the purchase, provided that it has not been worn and that they",
    "still have the receipt.",
]


def chunks_of(content, suffix=".md"):
    found, fault = read_document(content.encode() if isinstance(content, str) else content, suffix)
    assert fault is None
    return found


def said(chunks):
    """What the verifier will see: each statement with its headings."""
    return {(s.headings, s.text) for chunk in chunks for s in statements(chunk.text, 0, "en")}


def test_each_chunk_has_the_headings_above_it_and_no_others():
    found = chunks_of(
        "# Plans\n## Basic\nIt costs $5.\n\n## **Pro**\nIt costs $9.\n# Help\nCall us."
    )
    assert [chunk.place for chunk in found] == ["Plans > Basic", "Plans > Pro", "Help"]
    assert {(("Plans", "Pro"), "It costs $9."), (("Help",), "Call us.")} <= said(found)


def test_a_heading_with_nothing_under_it_is_kept():
    found = chunks_of("# Shop\n## Open until 6 pm\n## Closed on Sundays")
    assert [chunk.place for chunk in found] == [
        "Shop > Open until 6 pm",
        "Shop > Closed on Sundays",
    ]


def test_every_part_of_a_long_table_has_its_header():
    rows = "".join(f"| Model {n} | {n + 100} kg |\n" for n in range(300))
    found = chunks_of(f"# Cranes\n\n| Name | Weight |\n|---|---|\n{rows}")
    assert len(found) > 3
    assert {(("Cranes",), f"Name: Model {n}, Weight: {n + 100} kg") for n in range(300)} <= said(
        found
    )


def test_every_part_of_long_code_is_fenced():
    found = chunks_of("```\n\n" + "# retries = 3\n" * 300 + "```")
    assert len(found) > 2 and all(chunk.text.count("```") == 2 for chunk in found)
    assert sum(chunk.text.count("retries") for chunk in found) == 300


def test_every_part_of_a_long_list_has_the_line_that_leads_into_it():
    found = chunks_of(
        "We do not cover:\n\n" + "".join(f"- damage of kind {n}\n" for n in range(200))
    )
    assert len(found) > 2 and all(chunk.text.startswith("We do not cover:") for chunk in found)


@pytest.mark.parametrize(
    "sentence", ["Depot {} opens at nine and closes at five. ", "第{}号倉庫は九時に開きます。"]
)
def test_long_prose_is_cut_between_sentences_and_none_is_lost(sentence):
    sentences = [sentence.format(n) for n in range(200)]
    found = chunks_of("".join(sentences), ".txt")
    assert max(len(chunk.text.encode()) for chunk in found) <= 1.25 * CHUNK_BYTES
    assert all(sum(each.strip() in chunk.text for chunk in found) == 1 for each in sentences)


def test_text_without_any_break_is_cut_too():
    found = chunks_of("x" * 50_000 + "." * 300_000 + "y", ".txt")
    assert sum(chunk.text.count("x") for chunk in found) == 50_000
    assert max(len(chunk.text) for chunk in found) <= 1.25 * CHUNK_BYTES


def test_wrapped_lines_are_joined():
    assert chunks_of("\r\n".join(WRAPPED), ".txt")[0].text == " ".join(WRAPPED)


@pytest.mark.parametrize(
    "text",
    [
        "name,city,opening hours,telephone,owner\n"
        + "north shop,Leeds,nine to five,0113 496 0000,ann\n" * 3,
        "Delivery to every address on the mainland is free\nReturns are collected from your door each day\n"
        "Gift wrap",
    ],
)
def test_lines_that_stand_alone_are_not_joined(text):
    assert chunks_of(text, ".txt")[0].text == text.strip()


def test_front_matter_gives_the_title_and_addresses_are_dropped():
    text = (
        '---\ntitle: "Returns"\ntags:\n  - shop\n---\nSee [the form](/a_(b).html). ![logo](x.png)'
    )
    assert chunks_of(text)[0].text == "# Returns\n\nSee the form."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251"])
def test_encodings_are_detected(encoding):
    text = "Неношеные вещи можно вернуть в любой магазин в течение тридцати дней."
    assert chunks_of(text.encode(encoding), ".txt")[0].text == text


def test_html_keeps_what_a_visitor_reads():
    page = """<title>Shop</title><script>var old = 45</script><nav>Home</nav><form><h2>Prices</h2>
        <p hidden>It was $3.</p><p>Return it within
        30<sup>1</sup> <a href="/terms">days</a>.</p>
        <table><tr><th>Plan<th>Price<tr><td>Pro<td>&euro;9</table></form>"""
    assert {text for headings, text in said(chunks_of(page, ".html")) if "Prices" in headings} == {
        "Return it within 30^1^ days.",
        "Plan: Pro, Price: €9",
    }
    assert [chunk.place for chunk in chunks_of(page, ".html")] == ["Shop > Prices"]


def test_docx_keeps_headings_and_tables(tmp_path):
    table = [["Plan", "Price"], ["Pro", "$9"]]
    write_docx(tmp_path / "a.docx", [("Returns", ["You have 30 days."]), ("Prices", [table])])
    found = chunks_of((tmp_path / "a.docx").read_bytes(), ".DOCX")
    assert [chunk.place for chunk in found] == ["Returns", "Prices"]
    assert {(("Returns",), "You have 30 days."), (("Prices",), "Plan: Pro, Price: $9")} <= said(
        found
    )


def test_pdf_gives_pages_and_whole_sentences(tmp_path):
    write_pdf(tmp_path / "a.pdf", [["Welcome to our shop."], [], [*WRAPPED, "3"]])
    found = chunks_of((tmp_path / "a.pdf").read_bytes(), ".pdf")
    assert [(chunk.place, chunk.text) for chunk in found] == [
        ("page 1", "Welcome to our shop."),
        ("page 3", " ".join(WRAPPED)),
    ]


def test_pdf_bookmarks_become_headings():
    title = "Terms for customers who live outside of the country"
    lines = ["1 Basic", "It costs $5.", *textwrap.wrap(f"2 {title}", 30), "It costs $9."]
    found = said(chunks_of(pdf_with_bookmarks(lines, ["Basic", title]), ".pdf"))
    assert {(("1 Basic",), "It costs $5."), ((f"2 {title}",), "It costs $9.")} <= found


def test_scanned_pages_are_named(tmp_path):
    write_pdf(tmp_path / "scan.pdf", [SCAN, SCAN])
    write_pdf(tmp_path / "part.pdf", [["You have 30 days."], SCAN])
    found, fault = read_document((tmp_path / "scan.pdf").read_bytes(), ".pdf")
    assert not found and "OCR" in fault
    found, fault = read_document((tmp_path / "part.pdf").read_bytes(), ".pdf")
    assert [chunk.place for chunk in found] == ["page 1"] and "no text (2)" in fault


@pytest.mark.parametrize(
    ("content", "suffix", "cause"),
    [
        (b"%PDF-1.7 torn", ".pdf", "damaged"),
        (b"PK torn", ".docx", "damaged"),
        (bytes(range(256)) * 20, ".txt", "not text"),
        (b"", ".md", "no text"),
        (b"<script>draw()</script>", ".html", "no text"),
    ],
)
def test_a_bad_file_gives_its_cause(content, suffix, cause):
    found, fault = read_document(content, suffix)
    assert not found and cause in fault


def test_files_past_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "MAX_MARKUP_BYTES", 10**6)
    monkeypatch.setattr(pdf, "MAX_PAGES", 1)
    write_pdf(tmp_path / "a.pdf", [["One."], ["Two."]])
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 2 * 10**6)
    (tmp_path / "a.txt").write_text("word " * 10**6)
    for path in tmp_path.iterdir():
        assert read_document(path.read_bytes(), path.suffix)[1].endswith("split it")
