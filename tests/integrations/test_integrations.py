import datasets
import pandas
from IPython.core.formatters import DisplayFormatter
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnablePassthrough

from haludet.integrations.frames import with_verdicts
from haludet.integrations.langchain import checker
from tests import tiny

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
