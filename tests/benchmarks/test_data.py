"""The data builder, on invented files that are laid out like the real sources."""

import io
import json
import re
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from benchmarks.data import fetch, manifest
from benchmarks.data.__main__ import main
from benchmarks.data.layouts import marked
from benchmarks.data.sources import NOT_PUBLIC, SOURCES

TEXT, RIGHT, WRONG = "The mill is red.", "It is red.", "It is blue."
BLUE = {"label": 1, "spans": [[6, 10]]}


def document(value):
    return json.dumps(value).encode()


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def squad(context, *pairs):
    qas = [{"id": n, "question": q, "answers": [{"text": a}]} for n, (q, a) in enumerate(pairs)]
    return document({"data": [{"paragraphs": [{"context": context, "qas": qas}]}]})


def numbered(number=0, **fields):
    return {"id": f"row-{number}", "lang": "en", "group": "g", "context": TEXT} | fields


def wrong(**fields):
    return numbered(answer=WRONG, label=1) | fields


def fact(own, label, answer, spans):
    names = {"id": f"en-{own}-{label}", "lang": "en", "group": "facts2", "question": ""}
    return names | {"answer": answer, "label": label, "spans": spans}


def ragtruth(source, **fields):
    label = {"start": 6, "end": 10, "label_type": "Evident Conflict"}
    files = {
        "source_info": lines({"source_id": "7", "source_info": source}),
        "response": lines({"source_id": "7", "model": "m", "response": WRONG, "labels": [label]}),
    }
    row = wrong(id="ragtruth-7-m", group="ragtruth-7", generator="m", **BLUE, **fields)
    return files, [row | {"span_kinds": [[6, 10, "contradicted"]]}]


def evouna():
    row = {"question": "Colour?", "golden_answer": "red/crimson"}
    for system in ("fid", "gpt35", "chatgpt", "gpt4"):
        row |= {f"answer_{system}": f" {WRONG}", f"judge_{system}": False}
    unjudged = row | {"judge_fid": "nan", "answer_gpt4": None}
    expected = {"id": "nq-1-gpt4", "lang": "en", "question": "Colour?", "answer": WRONG, "label": 1}
    return {"nq": document([unjudged, row])}, [
        expected | {"gold": ["red", "crimson"], "generator": "gpt4"}
    ]


def mtrag():
    turns = [("user", "Hello"), ("agent", "Yes?"), ("user", "Colour?")]
    task = {"task_id": "t", "contexts": [{"document_id": "d"}]}
    ratings = {"faithfulness": {who: {"value": value} for who, value in enumerate("433")}}
    data = {
        "documents": [{"document_id": "d", "text": TEXT}],
        "tasks": [task | {"input": [{"speaker": who, "text": text} for who, text in turns]}],
        "evaluations": [
            {"task_id": "t", "model_id": "m", "model_response": WRONG, "annotations": ratings}
        ],
    }
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Yes?"}]
    return {"ratings": document(data)}, [
        wrong(history=history, question="Colour?", context=[TEXT], generator="m")
    ]


def structured():
    marks = [{"type": 1, "start": 6, "text": "blue"}, {"type": 2, "start": 0, "text": "It"}]
    run = {"dataset": "owid", "model": "m", "setup": {"name": "direct"}}
    run["generated"] = [{"in": "Data:\n```\na,b\n\n```\n\nWrite.", "out": WRONG}]
    worker = {"dataset": "owid", "model": "m", "setup": "direct", "table_idx": 0}
    where = {"dataset": "d2t-x", "split": "test", "example_idx": 0, "setup_id": "n"}
    quintd = {
        "r/data/quintd-1/outputs/test/owid/default/m.json": document(run),
        # The first worker's marks are not the recorded ones.
        "r/data/quintd-1/annotations/human/0.jsonl": lines(
            worker | {"annotations": []}, worker | {"annotations": marks}
        ),
    }
    d2t = {
        "r/inputs/d2t-eval/d2t-x/test.json": document({"forecasts": [{"city": "Å"}]}),
        "r/outputs/d2t-eval/n/d2t-x-n-test.jsonl": lines(where | {"output": WRONG}),
    }
    files = {
        "quintd": archive(quintd),
        "d2t": archive(d2t),
        "d2t marks": lines(where | {"annotations": marks}),
    }
    return files, [
        wrong(context='{"city": "Å"}', generator="n", subset="d2t-x", **BLUE),
        wrong(id="row-1", context="a,b\n", generator="m", subset="owid", **BLUE),
    ]


