"""Checking against a folder: python -m benchmarks.documents [SECTION...] [SET...] [--rows N]

`recall` and `indexing` run no reader, and use training files only. `quality` and `speed` check test
rows with the bundled detectors, first with their contexts and then against a folder without them.
N is the rows of each set, and for `indexing` the pages.
"""

import hashlib
import random
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import haludet
from benchmarks.common import (
    chosen,
    load,
    print_table,
    row_count,
    run_sections,
    sample,
    without_context,
)
from benchmarks.written import scenario_rows
from haludet.detectors.retrieval import retrieved
from haludet.documents.indexing import save_index
from haludet.documents.library import Library
from haludet.evaluation.evaluate import judged
from haludet.metrics.classification import weighted_auroc
from haludet.metrics.intervals import bootstrap, share
from haludet.metrics.shortcuts import word_novelty
from haludet.metrics.splits import group_ids
from haludet.reading.cache import ReadingCache
from tests.documents.writing import write_file

SCRIPTS = ("ar", "hi", "zh")
PAGE_WORDS, FILE_PAGES = 500, 10
_NUMBERING = re.compile(r"^passage \d+:\s*")


def file_name(passage):
    """The file that `write_passages` gives a passage. Its name says nothing about its row."""
    digest = hashlib.sha256(_NUMBERING.sub("", passage.text).encode()).hexdigest()
    return f"{int(digest[:16], 16):020}.md"


def file_of(source):
    return (source or "").partition(",")[0]


