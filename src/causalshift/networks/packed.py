"""BERT's own arithmetic, arranged for a CPU: dense layers see real tokens only, and padding exists in attention alone.

It reads the weights of a transformers `BertModel`, which stays what is stored and what runs on a GPU.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from causalshift.data.store.tokens import PADDING, SEGMENTS

# A kernel is compiled and kept for each shape, so the tokens are made up to a multiple of this with unused ones.
ROUND_TO = 64


def is_plain_bert(network: Any) -> bool:
    config = network.config
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return type(network).__name__ == "BertModel" and absolute and not config.is_decoder


def dropout(values: Tensor, layer: nn.Dropout) -> Tensor:
    """With the rate rounded to 256ths, one random number serves eight values. torch draws one for each."""
    dropped = min(round(256 * layer.p), 255)
    if not (layer.training and dropped):
        return values
    draws = torch.empty(-(-values.numel() // 8), dtype=torch.int64).random_(-(2**63), None).view(torch.uint8)
    kept = draws[: values.numel()].view(values.shape).to(values.dtype).sub_(dropped - 1).clamp_(0, 1)
    return values * kept.mul_(256 / (256 - dropped))


def mean_hidden(network: Any, tokens: Tensor, sizes: Sequence[int]) -> Tensor:
    """The last layer's mean [B, width] over tokens [B, L] of falling length, which attend in runs of `sizes` texts."""
    real = tokens != PADDING
    texts, positions = real.nonzero(as_tuple=True)
    masks = [part[:, : int(part[0].sum())] for part in real.split(sizes)]
    filled = torch.cat([mask.flatten() for mask in masks])
    # A padded place repeats the token before it, and is masked.
    spread, count = filled.cumsum(0) - 1, len(texts)
    flat, positions, gathered = (
        nn.functional.pad(each, (0, -count % ROUND_TO)) for each in (tokens[real], positions, filled.nonzero()[:, 0])
    )

    tables = network.embeddings
    hidden = tables.word_embeddings(flat // SEGMENTS) + tables.token_type_embeddings(flat % SEGMENTS)
    hidden = dropout(tables.LayerNorm(hidden + tables.position_embeddings(positions)), tables.dropout)
    for layer in network.encoder.layer:
        attention = layer.attention.self
        three = (attention.query, attention.key, attention.value)
        weight, bias = torch.cat([each.weight for each in three]), torch.cat([each.bias for each in three])
        runs = nn.functional.linear(hidden, weight, bias).float().index_select(0, spread)
        runs = runs.split([mask.numel() for mask in masks])
        mixed = torch.cat([_attend(attention, run, mask) for run, mask in zip(runs, masks, strict=True)])
        hidden = _add(layer.attention.output, mixed.index_select(0, gathered), hidden)
        hidden = _add(layer.output, layer.intermediate(hidden), hidden)
    return hidden.new_zeros(len(tokens), hidden.shape[1]).index_add(0, texts, hidden[:count]) / real.sum(
        1, keepdim=True
    )


def _attend(attention: Any, run: Tensor, mask: Tensor) -> Tensor:
    """Queries, keys and values [n L, 3 width] to [n L, width]. Products this small are faster in float32."""
    heads, size = attention.num_attention_heads, attention.attention_head_size
    query, key, value = run.view(*mask.shape, 3, heads, size).permute(2, 0, 3, 1, 4).flatten(1, 2).unbind()
    barred = torch.where(mask, 0.0, -torch.inf).repeat_interleave(heads, 0)[:, None]
    with torch.autocast("cpu", enabled=False):
        shares = torch.baddbmm(barred, query, key.mT, alpha=size**-0.5).softmax(2)
        mixed = dropout(shares, attention.dropout) @ value
    return mixed.unflatten(0, (-1, heads)).transpose(1, 2).reshape(-1, heads * size)


def _add(output: Any, values: Tensor, residual: Tensor) -> Tensor:
    return output.LayerNorm(dropout(output.dense(values).float(), output.dropout) + residual)
