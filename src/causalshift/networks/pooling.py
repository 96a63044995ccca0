"""How a text encoder's tokens become one vector, and what is put before a text, as sentence-transformers has it."""

import json
import re
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor

from causalshift.config.base import first_fault
from causalshift.errors import CausalShiftError

Mode = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
# Older releases of sentence-transformers write a switch for each mode, and join the vectors in this order.
SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# The encoders that are used when none is named. The hub need not be asked about them.
PLAIN = ("sentence-transformers/all-MiniLM-L6-v2", "google/bert_uncased_L-2_H-128_A-2")
# Only E5's model card says that features need its prefix. The name is the hub's, a folder's, or that in the cache.
E5 = re.compile(r"(^|[/_-])e5-(small|base|large)(-v2|-unsupervised)?(/snapshots/\w+)?$", re.IGNORECASE)
E5_PROMPT = "query: "


class Pooling(BaseModel):
    """The vectors of several `modes` are joined. Without `include_prompt`, the prompt's tokens are not pooled."""

    model_config = ConfigDict(frozen=True)

    modes: tuple[Mode, ...] = Field(default=("mean",), min_length=1)
    prompt: str = ""
    include_prompt: bool = True


def pool(hidden: Tensor, lengths: Tensor, mode: Mode, skipped: int = 0) -> Tensor:
    """[B, d] from hidden [B, L, d], over each row's first `lengths` [B] tokens but for the first `skipped`."""
    rows, places = torch.arange(len(hidden), device=hidden.device), torch.arange(hidden.shape[1], device=hidden.device)
    first, last = (lengths - 1).clamp_max(skipped), lengths - 1
    if mode in ("cls", "lasttoken"):
        return hidden[rows, first if mode == "cls" else last]
    mask = ((places >= first[:, None]) & (places <= last[:, None]))[..., None]
    if mode == "max":
        return hidden.masked_fill(~mask, -torch.inf).amax(1)
    weights = mask * (places[:, None] + 1) if mode == "weightedmean" else mask
    total = weights.sum(1)
    return (hidden * weights).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


def declared_pooling(source: str) -> Pooling:
    """What a hub model or a folder asks for. One that asks for nothing gets the mean over its tokens."""
    if source in PLAIN and not Path(source).is_dir():
        return Pooling()
    prompt = E5_PROMPT if E5.search(Path(source).as_posix()) else ""
    file = "modules.json"
    try:
        if (modules := _read(source, file)) is None:
            return Pooling(prompt=prompt)
        folders = [module["path"] for module in modules if module["type"].rpartition(".")[2] == "Pooling"]
        general = _read(source, file := "config_sentence_transformers.json") or {}
        if general.get("default_prompt_name"):
            prompt = general["prompts"][general["default_prompt_name"]]
        if not folders:
            return Pooling(prompt=prompt)
        if (own := _read(source, file := Path(folders[0], "config.json").as_posix())) is None:
            raise CausalShiftError(f"The backbone {source} lacks {file}, which its modules.json names. Copy it whole.")
        modes = own.get("pooling_mode") or [mode for switch, mode in SWITCHES.items() if own.get(switch)] or "mean"
        modes = [modes] if isinstance(modes, str) else modes
        return Pooling.model_validate(own | {"modes": modes, "prompt": prompt})
    except (json.JSONDecodeError, UnicodeError, ValidationError, LookupError, TypeError, AttributeError) as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else f"{type(error).__name__}: {error}"
        raise CausalShiftError(f"Cannot use {file} of the backbone {source}: {cause}.") from error


def _read(source: str, name: str) -> Any:
    from causalshift.networks.hub import optional_file

    path = optional_file(source, name)
    return json.loads(path.read_bytes()) if path else None
