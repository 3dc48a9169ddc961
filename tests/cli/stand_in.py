"""The command with a detector that needs no model: `python stand_in.py SECONDS_A_ROW ARGUMENT...`.

It notes each row that it finishes in the file that `FINISHED` names.
"""

import os
import sys
import time
from types import SimpleNamespace

from haludet.formats.rows import BadRow
from haludet.records.verdict import CLAIMS_NOTHING, Claim, Quote, Span, Verdict


def verdict_on(record):
    about = {"id": record.id, "answer": record.answer}
    if record.answer.endswith("?"):
        return Verdict(**about, verdict="unsure", probability=0.0, reason=CLAIMS_NOTHING)
    whole = {"start": 0, "end": len(record.answer), "text": record.answer, "probability": 0.9}
    quotes = [
        Quote(passage=at, source=each.source, start=0, end=len(each.text), text=each.text)
        for at, each in enumerate(record.context)
    ]
    return Verdict(
        **about,
        verdict="hallucinated",
        probability=0.9,
        reason=f"Nothing supports {record.answer!r}.",
        spans=[Span(**whole)],
        claims=[Claim(**whole, verdict="contradicted", evidence=quotes)] if quotes else [],
    )


class Detector:
    seconds = 0.0

    @classmethod
    def from_pretrained(cls, *_, **__):
        return cls()

    def check_many(self, rows):
        return list(self.stream(rows))

    def stream(self, rows, all_spans=False):
        for row in rows:
            if isinstance(row, BadRow):
                yield Verdict(id=row.id, verdict="unchecked", reason=row.reason)
                continue
            time.sleep(self.seconds)
            with open(os.environ.get("FINISHED", os.devnull), "a") as finished:  # noqa: PTH123
                print(row.id, file=finished)
            yield verdict_on(row)


if __name__ == "__main__":
    Detector.seconds = float(sys.argv.pop(1))
    sys.modules["haludet.detectors.detector"] = SimpleNamespace(Detector=Detector)
    from haludet.cli.main import main

    main()
