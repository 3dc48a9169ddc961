"""Runs a metric in its framework, and prints the results: `python in_peers.py ragas|deepeval`.

It is a process of its own, since both patch asyncio. Any attempt to reach a network ends it.
"""

import json
import os
import sys

from tests.by_rule import DOUBTFUL, POOL, RIGHT, WRONG, ByRule

ANSWERS = [RIGHT, DOUBTFUL, WRONG]


def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("Tried the network:", arguments, file=sys.stderr, flush=True)
        os._exit(3)  # Both frameworks swallow their telemetry's errors.


def in_ragas():
    from haludet.integrations.ragas import Faithfulness  # isort: skip
    import asyncio

    from ragas import EvaluationDataset, evaluate
    from ragas._analytics import do_not_track

    assert do_not_track()
    metric = Faithfulness(ByRule())
    rows = [{"response": answer, "retrieved_contexts": [POOL]} for answer in [*ANSWERS, None]]
    result = evaluate(EvaluationDataset.from_list(rows), [metric], show_progress=False)
    alone = asyncio.run(metric.ascore(WRONG, [POOL], "How much?"))
    return {"scores": result["haludet_faithfulness"], "reason": alone.reason}


def in_deepeval():
    from haludet.integrations.deepeval import FaithfulnessMetric  # isort: skip
    from deepeval import assert_test, evaluate
    from deepeval.telemetry.client import telemetry_opt_out
    from deepeval.test_case.llm_test_case import LLMTestCase, RetrievedContextData

    assert telemetry_opt_out()
    context = [RetrievedContextData(context=POOL, source="pool.md")]
    cases = [LLMTestCase(input="?", actual_output=a, retrieval_context=context) for a in ANSWERS]
    results = evaluate(cases, [FaithfulnessMetric(detector=ByRule())]).test_results
    found = [
        r.metrics_data[0] for r in sorted(results, key=lambda r: ANSWERS.index(r.actual_output))
    ]
    lenient = FaithfulnessMetric(threshold=0.5, detector=ByRule())
    assert_test(LLMTestCase(input="?", actual_output=DOUBTFUL, context=[POOL]), [lenient])
    return {
        "scores": [each.score for each in found],
        "passed": [each.success for each in found],
        "reason": found[-1].reason,
    }


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    print(json.dumps({"ragas": in_ragas, "deepeval": in_deepeval}[sys.argv[1]]()))