def write_passages(records, folder):
    """Write each distinct passage of the records to a file of its own in `folder`, and return it."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for passage in {passage for record in records for passage in record.context}:
        (folder / file_name(passage)).write_text(_NUMBERING.sub("", passage.text), "utf-8")
    return folder


@contextmanager
def folder_of(records):
    with tempfile.TemporaryDirectory() as folder:
        yield write_passages(records, folder)


def deciding_file(record):
    number = record.extra.get("passage")
    known = record.label and isinstance(number, int) and number < len(record.context)
    return file_name(record.context[number]) if known else None


def _one_of_each_group(records, rows):
    shuffled = random.Random(0).sample(records, len(records))
    return list(dict(zip(group_ids(shuffled), shuffled, strict=True)).values())[:rows]


def _recall_row(name, records, library):
    hits, groups, counts, strangers, start = [], [], [], [], time.process_time()
    for group, record in enumerate(records):
        own = {file_name(passage) for passage in record.context}
        found = [file_of(passage.source) for passage in retrieved(record, library)]
        wanted = [deciding_file(record)] if deciding_file(record) else own
        hits += [file in found for file in wanted]
        groups += [group] * len(wanted)
        counts.append(len(found))
        strangers.append(sum(file not in own for file in found))
    milliseconds = 1000 * (time.process_time() - start) / len(records)
    return [
        *(name, len(library), len(records), share(np.array(hits), np.array(groups)).text()),
        *(f"{np.mean(counts):.1f}", f"{np.mean(strangers):.1f}", f"{milliseconds:.0f}"),
    ]


def recall():
    """How often a row gets its deciding passage back; where none is named, each of its passages."""
    twins = [row for rows in scenario_rows() for row in rows[1:]]
    qa, cross = load("evidence/ragtruth-qa.train"), load("grounded/cross.train")
    languages = {
        f"grounded/{lang}": load(f"grounded/{lang}.train")
        for lang in (*SCRIPTS, "ru", "th", "ja", "am")
    }
    english = {
        "scenarios, English": [row for row in twins if row.lang == "en"],
        "scenarios, other languages": [row for row in twins if row.lang != "en"],
        "ragtruth-qa": qa,
    }
    table = []
    for sets, others in ((english, []), (languages, []), ({"grounded/cross": cross}, qa)):
        with folder_of([*others, *(row for rows in sets.values() for row in rows)]) as folder:
            library = Library.open(folder)
        for name, records in sets.items():
            table.append(_recall_row(name, _one_of_each_group(records, row_count(150)), library))
    header = [
        "Data",
        "Chunks in the folder",
        "Rows",
        "Recall",
        "Chunks a row",
        "Of them, not its own",
    ]
    print_table([*header, "CPU ms a row"], table)


def _pages(count):
    """Pages of real sentences in random order, so that no two are the same."""
    records = [*load("evidence/ragtruth-qa.train"), *load("evidence/ragtruth-summary.train")]
    texts = sorted({_NUMBERING.sub("", text) for record in records for text in record.passages})
    sentences = [" ".join(each.split()) for text in texts for each in re.split(r"(?<=\.) ", text)]
    sentences, pick = [each for each in sentences if 20 < len(each) < 400], random.Random(0).choice
    for _ in range(count):
        paragraphs = []
        while sum(len(each.split()) for each in paragraphs) < PAGE_WORDS - 40:
            paragraphs.append(" ".join(pick(sentences) for _ in range(4)))
        yield paragraphs


def write_pages(count, folder):
    """`count` pages, a fifth of them in each format."""
    pages, kinds = list(_pages(count)), ("md", "txt", "html", "pdf", "docx")
    for number, at in enumerate(range(0, count, FILE_PAGES)):
        write_file(folder / f"filler{number}.{kinds[number % 5]}", pages[at : at + FILE_PAGES])


def _timed(work, *arguments):
    """Its result, and the seconds that it took by the clock and of CPU time."""
    clock, cpu = time.perf_counter(), time.process_time()
    return work(*arguments), time.perf_counter() - clock, time.process_time() - cpu


def indexing():
    count = row_count(10_000)
    with tempfile.TemporaryDirectory() as scratch:
        folder, index = Path(scratch, "documents"), Path(scratch, "index")
        folder.mkdir()
        write_pages(count, folder)
        update, *first = _timed(save_index, folder, index)
        assert not update.unreadable, update.unreadable
        write_file(folder / "filler3.pdf", list(_pages(FILE_PAGES))[::-1])
        (folder / "filler0.md").unlink()
        _, *changed = _timed(save_index, folder, index)
        library, *opened = _timed(Library.open, index)
        rows = _one_of_each_group(load("evidence/ragtruth-qa.train"), 100)
        _, *searched = _timed(lambda: [retrieved(row, library) for row in rows])
        print(f"{count:,} pages, {update.chunks:,} chunks, {index.stat().st_size / 1e6:.0f} MB\n")
    steps = {
        "Index, with loading the embedder": first,
        "Update for one changed and one deleted file": changed,
        "Open the index": opened,
        f"Retrieve for {len(rows)} RAGTruth answers": searched,
    }
    rows = [[name, *(f"{each:.1f}" for each in seconds)] for name, seconds in steps.items()]
    print_table(["Step", "Seconds", "CPU seconds"], rows)


def _folder_rows(name):
    """The rows whose passages make the folder that a test set is checked against."""
    if name.startswith("grounded"):
        return load(f"{name}.*")
    return [*load("evidence/chat.test"), *load("evidence/ragtruth-qa.*")]


def _quoted_first(records, verdicts):
    """Of the claims that an edit touched, the share whose first quote is from the deciding passage."""
    hits, groups = [], []
    for record, verdict, group in zip(records, verdicts, group_ids(records), strict=True):
        for claim in verdict.claims if deciding_file(record) else ():
            if any(
                claim.start < span.end and span.start < claim.end for span in record.spans or ()
            ):
                first = [
                    file_of(quote.source)
                    if quote.passage is None
                    else file_name(record.context[quote.passage])
                    for quote in claim.evidence[:1]
                ]
                hits.append(first == [deciding_file(record)])
                groups.append(group)
    return share(np.array(hits), np.array(groups)).text()


def _aurocs(records, given, found):
    labels, novelty = np.array([record.label for record in records]), word_novelty(records).values()
    # A row that could not be checked says nothing either way.
    chances = [
        np.array([0.5 if each.probability is None else each.probability for each in verdicts])
        for verdicts in (given, found)
    ]

    def figures(weights):
        before, after = (weighted_auroc(weights, labels, each) for each in chances)
        baseline = max((weighted_auroc(weights, labels, each) for each in novelty), key=np.mean)
        return {"baseline": baseline, "given": before, "found": after, "change": after - before}

    return [figure.text() for figure in bootstrap(figures, group_ids(records)).values()]


def quality():
    sets = {name: f"evidence/{name}" for name in ("chat", "ragtruth-qa")}
    sets |= {lang: f"grounded/{lang}" for lang in SCRIPTS}
    plain, cache, table = haludet.Detector.from_pretrained(), ReadingCache(), []
    for name in chosen(sets).values():
        records = sample(load(f"{name}.test"), row_count(300))
        with folder_of(_folder_rows(name)) as folder:
            searching = haludet.Detector.from_pretrained(documents=folder)
            found = searching.check_many(without_context(records))
        given = judged(plain, records, cache)
        quoted = [_quoted_first(records, verdicts) for verdicts in (given, found)]
        table.append([name, len(records), *_aurocs(records, given, found), *quoted])
    header = [
        "Data",
        "Rows",
        "New words, contexts given",
        "AUROC, contexts given",
        "From the folder",
    ]
    print_table([*header, "Change", "Deciding passage first, given", "From the folder"], table)


def speed():
    """Against the folder of `quality` and 10,000 more pages. The two ways take turns, row by row."""
    with folder_of(_folder_rows("chat")) as folder:
        write_pages(10_000, folder)
        searching = haludet.Detector.from_pretrained(documents=folder)
    plain, table = haludet.Detector.from_pretrained(), []
    for name in ("chat", "ragtruth-qa"):
        records = _one_of_each_group(load(f"evidence/{name}.test"), row_count(40) + 1)
        seconds = [
            [_timed(plain.check_many, [row])[1], _timed(searching.check_many, [bare])[1]]
            for row, bare in zip(records, without_context(records), strict=True)
        ]
        given, found = np.mean(seconds[1:], 0)  # The first row loads the models.
        table.append(
            [name, len(records) - 1, f"{given:.2f}", f"{found:.2f}", f"{found / given:.2f}"]
        )
    print_table(
        ["Data", "Rows", "Seconds a row, contexts given", "From the folder", "Ratio"], table
    )


if __name__ == "__main__":
    run_sections(recall, indexing, quality, speed)