def diasumfact():
    sentences = [
        {"sentence": RIGHT, "annotation": [{"error_class": "No Error", "error_span": ""}]},
        {"sentence": WRONG, "annotation": [{"error_class": "PredE", "error_span": "is"}]},
    ]
    summary = {"model_prediction": f"{RIGHT} {WRONG}", "sentence_annotations": sentences}
    dialogue = {"utterances": ["a: x", "b: y"], "query": "n/a", "dataset_name": "S"}
    row = wrong(question="n/a", context="a: x\nb: y", answer=f"{RIGHT} {WRONG}", spans=[[14, 16]])
    files = {"annotations": document({"1": dialogue | {"annotations": {"m": summary}}})}
    return files, [row | {"generator": "m", "subset": "S"}]


def faithbench():
    marks = [
        {"label": ["Unwanted.Intrinsic"], "summary_start": 6, "summary_end": 10},
        {"label": ["Unwanted"], "summary_start": None, "summary_end": None},
        {"label": ["Benign"], "summary_start": 0, "summary_end": 2},
    ]
    samples = [{"source": TEXT, "summary": WRONG, "annotations": marks}]
    return {1: document({"samples": samples})}, [wrong(question="Summarize the passage.", **BLUE)]


def memerag():
    answer = [
        {"sentence": RIGHT, "factuality": "Supported"},
        {"sentence": WRONG, "factuality": "Not Supported"},
    ]
    row = wrong(lang="de", question="Colour?", context=[TEXT], answer=f"{RIGHT} {WRONG}")
    files = {"de": lines({"query": "Colour?", "context": [{"text": TEXT}], "answer": answer})}
    return files, [row | {"spans": [[11, 22]], "sentences": [[0, 10, 0], [11, 22, 1]]}]


def faithjudge():
    model = "deepseek/r1-0528"
    files = {
        ("summary", None): lines({"source_id": 7, "source": TEXT}),
        ("summary", model): lines(
            {"source_id": "7", "candidate_text": WRONG, "classification": "Inconsistent"}
        ),
    }
    return files, [
        wrong(id=f"faithjudge-7-{model}", group="ragtruth-7", generator=model, subset="summary")
    ]


def factcheck():
    sentence = {"claims": [WRONG], "auto_evidence": [[TEXT]], "stance_claim_autoEvid": [["refute"]]}
    files = {"": lines({"sentences": {"sentence1": sentence, "sentence2": {"claims": []}}})}
    return files, [wrong(generator="chatgpt", subset="refute")]


def mfava(lang, field, tagged):
    files = {lang: document([{"references": TEXT, field: tagged}])}
    return files, [wrong(lang=lang, generator="gpt-4", **BLUE)]


