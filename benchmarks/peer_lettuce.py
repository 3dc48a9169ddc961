"""LettuceDetect's rows a second on XLM-R base, with an untrained head. Run by benchmarks.speed."""

import json
import sys
import time

from lettucedetect.models.inference import HallucinationDetector

rows = json.load(sys.stdin)
detector = HallucinationDetector(
    method="transformer", model_path="FacebookAI/xlm-roberta-base", max_length=512
)


def check(some):
    for context, question, answer in some:
        detector.predict(context=context, question=question, answer=answer, output_format="spans")


check(rows[:2])
start = time.perf_counter()
check(rows)
print(len(rows) / (time.perf_counter() - start))
