from concurrent.futures import ThreadPoolExecutor

import pytest

from haludet.detectors.retrieval import retrieved
from haludet.documents.library import Library
from haludet.records.record import Record
from tests.documents.writing import write_docx, write_pdf

FILES = {
    "returns.md": "# Returns\n## Shoes\nUnworn shoes can be returned within 30 days.\n"
    "## Furniture\nSofas and tables are collected from your home for a fee of $40.",
    "garden.html": "<h1>Roses</h1><p>Water the flowers every morning in summer.</p>",
    "plans/falcon.txt": "It costs $20 a month, with five seats.",
    "plans/heron.txt": "It costs $35 a month, with nine seats.",
    "zh-library.txt": "市图书馆每周一闭馆，其余时间上午九点开门。",
    "zh-train.txt": "从北京到上海的高铁全程需要四个半小时。",
    "th-museum.txt": "พิพิธภัณฑ์ปิดทุกวันจันทร์และเปิดเวลาเก้าโมงเช้า",
    "th-rice.txt": "ข้าวหอมมะลิปลูกมากในภาคตะวันออกเฉียงเหนือ",
    "hi-bank.txt": "बैंक हर रविवार को बंद रहता है।",
    "ar-hotel.txt": "يقدم الفندق الإفطار مجانا للنزلاء.",
    "ko-parking.txt": "주차장은 지하에 있으며 요금은 무료입니다.",
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    root = tmp_path_factory.mktemp("documents")
    (root / "plans").mkdir()
    for name, text in (FILES | {"zz-copy.md": FILES["returns.md"]}).items():
        (root / name).write_text(text, "utf-8")
    write_pdf(root / "kettle.pdf", [["Thank you for buying it."], ["Descale the kettle monthly."]])
    write_docx(root / "staff.docx", [("Holidays", ["Employees get 28 days of paid leave a year."])])
    return Library.open(root)


def sources(library, answer, question=""):
    return [each.source for each in retrieved(Record(answer=answer, question=question), library)]


def test_each_sentence_gets_its_evidence_with_the_file_and_place(library):
    answer = (
        "Descale your kettle weekly. Staff have 25 days of leave. Shoes go back within 45 days."
    )
    assert {*sources(library, answer)} == {
        "kettle.pdf, page 2",
        "staff.docx, Holidays",
        "returns.md, Returns > Shoes",
    }


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ("图书馆周二不开门。", "zh-library.txt"),
        ("พิพิธภัณฑ์ปิดวันอังคาร", "th-museum.txt"),
        ("बैंक शनिवार को बंद है।", "hi-bank.txt"),
        ("لا يوجد إفطار في فندق.", "ar-hotel.txt"),
        ("주차장이 유료예요.", "ko-parking.txt"),
        ("Gießen Sie die Blumen jeden Abend.", "garden.html, Roses"),
        ("Цветы нужно поливать утром.", "garden.html, Roses"),
        ("The library is closed on Tuesdays.", "zh-library.txt"),
    ],
)
def test_evidence_is_found_in_any_script_and_across_languages(library, answer, source):
    assert source in sources(library, answer)[:1]


@pytest.mark.parametrize("plan", ["Falcon", "Heron"])
def test_the_question_and_the_files_name_tell_look_alikes_apart(library, plan):
    found = sources(library, "It costs $50 a month.", f"How much is {plan}?")
    assert found[0] == f"plans/{plan.lower()}.txt"


@pytest.mark.parametrize("answer", ["Quarks bind via gluons.", "🙂", ""])
def test_nothing_is_retrieved_when_nothing_matches(library, answer):
    assert sources(library, answer) == []


def test_no_sentence_of_a_long_answer_goes_without_evidence(folder):
    names = range(1000, 1060)
    many = Library.open(folder({f"{n}.md": f"Depot {n} opens at nine." for n in names}))
    answer = " ".join(f"Depot {n} opens at ten." for n in names[:50])
    assert {*sources(many, answer)} == {f"{n}.md" for n in names[:50]}


def test_threads_get_what_one_thread_gets(library):
    answers = [text[-40:] for text in FILES.values()] * 4
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda answer: sources(library, answer), answers))
    assert together == [sources(library, answer) for answer in answers]
