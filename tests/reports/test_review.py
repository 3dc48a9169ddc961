"""The reports, in a real browser."""

import pytest
from playwright.sync_api import expect

from haludet.cli import checking
from haludet.formats.rows import to_records
from haludet.formats.sources import read_records, read_rows
from haludet.records.record import Record
from haludet.records.verdict import Claim, Quote, Span, Verdict
from haludet.reports.html import verdict_report
from haludet.reports.shown import shown_row
from haludet.training.labels import labelled_records
from tests import tiny
from tests.by_rule import DOUBTFUL, POOL, RIGHT, WRONG, ByRule, verdict_on

TRICKY = " 👩‍👩‍👧 e\u0301 </script><script>window.broken=1</script><!-- مرحبا 4821"
PHONE = {"width": 360, "height": 640}


def checked(*rows):
    records = to_records([{"context": POOL} | row for row in rows], labelled=False)
    return [shown_row(record, verdict_on(record)) for record in records]


@pytest.fixture
def show(page, tmp_path):
    def open_report(rows):
        (tmp_path / "r.html").write_text(verdict_report(rows, "run.csv"), encoding="utf-8")
        page.goto((tmp_path / "r.html").as_uri())

    return open_report


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def chosen_claim(page):
    return page.locator("#claims [aria-current=true] .claim-text")


def test_text_stays_text_and_offsets_count_code_points(page, show):
    def place(text):
        return {"start": TRICKY.index(text), "end": TRICKY.index(text) + len(text), "text": text}

    quote = Quote(passage=0, source="<i>a.md</i>", **place("4821"))
    claim = Claim(**place("مرحبا 4821"), verdict="contradicted", probability=0.9, evidence=[quote])
    spans = [Span(**place(text), probability=0.8) for text in ("e\u0301", "مرحبا")]
    verdict = Verdict(
        id=TRICKY, verdict="hallucinated", probability=0.9, spans=spans, claims=[claim]
    )
    context = [{"text": TRICKY, "source": "<i>a.md</i>"}]
    extra = {TRICKY: TRICKY, "__proto__": "x", "torn": "\ud800"}
    show([shown_row(Record(answer=TRICKY, context=context, extra=extra), verdict)])
    assert page.locator(".answer").text_content() == TRICKY
    assert page.locator(".answer mark").all_text_contents() == ["e\u0301", "مرحبا"]
    assert page.locator("#evidence mark").all_text_contents() == ["4821"]
    expect(page.locator("#evidence h4")).to_have_text("Passage 1 · <i>a.md</i>")
    assert page.evaluate("window.broken") is None


def test_choosing_a_claim_marks_its_evidence_however_far_down(page, show):
    context = "Mind the wet floor.\n" * 400 + POOL
    show(checked({"answer": f"The **sauna** closes on Mondays. {WRONG}", "context": context}))
    deciding = page.locator("#evidence mark.deciding")
    expect(deciding).to_have_text("An adult ticket costs 7 euros.")
    expect(deciding).to_be_in_viewport()
    page.locator(".answer .bold").click()
    expect(deciding).to_have_text("The sauna closes on Mondays.")
    expect(page.locator("#hint")).to_contain_text("supports")


def test_retrieved_text_and_a_higher_tier_are_shown(page, show):
    quote = Quote(passage=None, source="prices.pdf, page 3", start=900, end=912, text="😀 It is 7.")
    claim = Claim(
        start=0, end=3, text="Ten", verdict="contradicted", probability=0.9, evidence=[quote]
    )
    claims = [claim.model_copy(update={"tier": "careful"}), claim, claim, claim]
    verdict = Verdict(id="1", verdict="hallucinated", probability=0.9, claims=claims)
    show([shown_row(Record(answer="Ten."), verdict), *checked({"answer": "Which pool?"})])
    expect(page.locator("#evidence h4")).to_have_text("prices.pdf, page 3")
    expect(page.locator("#evidence mark")).to_have_text("😀 It is 7.")
    expect(page.locator("#facts")).to_have_text(
        "4 claims, 4 doubtful · the careful reader decided 25%"
    )
    expect(page.locator("#claims li").first).to_contain_text("decided by the careful reader")


