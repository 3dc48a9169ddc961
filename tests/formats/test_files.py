import datetime
import gzip
import json
import tracemalloc
from contextlib import nullcontext
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haludet.errors import HaludetError
from haludet.formats import writers
from haludet.formats.rows import BadRow, to_records
from haludet.formats.sources import read_records, read_rows, read_table
from haludet.formats.uploads import uploaded_rows
from haludet.formats.writers import write_rows

CLEAN = (
    'question,answer,label\nOù est le café ?,"Près de l’été, à 5 '
    '€",1\nCode?,007,0\nNone,NA,1\nSize?,1e5,0\n'
)
EXPECTED = [
    ("Où est le café ?", "Près de l’été, à 5 €", 1),
    ("Code?", "007", 0),
    ("None", "NA", 1),
    ("Size?", "1e5", 0),
]
SEMICOLONS = CLEAN.replace(",", ";").replace("; à", ", à")
AS_JSON = [dict(zip(("question", "answer", "label"), row, strict=True)) for row in EXPECTED]
LINES = "\n\n".join(json.dumps(row, ensure_ascii=False) for row in AS_JSON)
VARIANTS = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "windows.csv": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "title.csv": ("Export, March\n\n" + CLEAN.replace("\nCode", "\n,,\nCode")).encode(),
    "hint.csv": ("sep=;\n" + SEMICOLONS).encode(),
    "names.tsv": SEMICOLONS.replace(";", "\t")
    .replace("question\tanswer\tlabel", " Prompt\tRESPONSE \tIs Hallucinated")
    .replace("\t1\n", "\tYes\n")
    .replace("\t0\n", "\tFALSE\n")
    .encode(),
    "spaced.csv": SEMICOLONS.replace(";", "; ").replace(" 1\n", " 1E+00\n").encode(),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": LINES.encode("utf-16"),
    "lines.json": LINES.encode("utf-8-sig"),
    "array.json": json.dumps(AS_JSON, indent=2).encode(),
    "wrapped.json": json.dumps({"data": AS_JSON}).encode(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name):
    (tmp_path / name).write_bytes(VARIANTS[name])
    assert [(r.question, r.answer, r.label) for r in read_records([tmp_path / name])] == EXPECTED


def test_an_excel_sheet_with_a_title(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Results"], [], ["Question", "Answer", "Label"], *EXPECTED, ["Year?", 1912, True]):
        book.active.append(list(row))
    book.save(tmp_path / "rows.xlsx")
    assert [(r.question, r.answer, r.label) for r in read_records([tmp_path / "rows.xlsx"])] == [
        *EXPECTED,
        ("Year?", "1912", 1),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,answer\nWho?,Ann, I think\n", r"Row 1 of .*rows.csv has 3 cells"),
        ('question,answer\nWho?,"Ann\nWhy?,No\n', r"rows.csv, line 3"),
        ("response,output\na,b\n", r"rows.csv: Both 'response' and 'output'"),
        ("text,note\na,b\n", r"rows.csv has no answer column"),
        (
            "Task,Bot answer\nQA,a\nSummary,b\nQA,c\n",
            r"no answer column among 'Task', 'Bot answer'",
        ),
        ("Task;Bot answer\nQA;a\nSummary;b, c\nQuestion;Answer\n", r"among 'Task', 'Bot answer'"),
        ("Bot answer\na\nSummary\nb\n", r"no answer column among 'Bot answer'"),
        ("", "no rows in"),
        ("question,answer\n", "only a header"),
        ("answer,label\na,1\nb,0.7\n", r"rows.csv, row 2: .*unclear"),
    ],
)
def test_what_is_ambiguous_names_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "rows.csv").write_text(content)
    with pytest.raises(HaludetError, match=message):
        read_records([tmp_path / "rows.csv"])


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.gz", "json", "csv", "tsv", "parquet", "xlsx"])
@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    st.lists(
        st.text(st.sampled_from("ab ,;\"'=+-@\n中👩\u2028"), max_size=8).map(
            lambda text: text + "x"
        ),
        min_size=1,
        max_size=4,
    )
)
def test_text_survives_a_round_trip(tmp_path_factory, suffix, answers):
    path = tmp_path_factory.mktemp("trip") / f"rows.{suffix}"
    write_rows(
        path,
        [{"answer": answer, "context": ["one", "two"], "spans": [[0, 1]]} for answer in answers],
    )
    assert [(r.answer, r.passages, r.spans) for r in read_records([path])] == [
        (a, ["one", "two"], ((0, 1, 1.0),)) for a in answers
    ]