SHROOM = {"id": "val-en-1", "model_output_text": "A line\u2028break", "hard_labels": [[0, 1]]}
PAIR = {
    "knowledge": TEXT,
    "question": "Colour?",
    "right_answer": "red",
    "hallucinated_answer": "blue",
}
REPLY = {"ID": "", "user_query": "Colour?", "chatgpt_response": WRONG, "hallucination": "yes"}
CONTEXTS = "r/data/context/en-val{}_perplexity-sonar-pro/val-en-1.context.txt"
FACTS = b"Prompt\tAns\nA <mask>.\tx\nB <mask>.\ty\nCC <mask>.\tzz\n"
CASES = {
    "mushroom/val": (
        {
            "archive": archive(
                {"v2/mushroom.en.extra.jsonl": lines(SHROOM), "v2/._mushroom.en.extra.jsonl": b"\0"}
            )
        },
        [SHROOM],
    ),
    "mushroom/contexts": (
        {
            "archive": archive(
                {CONTEXTS.format("-translated.v2"): b"No.", CONTEXTS.format(".v2"): b"Red."}
            )
        },
        [{"id": "val-en-1", "context": "Red."}],
    ),
    "halueval/qa": ({"": lines(PAIR | {"question": "Size?"}, PAIR)}, [PAIR]),
    "halueval/general": ({"": lines(REPLY)}, [REPLY]),
    "judged/nq": evouna(),
    "questions/triviaqa": (
        {
            "": lines(
                {"context": "Question: Colour?\nAnswer:", "answer": "b", "aliases": ["a", "b"]}
            )
        },
        [{"id": "tqa-0", "lang": "en", "question": "Colour?", "gold": ["b", "a"]}],
    ),
    "facts/en": (
        {"en": FACTS},
        [
            fact(2, 0, "CC zz.", []),
            fact(2, 1, "CC x.", [[3, 4]]),
            fact(0, 0, "A x.", []),
            fact(0, 1, "A zz.", [[2, 4]]),
        ],
    ),
    "grounded/fr": (
        {"": squad(TEXT, ("Quoi ?", "mill"), ("Couleur ? ", "red"))},
        [
            numbered(0, lang="fr", question="Couleur ?", answer="red", label=0),
            numbered(1, lang="fr", question="Couleur ?", answer="mill", label=1),
        ],
    ),
    "grounded/cross": (
        {"en": squad(TEXT, ("What?", "mill")), "de": squad("Rot.", ("Was?", "Mühle"))},
        [numbered(lang="de", question="Was?", answer="Mühle", label=0)],
    ),
    "summaries/faithbench": faithbench(),
    "evidence/ragtruth-qa": ragtruth(
        {"question": "Colour?", "passages": "passage 1:A.\n\nB.\n\npassage 2:C.\n\n"},
        question="Colour?",
        context=["passage 1:A.\n\nB.", "passage 2:C."],
    ),
    "evidence/ragtruth-summary": ragtruth(TEXT),
    "evidence/ragtruth-data": ragtruth({"name": "Café"}, context='{"name": "Café"}'),
    "evidence/recent": faithjudge(),
    "evidence/memerag": memerag(),
    "evidence/mtrag": mtrag(),
    "evidence/mfava-gold": mfava(
        "de", "gold_annotations", "It is <invented>b<entity>lu</entity>e</invented>."
    ),
    "evidence/mfava-silver": mfava(
        "la", "silver_annotations", "It is <entity>blue</entity><invented>."
    ),
    "evidence/structured": structured(),
    "evidence/summedits": (
        {"news": document([{"doc": TEXT, "summary": WRONG, "label": 0}])},
        [wrong(subset="news")],
    ),
    "evidence/more/bump": (
        {2: document([{"article": TEXT, "reference_summary": RIGHT, "edited_summary": WRONG}])},
        [wrong(generator="human"), numbered(1, answer=RIGHT, label=0, generator="human")],
    ),
    "evidence/more/diasumfact": diasumfact(),
    "evidence/more/factcg": (
        {"": lines({"text_a": TEXT, "text_b": [WRONG], "orig_label": 0})},
        [wrong()],
    ),
    "evidence/more/factcheck": factcheck(),
    "evidence/more/wice": (
        {"dev": lines({"label": "partially_supported", "claim": WRONG, "evidence": ["A.", "B."]})},
        [wrong(context="A.\nB.", generator="human")],
    ),
}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    def urlopen(url, timeout):
        assert url.startswith("http://127.0.0.1:")
        return build_opener(ProxyHandler({})).open(url, timeout=timeout)

    monkeypatch.setattr(fetch, "urlopen", urlopen)


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Records `rows` as a set's test file, and leaves `files` as its only downloads."""
    monkeypatch.setattr(manifest, "FOLDER", tmp_path / "ids")

    def prepare(name, files, rows):
        source = SOURCES[name]
        monkeypatch.setitem(
            SOURCES, name, source._replace(urls={key: source.urls[key] for key in files})
        )
        ours = {tmp_path / f"ours/{name}.test.jsonl": lines(*rows)}
        downloads = {
            fetch.place(source.urls[key], tmp_path / "sources"): files[key] for key in files
        }
        for path, content in (ours | downloads).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        manifest.record(name, source.by_text, tmp_path / "ours")

    return prepare


