from itertools import pairwise

import numpy as np
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from haludet.probing.features.generator import generator_values
from haludet.probing.spans.boundaries import decode_boundaries, strip_debris
from haludet.probing.spans.decoding import best_for_iou, decode
from haludet.records.record import Record

SCRIPTS = ["Karadžić", "中文", "👩‍👩‍👧", "e\u0301", "हिन्दी", "عَرَبِي", "አማርኛ", "\r\n", " ", "a"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(SCRIPTS), min_size=1).map("".join).filter(str.strip),
    st.integers(0, 99),
)
def test_spans_are_sorted_apart_and_whole_graphemes(text, seed):
    offsets = np.array([(at, at + 1) for at in range(len(text))])
    values = np.random.default_rng(seed).random((len(text), 2))
    borders = {len(text), *(match.start() for match in regex.finditer(r"\X", text))}
    for located in (
        decode(text, offsets, *values.T),
        decode_boundaries(text, offsets, values, 1.0),
    ):
        assert all(
            {start, end} <= borders and start < end and 0 < p <= 1
            for start, end, p in located.spans
        )
        assert all(one[1] < other[0] for one, other in pairwise(located.spans))


def test_decoding_keeps_what_raises_the_expected_iou():
    assert best_for_iou(np.array([0.9, 0.05, 0.8, 0.1])).tolist() == [True, False, True, False]
    assert best_for_iou(np.array([0.3, 0.3, 0.3])).all()


def test_spans_join_across_a_space_but_do_not_start_with_one():
    tokens = np.array([0.0, 0.9, 0.9])
    assert decode("in New York", np.array([(0, 2), (2, 6), (6, 11)]), tokens, tokens).spans == [
        (3, 11, 0.9)
    ]


def test_debris_is_stripped_and_offsets_map_back():
    text, positions = strip_debris("a<0x0A>b<|im_end|></s>")
    assert (text, positions.tolist()) == ("ab", [0, 7])


def test_generator_logits_follow_their_bytes():
    record = Record(
        answer="Die heißt",
        generator_tokens=["Die", "Ġhei", "ÃŁt", "</s>"],
        generator_logits=[1, 1, -1, -1, 0],
    )
    values = generator_values(record, np.array([(0, 3), (3, 7), (7, 9)]))
    assert (
        values.tolist() == [[values[0, 0], 1], [values[0, 0], 1], [-values[0, 0], 1]]
        and values[0, 0] > 0
    )