def answers(path, **options):
    notes = []
    rows = to_records(read_table(path, note=notes.append, **options), options.get("columns"))
    return [row if isinstance(row, BadRow) else row.answer for row in rows], " ".join(notes)


def test_a_word_in_a_later_row_is_no_header(tmp_path):
    (tmp_path / "a.csv").write_text("Task,Bot answer\nQA,a\nSummary,b\nQuestion,Bot answer\n")
    found, _ = answers(tmp_path / "a.csv", columns={"answer": "bot answer"})
    assert found == ["a", "b", "Bot answer"]


def test_a_stray_comma_spoils_one_row_which_keeps_its_cells(tmp_path):
    (tmp_path / "a.csv").write_text("question,answer\nWho?,Ann, I think\nWhy?,No\n")
    (bad, good), _ = answers(tmp_path / "a.csv")
    assert (bad.extra, good) == (
        {"question": "Who?", "answer": "Ann", "column_3": " I think"},
        "No",
    )


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy v řece u města"),
        ("cp1254", "Havuz hafta içi sabah altıda açılır ve akşam dokuzda kapanır değil mi"),
        ("mac-roman", "La piscine ouvre à six heures et le sauna est fermé en été"),
    ],
)
def test_other_encodings_are_read_and_named(tmp_path, encoding, text):
    (tmp_path / "a.csv").write_text(f"question,answer\nWhen?,{text}\n", encoding)
    found, notes = answers(tmp_path / "a.csv")
    assert found == [text] and "was read as" in notes


def test_a_named_encoding_is_obeyed(tmp_path):
    (tmp_path / "a.csv").write_text("answer\nč\n", "cp1250")
    assert answers(tmp_path / "a.csv", encoding="cp1250")[0] == ["č"]
    with pytest.raises(HaludetError, match="no encoding"):
        answers(tmp_path / "a.csv", encoding="klingon")


@pytest.mark.parametrize("torn_at", [0, 1, 2])
@pytest.mark.parametrize(("name", "line"), [("a.jsonl", '{{"answer": "{}"}}'), ("a.csv", "{}")])
def test_a_torn_line_spoils_only_its_own_row(tmp_path, name, line, torn_at):
    lines = [line.format("Près de l’été").encode()] * 3
    lines[torn_at] = lines[0][: lines[0].index(b"\xc3") + 1]
    (tmp_path / name).write_bytes(b"answer\n" * (name == "a.csv") + b"\n".join(lines))
    found, notes = answers(tmp_path / name)
    assert "Pr" in str(found.pop(torn_at).extra) and (found, notes) == (["Près de l’été"] * 2, "")


def test_cells_read_as_the_sheet_shows_them(tmp_path):
    shown = {
        "15%": (0.15, "0%"),
        "9:30": (datetime.time(9, 30), "h:mm"),
        "00501": (501, "00000"),
        "1.6e-19": (1.6e-19, "General"),
        "$1,268.90": (1268.9, '"$"#,##0.00'),
        "30:00": (datetime.timedelta(hours=30), "[h]:mm"),
        "1 Mar 2024": (datetime.date(2024, 3, 1), "d mmm yyyy"),
        "2024-03-01": (datetime.date(2024, 3, 1), "mm-dd-yy"),
    }
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["answer", "context"])
    for value, style in shown.values():
        sheet.append([value, "Shared."])
        sheet.cell(sheet.max_row, 1).number_format = style
    sheet.merge_cells(f"B2:B{sheet.max_row}")
    book.save(tmp_path / "a.xlsx")
    records = read_records([tmp_path / "a.xlsx"])
    assert [(r.answer, r.passages) for r in records] == [(text, ["Shared."]) for text in shown]


