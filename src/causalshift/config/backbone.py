"""The `backbone:` section of params.yaml."""

from typing import Annotated

from pydantic import StringConstraints

from causalshift.config.base import Options

SMALL_NETWORKS = ("cnn", "mlp")

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class BackboneOptions(Options):
    """Which network turns an image into features.

    `name` is `cnn` or `mlp` (trained from scratch), a timm or transformers name, a folder of either kind, or a
    weights file. `architecture` is the timm or torchvision name of what a weights file holds.
    """

    name: _Text = "cnn"
    architecture: _Text | None = None

    @property
    def pretrained(self) -> bool:
        """Whether there are weights to load, rather than a small network to train from scratch."""
        return self.name not in SMALL_NETWORKS
