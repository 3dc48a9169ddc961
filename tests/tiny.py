"""Tiny random models and a toy task that they can learn."""

import random

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

SPECIALS = ["<s>", "<pad>", "</s>"]
SMALL = {
    "vocab_size": 259,
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "max_position_embeddings": 640,
    "initializer_range": 0.1,
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
}
GROUPED = SMALL | {"num_key_value_heads": 2, "head_dim": 8}
GEMMA = GROUPED | {
    "sliding_window": 48,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
}
VISION = {
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "image_size": 16,
    "patch_size": 8,
}
CAUSAL = {
    "llama": ("llama", GROUPED),
    "mistral": ("mistral", GROUPED | {"sliding_window": 64}),
    "gpt2": ("gpt2", {key: value for key, value in SMALL.items() if key != "intermediate_size"}),
    "gemma3": ("gemma3_text", GEMMA | {"final_logit_softcapping": 2.0}),
    "gemma3-nested": (
        "gemma3",
        {"text_config": GEMMA, "vision_config": VISION, "mm_tokens_per_image": 4},
    ),
    "qwen": ("qwen3", GROUPED),
    "qwen2": ("qwen2", GROUPED),
    "wide": ("llama", GROUPED | {"hidden_size": 64, "intermediate_size": 128, "head_dim": 16}),
    "deep": ("llama", GROUPED | {"num_hidden_layers": 36}),
    "bloom": ("bloom", {"vocab_size": 259, "hidden_size": 32, "n_layer": 3, "n_head": 4}),
    "convolving": ("lfm2", GROUPED | {"layer_types": ["conv", "full_attention", "conv"]}),
}
RECURRENT = {
    "mamba": ("mamba", {"vocab_size": 259, "hidden_size": 32, "num_hidden_layers": 2}),
    "qwen3.5": (
        "qwen3_5_text",
        GROUPED
        | {"layer_types": ["linear_attention", "full_attention", "linear_attention"]}
        | {f"linear_{part}_head_dim": 8 for part in ("key", "value")}
        | {f"linear_num_{part}_heads": 2 for part in ("key", "value")},
    ),
}
ODD = {
    "opt-350m": (
        "opt",
        {key: SMALL[key] for key in SMALL if key not in ("intermediate_size", "initializer_range")}
        | {"word_embed_proj_dim": 16, "ffn_dim": 48, "do_layer_norm_before": False},
    ),
}
ENCODERS = {
    "camembert": ("camembert", SMALL | {"max_position_embeddings": 514}),
    "xlm-roberta": ("xlm-roberta", SMALL),
    "modernbert": (
        "modernbert",
        SMALL | {"cls_token_id": 0, "sep_token_id": 2, "local_attention": 16},
    ),
    "albert": ("albert", SMALL | {"embedding_size": 16}),
    "deberta": (
        "deberta-v2",
        SMALL
        | {
            "relative_attention": True,
            "share_att_key": True,
            "pos_att_type": ["p2c", "c2p"],
            "position_buckets": 16,
            "norm_rel_ebd": "layer_norm",
            "position_biased_input": False,
            "hidden_dropout_prob": 0,
        },
    ),
}


def byte_tokenizer(causal, padding_side="right"):
    vocabulary = {
        token: number
        for number, token in enumerate(SPECIALS + sorted(pre_tokenizers.ByteLevel.alphabet()))
    }
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A" if causal else "<s> $A </s>",
        pair="<s> $A </s> $B </s>",
        special_tokens=[("<s>", 0), ("</s>", 2)],
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<s>",
        pad_token="<pad>",
        eos_token="</s>",
        padding_side=padding_side,
    )


def build(name, folder, padding_side="right", seed=0, dtype=torch.float32):
    kind, settings = (CAUSAL | RECURRENT | ODD | ENCODERS)[name]
    torch.manual_seed(seed)
    loader = transformers.AutoModel if name in ENCODERS else transformers.AutoModelForCausalLM
    model = loader.from_config(transformers.AutoConfig.for_model(kind, **settings))
    model.to(dtype).save_pretrained(folder)
    byte_tokenizer(name not in ENCODERS, padding_side).save_pretrained(folder)
    return str(folder)


def toy_rows(count, seed=0):
    """An answer is wrong when it names a number, and the number is its span."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        word = "".join(
            rng.choices("0123456789" if number % 2 else "abcdefghij", k=rng.randint(3, 6))
        )
        before = rng.choice(["It is ", "That would be ", "I would say "])
        rows.append(
            {
                "id": f"r{number}",
                "lang": "en",
                "question": f"What is item {seed} {number // 2} called?",
                "answer": f"{before}{word}, then.",
                "label": number % 2,
                "spans": [[len(before), len(before) + len(word)]] * (number % 2),
            }
        )
    return rows


def toy_claim_rows(count, seed=0):
    """Two prices from a list of three. In a wrong answer, one of them is changed."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        things = rng.sample(["pen", "cup", "hat", "map", "bag", "lamp", "rug", "fan"], 3)
        prices = rng.sample(range(11, 99), 4)
        passages = [
            f"A {thing} costs ${price}." for thing, price in zip(things, prices, strict=False)
        ]
        second = f"A {things[1]} costs ${prices[3 if number % 2 else 1]}."
        answer = f"{passages[0]} {second}"
        rows.append(
            {
                "lang": "en",
                "context": passages,
                "answer": answer,
                "label": number % 2,
                "spans": [[len(answer) - 4, len(answer) - 1]] * (number % 2),
                "passage": 1,
            }
        )
    return rows
