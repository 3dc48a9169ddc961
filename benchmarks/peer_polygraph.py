"""lm-polygraph's single-pass estimators on given answers. Run by benchmarks.tables."""

import importlib.util
import json
import sys

import torch
import transformers

# The packages' own __init__ files import spaCy, NLTK and more, which these estimators don't use.
for package in ("lm_polygraph", "lm_polygraph.utils", "lm_polygraph.estimators"):
    sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
ESTIMATORS = {
    "max_probability": "MaximumSequenceProbability",
    "perplexity": "Perplexity",
    "token_entropy": "MeanTokenEntropy",
    "self_certainty": "SelfCertainty",
}

name, rows = json.load(sys.stdin)
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
stats = {"greedy_log_probs": [], "greedy_log_likelihoods": [], "entropy": []}
for prompt, answer in rows:
    # The answers are greedy, so this gives the very distributions that generating them did.
    ids, start = tokenizer(f"{prompt} {answer}")["input_ids"], len(tokenizer(prompt)["input_ids"])
    with torch.no_grad():
        log_p = (
            model(torch.tensor([ids]), logits_to_keep=len(ids) - start + 1)
            .logits[0, :-1]
            .log_softmax(-1)
        )
    stats["greedy_log_probs"].append(log_p.numpy())
    stats["greedy_log_likelihoods"].append(log_p[range(len(log_p)), ids[start:]].tolist())
    stats["entropy"].append((-log_p.exp() * log_p).sum(-1).tolist())
estimators = {
    own: getattr(importlib.import_module(f"lm_polygraph.estimators.{module}"), own)
    for module, own in ESTIMATORS.items()
}
json.dump(
    {own: list(map(float, estimator()(stats))) for own, estimator in estimators.items()}, sys.stdout
)
