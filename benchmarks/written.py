"""The model-written, model-labelled scenarios and sentences that stand beside this file.

In a scenario's answer, {{RIGHT|WRONG|KIND|PASSAGE}} gives a claim's right words and its wrong twin,
whether that is (c)ontradicted or (u)nsupported, and the passage that decides it.
"""

import re
import tomllib
from pathlib import Path

from haludet.records.record import Record

_TWIN = re.compile(r"\{\{([^{}|]*)\|([^{}|]*)\|([cu])\|(\d+)\}\}")
_KINDS = {"c": "contradicted", "u": "unsupported"}


def _right(text):
    return _TWIN.sub(r"\1", text)


def scenario_rows(folder="scenarios"):
    """For each scenario, its right answer and then one wrong answer for each twin."""
    for path in sorted((Path(__file__).parent / folder).glob("*.toml")):
        for number, scenario in enumerate(tomllib.loads(path.read_text("utf-8"))["scenario"]):
            text, group = scenario.pop("answer"), f"{path.stem}-{number}"
            history = [
                {"role": role, "content": said} for role, said in scenario.pop("history", [])
            ]
            shared = scenario | {"history": history, "group": group}
            rows = [Record(**shared, id=group, answer=_right(text), label=0, spans=())]
            for at, twin in enumerate(_TWIN.finditer(text)):
                before, wrong = _right(text[: twin.start()]), twin[2]
                span = len(before), len(before) + len(wrong)
                rows.append(
                    Record(
                        **shared,
                        id=f"{group}-{at}",
                        answer=before + wrong + _right(text[twin.end() :]),
                        label=1,
                        spans=[span],
                        extra={"span_kinds": [[*span, _KINDS[twin[3]]]], "passage": int(twin[4])},
                    )
                )
            yield rows


def labelled_sentences():
    """(language, sentence, whether it claims nothing)."""
    for path in sorted(Path(__file__).with_name("sentences").glob("*.tsv")):
        for line in path.read_text("utf-8").splitlines()[1:]:
            label, sentence = line.split("\t")
            yield path.stem, sentence, label == "none"
