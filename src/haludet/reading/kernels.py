"""Our faster attention and products, used only where they give what the stock model gives."""

import copy
from typing import Any

import torch
from torch import nn

from haludet.errors import first_line
from haludet.progress import log
from haludet.reading.deberta import speed_up_deberta
from haludet.reading.products import mix_precisions

_TOKENS = 12
_EXACT_GAP, _ROUNDED_GAP = 1e-3, 0.05


def speed_up(model: Any, window: int, products: torch.dtype | None) -> None:
    """`products` is the precision of matrix products, for a model whose other steps use float32."""
    if products:
        mix_precisions(model, products)
    speed_up_deberta(model.base_model, window)


def _miniature(model: Any, blocks: nn.ModuleList) -> Any:
    """A float32 copy with only the first words and layers. DeBERTa's last layer has its own path."""
    words = model.get_input_embeddings().weight
    layers = 2 if model.config.model_type == "deberta-v2" else 1
    few_words, few_blocks = nn.Parameter(words[: 2 * _TOKENS].clone()), nn.ModuleList()
    smaller = {id(words): few_words, id(blocks): few_blocks}
    miniature = copy.deepcopy(model.base_model, smaller)
    few_blocks.extend(copy.deepcopy(blocks[:layers], smaller))
    miniature.get_input_embeddings().padding_idx = None
    return miniature.float()


@torch.no_grad()
def gives_stock_results(model: Any, blocks: nn.ModuleList, products: torch.dtype | None) -> bool:
    """Tried on a miniature, because a new torch or transformers may change what we rely on."""
    ids = torch.arange(2 * _TOKENS, device=model.device).view(2, -1)
    is_real = ids < 2 * _TOKENS - 3
    try:
        miniature = _miniature(model, blocks)
        stock = miniature(ids, attention_mask=is_real.long())[0][is_real]
        speed_up(miniature, _TOKENS, products)
        ours = miniature(ids, attention_mask=is_real.long())[0][is_real]
    except Exception as error:
        fault = f"fail ({first_line(error)})"
    else:
        gap = float((ours - stock).norm() / stock.norm())
        if gap < (_ROUNDED_GAP if products == torch.bfloat16 else _EXACT_GAP):
            return True
        fault = f"differ from the stock ones by {gap:.1%}"
    log.warning(f"The faster kernels {fault}, so {model.name_or_path} runs without them.")
    return False