def test_a_right_answers_number_says_what_it_is(page, show):
    show(checked({"answer": RIGHT}))
    expect(page.locator("#detail header")).to_have_text(
        "faithful2% chance that the answer is wrong"
    )


def test_five_thousand_rows_are_filtered_and_few_are_drawn(page, show):
    rows = checked(*({"answer": WRONG if n % 10 else RIGHT} for n in range(10)))
    columns = [{"team": ["AB"[n < 1_000]], "ticket": [f"Café-{n}!"]} for n in range(5_000)]
    show([rows[n % 10] | {"columns": own} for n, own in enumerate(columns)])
    headline = page.locator("#headline")
    expect(headline).to_have_text("4,500 of 5,000 answers are hallucinated (90%)")
    assert page.locator("*").count() < 1_000
    page.get_by_label("Later answers").click()
    expect(page.locator("#count")).to_contain_text("51–100 of 5,000")
    page.get_by_label("team").select_option("B")
    expect(headline).to_contain_text("900 of 1,000 matching")
    page.get_by_role("button", name="100 faithful").click()
    expect(page.locator("#count")).to_contain_text("of 100,")
    page.get_by_label("Search").fill("cafe-990!")
    expect(page.locator("#list li")).to_have_count(1)
    page.get_by_label("Search").fill("cafe-4990!")
    expect(page.get_by_text("No answer matches")).to_be_visible()
    page.get_by_text("Clear filters").click()
    expect(page.locator("#count")).to_contain_text("of 5,000")


def test_marks_survive_a_reload_and_export_as_labels(page, show, download):
    mixed = f"😀 {RIGHT} {WRONG} {DOUBTFUL}"
    old_labels = {"label": "yes", "hard_labels": [[0, 1]], "team": "A"}
    show(
        checked(
            {"id": "mixed", "answer": mixed, "question": "How much?"},
            {"id": "alarm", "answer": "It opens at 06.", **old_labels},
            {"id": "half", "answer": f"It costs 13. {DOUBTFUL}"},
            {"id": "open", "answer": f"It costs 14. {DOUBTFUL}"},
            {"id": "bare", "answer": "It costs 15.", "context": None},
            {"id": "fine", "answer": RIGHT},
            {"id": "unseen", "answer": "The pool opens at 6."},
        )
    )
    press(page, "ru")  # A slip, undone.
    expect(chosen_claim(page)).to_have_text(WRONG)
    press(page, "wr" + "r" + "wj" + "rj" + "w" + "na")
    page.reload()
    expect(page.locator("#marked")).to_contain_text("6 of 8")
    assert "ticket" not in page.evaluate("JSON.stringify(localStorage)")

    records = labelled_records(read_records([download("Export labels (5)")]))
    assert {
        r.id: (r.label, r.spans and [r.answer[a:b] for a, b, _ in r.spans]) for r in records
    } == {
        "mixed": (1, [WRONG]),
        "alarm": (0, ()),
        "half": (1, None),
        "bare": (1, None),
        "fine": (0, ()),
    }
    assert (records[0].question, records[0].evidence) == ("How much?", POOL)
    assert records[1].hard_spans is None and records[1].extra == {
        "columns": {"label": "yes", "hard_labels": "[0, 1]", "team": "A"}
    }
    expect(page.get_by_role("status")).to_contain_text("review the other 2 too")

    saved = list(read_rows(download("Download verdicts")))
    assert [row.get("review") for row in saved[:4]] == ["wrong", "right", "wrong", None]
    assert (saved[1]["team"], saved[1]["verdict"]) == ("A", "hallucinated")


