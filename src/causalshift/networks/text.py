"""A pretrained text encoder with its tokeniser. transformers is imported only when one is loaded."""

import inspect
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, PositiveInt
from torch import Tensor, nn

from causalshift.data.store.tokens import PADDING, SEGMENTS, padded
from causalshift.errors import CausalShiftError
from causalshift.files import write_json
from causalshift.keys import digest
from causalshift.networks.full_precision import full_precision
from causalshift.networks.one_dnn import through_one_dnn
from causalshift.networks.pooling import Pooling, declared_pooling, pool
from causalshift.networks.weights import disk_errors, weights_digest

FORMAT = 4
# A second call of the encoder pays on a CPU when it saves this many padding tokens.
LEAST_SAVING = 250
_RATE = re.compile("dropout|pdrop")
MOST_TOKENS = {"cpu": 4096, "cuda": 65536}


def similar_lengths(lengths: np.ndarray, least_saving: float, most_tokens: int) -> list[int]:
    """The sizes of the runs into which to cut falling lengths [n], each to be padded to its first."""
    saved = (lengths[0] - lengths) * np.arange(len(lengths), 0, -1)
    cut = int(saved.argmax())
    if saved[cut] < least_saving:
        if len(lengths) == 1 or lengths[0] * len(lengths) <= most_tokens:
            return [len(lengths)]
        cut = len(lengths) // 2
    return [
        size for part in (lengths[:cut], lengths[cut:]) for size in similar_lengths(part, least_saving, most_tokens)
    ]


def most_positions(network: Any) -> int | None:
    """RoBERTa and its kin count positions from after their padding's index, so 514 of them hold 512 tokens."""
    positions = getattr(network.config, "max_position_embeddings", 0)
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return None if positions <= 0 else positions if padding is None else positions - padding - 1


class Description(BaseModel):
    """backbone.json. Format 2 gave `segments` to every network that has an argument for them, GPT-2 included."""

    name: str
    max_tokens: PositiveInt
    segments: bool = True
    pooling: Pooling = Pooling()


