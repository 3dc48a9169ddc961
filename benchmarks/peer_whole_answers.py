"""Times the haludet in the folder that it is given, on [passages, question, answer] rows from a pipe."""

import json
import sys
import time

sys.path.insert(0, sys.argv[1])

from haludet import Detector

rows = [
    dict(zip(("context", "question", "answer"), row, strict=True)) for row in json.load(sys.stdin)
]
detector = Detector.from_pretrained()
detector.check_many(rows[:1])
start = time.perf_counter()
detector.check_many(rows)
print(len(rows) / (time.perf_counter() - start))
