"""The `run:` section: where fits run. No stage depends on it, so changing it retrains nothing."""

from typing import Literal

from pydantic import Field

from causalshift.config.base import Options


class RunOptions(Options):
    """`workers` fits run at a time, and each is spread over `ranks` processes."""

    workers: int = Field(default=0, ge=0)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    ranks: int = Field(default=1, ge=1, le=64)