class TextBackbone(nn.Module):
    """Tokens [B, L] as `data.tokens` codes them, to features [B, width]: the last layer, pooled over tokens."""

    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        name: str,
        max_tokens: int,
        segments: bool | None = None,
        pooling: Pooling | None = None,
    ) -> None:
        super().__init__()
        self.network, self.tokenizer, self.name, self.pooling = network, tokenizer, name, pooling or Pooling()
        self._cut_at = min(max_tokens, tokenizer.model_max_length, most_positions(network) or max_tokens)
        self.max_tokens = self._cut_at
        prompt = tokenizer(self.pooling.prompt)["input_ids"] if self.pooling.prompt else []
        if len(prompt) >= self._cut_at:
            raise CausalShiftError(
                f"The backbone {name} puts {self.pooling.prompt!r} before each text, which leaves none of the "
                f"{self._cut_at} tokens. Raise backbone.max_tokens."
            )
        # A closing token such as [SEP] comes after the text, and not after the prompt.
        self._skipped = 0
        if prompt and not self.pooling.include_prompt:
            self._skipped = len(prompt) - (prompt[-1] in tokenizer.all_special_ids)
        # GPT-2 has no vectors for segments, and would add those of its first two words.
        has_own = any(re.search("token_type|seg_embed", name) for name, _ in network.named_parameters())
        takes = "token_type_ids" in inspect.signature(network.forward).parameters
        self._segments = takes and (has_own if segments is None else segments)
        self.eval()
        try:
            self.width = self.extract([("a",)]).shape[1]
        except (RuntimeError, ValueError, TypeError, AttributeError, LookupError, NotImplementedError) as error:
            raise CausalShiftError(f"The backbone {name} cannot be run as a text encoder: {error}") from error

    def tokenize(self, texts: Sequence[tuple[str, ...]]) -> tuple[Tensor, np.ndarray]:
        """Tokens [n, L] of single texts or of pairs, and which [n] were cut. The longer field is cut first."""
        rows, too_long = self.token_rows(texts)
        return torch.from_numpy(padded(rows)), too_long

    def token_rows(self, texts: Sequence[tuple[str, ...]]) -> tuple[list[np.ndarray], np.ndarray]:
        def encode(some: Sequence[tuple[str, ...]], most: int) -> list[np.ndarray]:
            # A text that spells out [SEP] stays text.
            coded = self.tokenizer(
                *map(list, zip(*some, strict=True)), truncation=True, max_length=most, split_special_tokens=True
            )
            segments = coded.get("token_type_ids", [0] * len(some))
            rows = [
                np.array(ids, np.int32) * SEGMENTS + each
                for ids, each in zip(coded["input_ids"], segments, strict=True)
            ]
            return [row.astype(np.int32) if len(row) else np.zeros(1, np.int32) for row in rows]

        texts = [(self.pooling.prompt + first, *rest) for first, *rest in texts]
        rows = encode(texts, self._cut_at + 1)
        too_long = np.array([len(row) > self._cut_at for row in rows])
        if places := np.flatnonzero(too_long).tolist():
            for place, row in zip(places, encode([texts[place] for place in places], self._cut_at), strict=True):
                rows[place] = row
        return rows, too_long

    def forward(self, tokens: Tensor) -> Tensor:
        """A batch is run in parts of similar length, so it can be drawn at random and still hold little padding."""
        lengths, order = (tokens != PADDING).sum(1).sort(descending=True, stable=True)
        kind, tokens = tokens.device.type, tokens[order].long()
        sizes = similar_lengths(lengths.cpu().numpy(), LEAST_SAVING if kind == "cpu" else np.inf, MOST_TOKENS[kind])
        # One look-up for all parts: each would make a gradient the size of the vocabulary.
        table, ids = self.network.get_input_embeddings(), tokens.clamp_min(0) // SEGMENTS
        embedded = table(ids).split(sizes) if torch.is_grad_enabled() else map(table, ids.split(sizes))
        features = []
        for part, vectors, length in zip(tokens.split(sizes), embedded, lengths.split(sizes), strict=True):
            part, vectors = part[:, : int(length[0])], vectors[:, : int(length[0])]
            mask = part != PADDING
            segments = {"token_type_ids": part.clamp_min(0) % SEGMENTS} if self._segments else {}
            hidden = self.network(inputs_embeds=vectors, attention_mask=mask.long(), **segments).last_hidden_state
            pooled = [pool(hidden.float(), length, mode, self._skipped) for mode in self.pooling.modes]
            features.append(torch.cat(pooled, 1))
        return torch.cat(features)[order.argsort()]

    @torch.no_grad()
    def extract(self, texts: Sequence[tuple[str, ...]]) -> np.ndarray:
        """Features float32 [n, width], on the encoder's device."""
        with full_precision(self.network.device), through_one_dnn(self.network.device):
            return self(self.tokenize(texts)[0].to(self.network.device)).cpu().numpy()

    def identity(self) -> str:
        """A hash of all that decides the features, but not the name."""
        from causalshift.networks.backbone_transformers import settings

        words = self.tokenizer.get_vocab(), self.token_rows([("Aé b, Ç", "d")])[0][0].tolist()
        network = settings(self.network), weights_digest(self.network)
        return digest(self._segments, self.pooling.model_dump(), self.max_tokens, words, network)

    def save(self, folder: Path) -> None:
        """Write what `load_backbone` reads. transformers can load the folder too."""
        from causalshift.networks.backbone_transformers import save_transformers

        described = Description(
            name=self.name, max_tokens=self.max_tokens, segments=self._segments, pooling=self.pooling
        )
        write_json(folder / "backbone.json", {"format": FORMAT, "reads": "text", **described.model_dump()})
        with disk_errors(folder):
            save_transformers(self.network, folder)
            self.tokenizer.save_pretrained(folder)


def load_text_backbone(folder: Path, stored: Description) -> TextBackbone:
    """As it was saved, whatever the model that it came from asks for today."""
    encoder = open_text_backbone(stored.name, str(folder), stored.max_tokens, None, stored.segments, stored.pooling)
    # An export is checked against this figure, and an earlier one may count all of RoBERTa's positions.
    encoder.max_tokens = stored.max_tokens
    return encoder


def open_text_backbone(
    name: str,
    source: str,
    max_tokens: int,
    dropout: float | None = None,
    segments: bool | None = None,
    pooling: Pooling | None = None,
) -> TextBackbone:
    """From a hub name or a folder, by default pooled as it asks. Code that comes with a model is never run."""
    from causalshift.networks.backbone_transformers import load_tokenizer, load_transformers

    network = load_transformers(source, "input_ids")
    if dropout is not None:
        # Fits load the encoder as it was stored, and so build its layers from these.
        rates = [key for key, rate in network.config.to_dict().items() if _RATE.search(key) and type(rate) is float]
        network.config.update(dict.fromkeys(rates, dropout))
    tokenizer = load_tokenizer(source)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise CausalShiftError(f"The backbone {name} has no vocabulary. Save its tokeniser into the same folder.")
    return TextBackbone(network, tokenizer, name, max_tokens, segments, pooling or declared_pooling(source))
