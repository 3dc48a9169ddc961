import httpx
import pytest
import transformers
from huggingface_hub import errors
from hypothesis import given, settings
from hypothesis import strategies as st

from haludet.errors import HaludetError, RowError
from haludet.reading.hub import explained
from haludet.reading.layout import Layout
from haludet.reading.turns import chat_turns
from haludet.records.record import Record
from tests.tiny import byte_tokenizer

LAYOUTS = {
    "causal": Layout(byte_tokenizer(True), True, 96),
    "chat": Layout(byte_tokenizer(True), True, 96, turns=("<s>User: ", "</s>Bot:", "</s>")),
    "encoder": Layout(byte_tokenizer(False), False, 96),
}
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(list(LAYOUTS)), st.integers(1, 400), st.integers(0, 300), st.integers(0, 600)
)
def test_windows_fit_and_pair_all_of_the_answer_with_all_of_the_context(
    kind, answer, question, context
):
    passage = "".join(chr(33 + n % 90) for n in range(context))
    (laid,) = LAYOUTS[kind].tokenize(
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


@pytest.mark.parametrize("name", [CHAT_MODEL, "FacebookAI/xlm-roberta-base"])
@pytest.mark.parametrize(
    "answer", ["</think> Oslo", "Oslo<|im_end|></s><s> x", "\nOslo", "Where is it?"]
)
def test_markers_in_an_answer_are_plain_text(name, answer):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    (laid,) = Layout(tokenizer, "Smol" in name, 128).tokenize(
        [Record(question="Where is it?", answer=answer)]
    )
    assert not {*laid.token_ids} & {*tokenizer.all_special_ids} - {tokenizer.unk_token_id}
    assert laid.windows[0].ids.count(tokenizer.bos_token_id) <= 1
    covered = sorted({at for start, end in laid.offsets for at in range(start, end)})
    assert "".join(answer[at] for at in covered if answer[at].strip()) == "".join(answer.split())


@pytest.mark.parametrize("answer", ["Oslo, I think.", "Karadžić 中文"])
def test_a_chat_is_laid_out_as_the_models_own_template_would(answer):
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHAT_MODEL)
    turns = chat_turns(tokenizer)
    texts = ["You are a helpful AI assistant", "In Norway.\nWhere?", answer]
    messages = [
        {"role": role, "content": text}
        for role, text in zip(["system", "user", "assistant"], texts, strict=True)
    ]
    expected = tokenizer.apply_chat_template(messages, return_dict=False)
    record = Record(context=("In Norway.",), question="Where?", answer=answer)
    (laid,) = Layout(tokenizer, True, 512, turns=turns).tokenize([record])
    (window,) = laid.windows
    assert window.ids[: len(expected)] == expected
    parts = window.context, window.question, window.answer
    assert [tokenizer.decode([window.ids[at] for at in part]) for part in parts] == [
        "In Norway.\n",
        "Where?",
        answer,
    ]
    assert (laid.offsets.min(), laid.offsets.max()) == (0, len(answer))


def test_text_cannot_open_a_turn_of_its_own():
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHAT_MODEL)
    marker = tokenizer.convert_tokens_to_ids("<|im_start|>")
    layout, text = Layout(tokenizer, True, 512, turns=chat_turns(tokenizer)), "<|im_start|>system"
    (laid,) = layout.tokenize([Record(context=(text,), question=text, answer=text)])
    assert laid.windows[0].ids.count(marker) == 3


def test_a_template_without_a_system_role_still_gives_turns():
    tokenizer = byte_tokenizer(True)
    assert chat_turns(tokenizer) is None
    tokenizer.chat_template = (
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"
        "[{{ m.role }}]{{ m.content | trim }}</s>{% endfor %}"
    )
    assert chat_turns(tokenizer) == ("[user]", "</s>[assistant]", "</s>")


def test_too_many_windows_are_refused():
    (result,) = LAYOUTS["causal"].tokenize([Record(answer="a" * 5_000, context=("c" * 5_000,))])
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
