import datasets
import pandas
import polars
import pytest
from IPython.core.formatters import DisplayFormatter
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnablePassthrough

from haludet.integrations.frames import with_verdicts
from haludet.integrations.langchain import checker
from tests import tiny
from tests.cli import stand_in

ROWS = tiny.toy_rows(2, seed=1)


def test_pandas_in_and_out(detector):
    frame = with_verdicts(pandas.DataFrame([*ROWS, {"answer": None}], index=[7, 7, 1]), detector)
    assert frame["verdict"].tolist() == ["faithful", "hallucinated", "unchecked"]
    assert frame.index.tolist() == [7, 7, 1] and frame["input_spans"].iloc[1] == ROWS[1]["spans"]


def test_datasets_in_and_out(detector):
    assert list(with_verdicts(datasets.Dataset.from_list(ROWS), detector)["verdict"]) == [
        "faithful",
        "hallucinated",
    ]


@pytest.mark.parametrize("table", [pandas.DataFrame, polars.DataFrame, datasets.Dataset.from_list])
def test_a_table_comes_back_as_its_own_kind_with_claims(table):
    about = {"verdict": "mine", "input_verdict": "older"}
    rows = [about | {"answer": "Why?", "context": "c"}] * 120 + [
        about | {"answer": "a", "context": "c"}
    ]
    given = table(rows)
    checked = with_verdicts(given, stand_in.Detector())
    assert type(checked) is type(given) and checked["input_input_verdict"][0] == "mine"
    assert checked["claims"][120][0]["evidence"][0]["text"] == "c"


def test_a_langchain_chain(detector):
    model = (lambda values: values["question"]) | FakeListChatModel(responses=[ROWS[1]["answer"]])
    result = (RunnablePassthrough.assign(answer=model) | checker(detector)).invoke(
        {"question": ROWS[1]["question"], "lang": "en"}
    )
    assert (result["verdict"].verdict, result["verdict"].answer) == (
        "hallucinated",
        ROWS[1]["answer"],
    )


def test_a_verdict_displays_highlighted_in_a_notebook(detector):
    html = DisplayFormatter().format(detector.check(answer="<img> is 4821.", all_spans=True))[0][
        "text/html"
    ]
    assert "<mark" in html and "<img" not in html
