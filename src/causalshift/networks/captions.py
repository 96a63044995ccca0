"""How well words describe images, by an image-text model such as SigLIP.

vocabulary.npy holds the default model's vectors for vocabulary.txt, which would take minutes to work out. They are
`np.rint(127 * v / abs(v).max(1, keepdims=True))` as int8, for `v = Captioner(name).encode(vocabulary())` and
the name google/siglip-base-patch16-224.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from causalshift.errors import CausalShiftError
from causalshift.files import located
from causalshift.networks.backbone import Backbone, Description
from causalshift.networks.backbone_inference import extract_features
from causalshift.networks.backbone_transformers import load_plainly, load_tokenizer, normalisation, plain_config, quiet
from causalshift.networks.hub import is_connection_fault

HERE = Path(__file__).parent
PROMPT = "a photo of {}."
LOADING_FAULTS = (OSError, ValueError, ImportError, AttributeError)


def vocabulary() -> list[str]:
    return re.split(r", |\n", (HERE / "vocabulary.txt").read_text(encoding="utf-8").strip())


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors.astype(np.float32), axis=-1, keepdims=True)


def _pooled(output: Any) -> Tensor:
    return getattr(output, "pooler_output", output)


class _Sight(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Tensor:
        return _pooled(self.model.get_image_features(pixel_values=pixels))


class Captioner:
    """Images and words as vectors in one space."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModel

        source = str(located(name)) if located(name).exists() else name
        try:
            with quiet(), torch.random.fork_rng(devices=[]):
                self._model = load_plainly(AutoModel, source, config := plain_config(source))
                self._tokenizer = load_tokenizer(source)
            size, scaling = config.vision_config.image_size, normalisation(source, config)
        except Exception as error:
            if not isinstance(error, LOADING_FAULTS) and not is_connection_fault(error):
                raise
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise CausalShiftError(f"Cannot load {name} as an image-text model: {cause}") from error
        # That library's networks return their features as they are.
        described = Description(name=name, library="timm", architecture=config.model_type, size=size, **scaling)
        self._sight = Backbone(_Sight(self._model), described)

    @cached_property
    def identity(self) -> str:
        return self._sight.identity()

    def see(self, images: np.ndarray) -> np.ndarray:
        """[n, d] from uint8 [n, H, W, 3]."""
        size = (self._sight.size,) * 2
        return extract_features(
            self._sight, np.stack([np.asarray(Image.fromarray(each).resize(size)) for each in images])
        )

    @torch.no_grad()
    def encode(self, words: Sequence[str]) -> np.ndarray:
        """[n, d]. SigLIP was trained on texts that are padded to its full length."""
        length = self._model.config.text_config.max_position_embeddings
        prompts = [PROMPT.format(word) for word in words]
        coded = self._tokenizer(prompts, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
        return _pooled(self._model.get_text_features(input_ids=coded["input_ids"])).numpy()

    def stored(self) -> dict[str, np.ndarray]:
        """The vocabulary's vectors, if this is the model that made them."""
        vectors, words = np.load(HERE / "vocabulary.npy"), vocabulary()
        own = unit(self.encode(words[-1:])[0])
        same = own.shape == vectors[-1].shape and own @ unit(vectors[-1]) > 0.98
        return dict(zip(words, vectors, strict=True)) if same else {}