def test_calibrate_takes_the_exported_file(
    page, show, download, command, detector_folder, tmp_path
):
    rows = tiny.toy_rows(40, seed=3)
    show(checked(*(row | {"context": None, "label": None} for row in rows)))
    press(page, "w" * 20 + "n" + "a" * 20)
    labelled = download("Export labels (40)")
    assert {r.id: r.label for r in read_records([labelled])} == {r["id"]: r["label"] for r in rows}
    arguments = "--detector", detector_folder, "--out", tmp_path / "mine"
    assert command("calibrate", labelled, *arguments)[0] == 0


def test_keys_step_through_doubtful_claims_but_not_while_typing(page, show):
    show(checked({"answer": RIGHT}, {"answer": DOUBTFUL}, {"answer": f"{WRONG} {RIGHT} It is 9."}))
    for key, text in zip("jjjk", ["It is 9.", DOUBTFUL, DOUBTFUL, "It is 9."], strict=True):
        press(page, key)
        expect(chosen_claim(page)).to_have_text(text)
    press(page, "/war")
    expect(chosen_claim(page)).to_have_text(DOUBTFUL)
    expect(page.get_by_role("button", name="Export labels (0)")).to_be_disabled()


def test_a_phone_shows_everything_and_arabic_runs_right_to_left(page, show):
    page.set_viewport_size(PHONE)
    arabic = "iPhone سعره 12 يورو في المتجر."
    table = "\n".join(["| a" + " | wide" * 20 + " |"] * 3)
    english = "مرحبا is maybe how the staff say hello."
    show(
        checked({"answer": f"{arabic}\n{'x' * 200}", "context": [POOL, table]}, {"answer": english})
    )
    expect(page.locator(".answer")).to_have_css("direction", "rtl")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.get_by_role("button", name="Claim is wrong").click()
    expect(page.locator(".answer")).to_have_css("direction", "ltr")
    expect(page.locator("#claims blockquote")).to_be_in_viewport()


def test_a_diff_report_leads_with_what_got_worse(page, command, jsonl, tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "Detector", ByRule)
    files = [
        jsonl([{"question": q, "answer": a, "context": POOL} for q, a in zip("xyz", own)], name)  # noqa: B905
        for name, own in (("a.jsonl", [WRONG, WRONG, RIGHT]), ("b.jsonl", [WRONG, RIGHT, WRONG]))
    ]
    assert command("diff", *files, "--report", tmp_path / "d.html")[0] == 0
    page.goto((tmp_path / "d.html").as_uri())
    expect(page.get_by_text("1 got worse and 1 got better")).to_be_visible()
    expect(page.locator(".question")).to_have_text("z")
    expect(page.locator(".answer")).to_have_text([RIGHT, WRONG])
    page.get_by_label("Change").select_option("better")
    expect(page.locator(".answer")).to_have_text([WRONG, RIGHT])


def test_an_evaluation_is_named_honest_and_fits_a_phone(
    page, command, jsonl, detector_folder, tmp_path
):
    rows = tiny.toy_rows(57, 1)
    rows[-1]["lang"] = "fr"
    arguments = "--detector", detector_folder, "--report", tmp_path / "e.html"
    assert (
        "Evaluation of toy on held.jsonl"
        in command("evaluate", jsonl(rows, "held.jsonl"), *arguments)[1]
    )
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "e.html").as_uri())
    expect(page.locator("h1")).to_contain_text("Evaluation of toy on held.jsonl")
    loaded = "images => images.map(image => image.naturalWidth > 0)"
    assert page.locator("img").evaluate_all(loaded) == [True] * 6
    french = page.get_by_role("table", name="Answers by language").locator("tr", has_text="fr")
    expect(french.locator("[data-name='False alarms']")).to_have_text("0.0% (0.0–79.3)")
    assert "(0.0–0.0)" not in page.content() and "(100.0–100.0)" not in page.content()
    fits = "tables => tables.every(table => table.scrollWidth <= table.clientWidth)"
    assert page.locator(".figures").evaluate_all(fits)