def test_every_visible_sheet_of_rows_is_read(tmp_path):
    book = openpyxl.Workbook()
    sheets = {
        "Old": [["question", "answer", "context"], ["q", "hidden", "c"]],
        "Cover": [["Summary"], ["This is what we tested in March."]],
        "March": [["question", "answer"], ["q", "a"]],
        "April": [["Response"], ["b"]],
        "May": [["Task", "Bot said"], ["QA", "The pool opens at six."]],
    }
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    (*found, may), notes = answers(tmp_path / "a.xlsx")
    assert (found, may.extra["sheet"]) == (["a", "b"], "May")
    assert "'Old'" in notes and "'Cover'" in notes


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It stands in for a full disk.")
@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "csv"])
def test_a_full_disk_is_an_error_that_the_command_explains(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(writers, "atomic_file", lambda *_: nullcontext(Path("/dev/full")))
    with pytest.raises(OSError, match="No space"):
        write_rows(tmp_path / f"a.{suffix}", [{"answer": "a"}])


def test_cells_are_never_formulas(tmp_path):
    for name in ("a.csv", "a.xlsx"):
        write_rows(tmp_path / name, [{"=head": "=1+1", "n": -2}])
    assert (tmp_path / "a.csv").read_text("utf-8-sig").split() == ["'=head,n", "'=1+1,-2"]
    assert [
        cell.data_type for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active for cell in row
    ] == ["s", "s", "s", "n"]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.sampled_from(sorted(VARIANTS)), st.integers(0, 150), st.integers(0, 9), st.binary(max_size=6)
)
def test_damaged_bytes_give_rows_or_a_plain_error(name, place, cut, noise):
    content = VARIANTS[name][:place] + noise + VARIANTS[name][place + cut :]
    try:
        assert all(row.id is not None for row in to_records(uploaded_rows(name, content)))
    except HaludetError as error:
        assert "\n" not in str(error)


def test_a_huge_line_is_refused_before_it_is_held(tmp_path):
    with gzip.open(tmp_path / "huge.jsonl.gz", "wb", compresslevel=1) as file:
        file.writelines([b'{"answer": "\xc3\xa9', *[b"a" * 10**6] * 200])
    tracemalloc.start()
    with pytest.raises(HaludetError, match="line of over"):
        next(read_rows(tmp_path / "huge.jsonl.gz"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6


def test_data_sets_load_by_name(tmp_path, monkeypatch):
    import huggingface_hub
    import polars

    files = {
        "qa/data-00000.parquet": {
            "knowledge": "k",
            "question": "q",
            "right_answer": "a",
            "hallucinated_answer": "b",
        },
        "rc.nocontext/train-00000.parquet": {
            "question": "q",
            "answer": {"value": "Oslo", "aliases": ["Christiania"]},
        },
        "en/test-00000.parquet": {
            "model_input": "q",
            "model_output_text": "abc",
            "hard_labels": [[0, 2]],
        },
    }
    for name, row in files.items():
        (tmp_path / name).parent.mkdir()
        polars.DataFrame([row]).write_parquet(tmp_path / name)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: tmp_path)
    assert [r.label for r in read_records(["hf:halueval/qa"])] == [0, 1]
    assert read_records(["hf:triviaqa/train"], needs="question")[0].gold == ("Oslo", "Christiania")
    assert read_records(["hf:mushroom/en/test"])[0].spans == ((0, 2, 1.0),)
