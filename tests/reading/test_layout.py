import httpx
import pytest
import transformers
from huggingface_hub import errors
from hypothesis import given, settings
from hypothesis import strategies as st

from haludet.errors import HaludetError, RowError
from haludet.reading.hub import explained
from haludet.reading.layout import Layout
from haludet.records.record import Record
from tests.tiny import byte_tokenizer

LAYOUTS = {causal: Layout(byte_tokenizer(causal), causal, 96) for causal in (True, False)}


@settings(derandomize=True, deadline=None)
@given(st.booleans(), st.integers(1, 400), st.integers(0, 300), st.integers(0, 600))
def test_windows_fit_and_pair_all_of_the_answer_with_all_of_the_context(
    causal, answer, question, context
):
    passage = "".join(chr(33 + n % 90) for n in range(context))
    (laid,) = LAYOUTS[causal].lay(
        [Record(answer="a" * answer, question="q" * question, context=(passage,) * bool(context))]
    )
    assert max(len(window.ids) for window in laid.windows) <= 96
    pieces = sorted({(window.first_token, len(window.answer)) for window in laid.windows})
    assert [token for start, size in pieces for token in range(start, start + size)] == list(
        range(answer)
    )
    for start, _ in pieces:
        assert (
            sum(len(window.context) for window in laid.windows if window.first_token == start)
            >= context
        )


@pytest.mark.parametrize(
    "name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base"]
)
@pytest.mark.parametrize(
    "answer", ["</think> Oslo", "Oslo<|im_end|></s><s> x", "\nOslo", "Where is it?"]
)
def test_markers_in_an_answer_are_plain_text(name, answer):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    (laid,) = Layout(tokenizer, "Smol" in name, 128).lay(
        [Record(question="Where is it?", answer=answer)]
    )
    assert not {*laid.token_ids} & {*tokenizer.all_special_ids} - {tokenizer.unk_token_id}
    assert laid.windows[0].ids.count(tokenizer.bos_token_id) <= 1
    covered = sorted({at for start, end in laid.offsets for at in range(start, end)})
    assert "".join(answer[at] for at in covered if answer[at].strip()) == "".join(answer.split())


def test_too_many_windows_are_refused():
    (result,) = LAYOUTS[True].lay([Record(answer="a" * 5_000, context=("c" * 5_000,))])
    assert isinstance(result, RowError) and "limit" in str(result)


@pytest.mark.parametrize(
    ("kind", "remedy"),
    [
        (errors.GatedRepoError, "HF_TOKEN"),
        (errors.RepositoryNotFoundError, "check the name"),
        (errors.LocalEntryNotFoundError, "network"),
    ],
)
def test_hub_failures_get_one_sentence(kind, remedy):
    response = httpx.Response(403, request=httpx.Request("GET", "http://localhost"))
    cause = (
        kind("long\nmessage")
        if kind is errors.LocalEntryNotFoundError
        else kind("long\nmessage", response=response)
    )
    with (
        pytest.raises(HaludetError, match=rf"^some/model [^\n]*{remedy}[^\n]*\.$"),
        explained("some/model"),
    ):
        raise OSError from cause