@pytest.fixture
def run(tmp_path):
    return lambda *sets: main(
        [str(tmp_path / "out"), "--sources", str(tmp_path / "sources"), *sets]
    )


@pytest.fixture
def built(tmp_path):
    return lambda name: [
        json.loads(line) for line in (tmp_path / f"out/{name}.test.jsonl").read_bytes().splitlines()
    ]


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", str(len(lines(PAIR)) + (self.path == "/cut")))
            self.end_headers()
            self.wfile.write(lines(PAIR))

    asked = []
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}", asked
        http.shutdown()


@pytest.mark.parametrize("name", CASES)
def test_a_source_becomes_the_recorded_rows_in_order(name, prepare, run, built):
    files, rows = CASES[name]
    prepare(name, files, rows)
    assert run(name) == 0
    assert built(name) == rows


def test_rows_that_are_gone_or_changed_are_counted(prepare, run, built, capsys):
    name = "evidence/more/factcg"
    prepare(name, CASES[name][0], [numbered(1, answer=RIGHT, label=0), wrong(label=0)])
    assert run(name) == 1
    assert "factcg.test: 2 rows, 1 not found, 1 changed" in capsys.readouterr().out
    assert built(name) == [wrong()]


def test_a_folder_names_its_sets_and_one_bad_source_stops_no_other(prepare, run, built, capsys):
    prepare("halueval/qa", {"": b"<html>"}, [PAIR])
    prepare("halueval/general", *CASES["halueval/general"])
    assert run("halueval/") == 1
    assert re.search("halueval/qa: not built: .* unexpected layout", capsys.readouterr().err)
    assert built("halueval/general") == [REPLY]


def test_a_file_is_downloaded_once(server, prepare, run, built):
    url, asked = server
    prepare("halueval/qa", {}, [PAIR])
    SOURCES["halueval/qa"].urls[""] = f"{url}/qa.json"
    assert run("halueval/qa") == run("halueval/qa") == 0
    assert built("halueval/qa") == [PAIR]
    assert asked == ["/qa.json"]


@pytest.mark.parametrize("path", ["gone", "cut"])
def test_a_failed_download_leaves_nothing_and_says_where_to_put_it(path, server, tmp_path):
    with pytest.raises(OSError, match=f"save it as .*127.0.0.1.{path}"):
        fetch.fetch(f"{server[0]}/{path}", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_private_set_is_refused(run, capsys):
    assert run(NOT_PUBLIC) == 1
    assert "can't be rebuilt" in capsys.readouterr().out


def test_an_unknown_set_is_refused(run, capsys):
    with pytest.raises(SystemExit):
        run("evidence/rag")
    assert "no set evidence/rag." in capsys.readouterr().err


def test_spans_that_touch_become_one():
    assert marked([(5, 7), (0, 3), (3, 4), (1, 2), (9, 9)])["spans"] == [[0, 4], [5, 7]]


def test_the_recorded_ids_cover_every_set_and_hold_no_text():
    files = 0
    for name in SOURCES:
        own = manifest.read(name).values()
        entries = [entry for entries in own for entry in entries]
        assert 0 < len({entry.key for entry in entries}) == len(entries), name
        assert all(re.fullmatch(r"[\w./#-]{0,70}", field, re.ASCII) for e in entries for field in e)
        files += len(own)
    sizes = [path.stat().st_size for path in manifest.FOLDER.rglob("*.gz")]
    assert len(sizes) == files and sum(sizes) < 1_500_000


def test_every_github_source_is_pinned_and_credited():
    page = (Path(__file__).parents[2] / "docs/benchmark-data.md").read_text("utf-8")
    for url in (url for s in SOURCES.values() for url in s.urls.values() if "github" in url):
        pinned = re.match(r"https://[^/]+/([^/]+/[^/]+)/(archive/)?[0-9a-f]{40}\b", url)
        assert pinned and pinned[1] in page, url
