"""The `backbone:` section of params.yaml."""

from typing import Annotated

from pydantic import Field, StringConstraints, model_validator

from causalshift.config.base import Options

SMALL_NETWORKS = ("cnn", "mlp", "convnet")
# For inputs that are features already.
NO_BACKBONE = "none"

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class BackboneOptions(Options):
    """Which network turns an image or a text into features.

    `name` is `cnn`, `mlp` or `convnet` (trained from scratch), a timm or transformers name, a folder of either kind,
    a weights file, or `none`. `architecture` is the timm or torchvision name of what a weights file holds. `tune` is
    false, true, or the first layer to train. `text_dropout` replaces a text encoder's own rates while it is tuned.
    `int8` runs a frozen image backbone in 8-bit integers.
    """

    name: _Text = "cnn"
    architecture: _Text | None = None
    tune: bool | _Text = False
    max_tokens: int = Field(default=128, ge=8, le=8192)
    text_dropout: float | None = Field(default=None, ge=0, lt=1)
    int8: bool = False

    @model_validator(mode="after")
    def _has_weights_to_tune(self) -> "BackboneOptions":
        if self.tune and not self.pretrained:
            raise ValueError(
                f"tune is for a pretrained backbone, and {self.name} is trained from scratch. Set it to false"
            )
        if self.int8 and (self.tune or not self.pretrained):
            raise ValueError("int8 is for a pretrained backbone that is not tuned. Set it to false")
        return self

    @property
    def pretrained(self) -> bool:
        """Whether there are weights to load, rather than a small network to train from scratch."""
        return self.name not in (*SMALL_NETWORKS, NO_BACKBONE)
