"""The report and the service's page, in a real browser."""

import json

from playwright.sync_api import expect

from haludet.records.record import Record
from haludet.records.verdict import Claim, Quote, Span, Verdict
from haludet.reports.html import shown_row, verdict_report
from haludet.serving.app import create_app
from tests import tiny

TRICKY = " 👩‍👩‍👧 e\u0301\r\n</script><script>window.broken=1</script> مرحبا 4821"


def test_a_report_of_ten_thousand_rows(browser, tmp_path):
    def row(number, answer, kind, probability, *texts):
        spans = [
            Span(start=answer.index(t), end=answer.index(t) + len(t), text=t, probability=0.8)
            for t in texts
        ]
        return shown_row(
            Record(answer=answer),
            Verdict(
                id=str(number), verdict=kind, probability=probability, answer=answer, spans=spans
            ),
        )

    rows = [row(n, f"fine {n}", "faithful", 0.1) for n in range(9_998)]
    rows += [
        row(-1, TRICKY, "hallucinated", 0.9, "e\u0301", "مرحبا"),
        row(-2, "مرحبا بكم", "unsure", 0.5),
    ]
    (tmp_path / "r.html").write_text(verdict_report(rows), encoding="utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "r.html").as_uri())
    assert (
        page.locator("mark").all_text_contents() == ["e\u0301", "مرحبا"]
        and page.evaluate("window.broken") is None
    )
    assert page.locator(".answer").first.text_content() == TRICKY
    assert (
        page.locator(".answer").nth(1).evaluate("node => getComputedStyle(node).direction") == "rtl"
    )
    page.get_by_label("Search").fill("fine 9997")
    expect(page.locator("article")).to_have_count(1)


def test_a_report_shows_each_claims_evidence_as_text(browser, tmp_path):
    quote = Quote(passage=1, source="<i>a.md</i>", start=0, end=len(TRICKY), text=TRICKY)
    claims = [
        Claim(
            start=0, end=3, text="Bad", verdict="contradicted", probability=0.9, evidence=[quote]
        ),
        Claim(start=5, end=9, text="Good", verdict="supported", probability=0.1),
    ]
    verdict = Verdict(
        id="1", verdict="hallucinated", probability=0.9, answer="Bad. Good.", claims=claims
    )
    (tmp_path / "r.html").write_text(verdict_report([shown_row(None, verdict)]), encoding="utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("li.contradicted blockquote p").text_content() == TRICKY
    expect(page.get_by_text("passage 2, <i>a.md</i>")).to_be_visible()
    expect(page.locator("li.supported")).to_be_hidden()
    page.get_by_text("Supported claims (1)").click()
    expect(page.locator("li.supported")).to_be_visible()


def test_an_evaluation_report_shows_its_plots(browser, command, jsonl, detector_folder, tmp_path):
    command(
        "evaluate",
        jsonl(tiny.toy_rows(60, 1)),
        "--detector",
        detector_folder,
        "--report",
        tmp_path / "e.html",
    )
    page = browser.new_page()
    page.goto((tmp_path / "e.html").as_uri())
    assert (
        page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)")
        == [True] * 6
    )


def test_the_page_by_keyboard_on_a_phone(browser, serving, detector, tmp_path):
    with serving(create_app(detector)) as (url, _):
        page, requested = browser.new_page(viewport={"width": 360, "height": 640}), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(url)
        text = TRICKY.replace("\r", "")
        page.locator("#question").focus()
        page.keyboard.press("Tab")
        page.keyboard.insert_text(text)
        page.keyboard.press("Control+Enter")
        expect(page.locator("article")).to_have_count(1)
        assert page.locator("mark").all_text_contents() == [
            span.text for span in detector.check(answer=text).spans
        ]
        assert page.evaluate("[window.broken, document.documentElement.scrollWidth]") == [None, 360]

        (tmp_path / "rows.csv").write_text(
            "Response;ID\nIt is 12;a\nIt is b;b\n", encoding="utf-16"
        )
        page.locator("#file").set_input_files(tmp_path / "rows.csv")
        expect(page.locator("article")).to_have_count(2)
        with page.expect_download() as download:
            page.get_by_text("Download").click()
        assert [
            json.loads(line)["id"] for line in download.value.path().read_text().splitlines()
        ] == ["a", "b"]
        assert all(address.startswith((url, "blob:", "data:")) for address in requested)
        page.close()
