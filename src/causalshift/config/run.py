"""The `run:` section: where fits run. No stage depends on it, so changing it alone reruns nothing."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StrictBool, field_validator, model_validator

from causalshift.config.base import Options

# sbatch's names for what has a key of its own.
_HAS_A_KEY = {
    "partition": "partition",
    "account": "account",
    "time": "minutes",
    "mem": "memory_gb",
    "cpus-per-task": "cpus",
    "gpus": "gpus",
}
# With any of these, a job could not be found again, or would not run once and in the project's folder.
_RESERVED = (
    *("array", "chdir", "clusters", "error", "job-name", "nodes", "ntasks", "ntasks-per-node", "open-mode", "output"),
    *("parsable", "quiet", "signal", "test-only", "wait", "wrap"),
)


def _one_line(text: str) -> str:
    """A line break would end the script's #SBATCH comment, and the shell would run the rest."""
    if not text or not text.isprintable():
        raise ValueError(f"this must be one line of text, not {text!r}")
    return text


_Line = Annotated[str, AfterValidator(_one_line)]


class SlurmOptions(Options):
    """What each job asks of Slurm. None leaves the choice to the cluster; `options` are further sbatch options."""

    partition: _Line | None = None
    account: _Line | None = None
    minutes: int = Field(default=240, ge=1)
    memory_gb: float | None = Field(default=None, gt=0)
    cpus: int = Field(default=1, ge=1)
    gpus: int = Field(default=0, ge=0)
    at_once: int = Field(default=64, ge=1)
    array_size: int = Field(default=1000, ge=1)
    options: dict[str, StrictBool | str] = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _sbatch_options(cls, options: dict[str, bool | str]) -> dict[str, bool | str]:
        for name, value in options.items():
            if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
                raise ValueError(f"{name!r} is not the long name of an sbatch option, such as mail-type")
            # sbatch takes the start of a name for the whole.
            if key := next((key for full, key in _HAS_A_KEY.items() if full.startswith(name)), None):
                raise ValueError(f"set run.slurm.{key} instead of {name}")
            if any(full.startswith(name) for full in _RESERVED):
                raise ValueError(f"{name} cannot be set, since causalshift submits and follows the jobs")
            _one_line(str(value))
        return options


class RunOptions(Options):
    """Each fit is spread over `ranks` processes. On this machine `workers` fits run at a time."""

    executor: Literal["local", "slurm"] = "local"
    workers: int = Field(default=0, ge=0)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    ranks: int = Field(default=1, ge=1, le=64)
    slurm: SlurmOptions = SlurmOptions()

    @field_validator("device", mode="before")
    @classmethod
    def _not_apples(cls, device: object) -> object:
        if device == "mps":
            raise ValueError("Apple's GPUs (mps) are not supported. Write cpu")
        return device

    @model_validator(mode="after")
    def _no_idle_gpus(self) -> "RunOptions":
        if self.executor == "slurm" and self.device == "cpu" and self.slurm.gpus:
            raise ValueError("slurm.gpus asks for GPUs, and device is cpu. Change one of them")
        return self

    def device_type(self) -> str:
        """Where fits train, "cuda" or "cpu". Under Slurm the submitting machine's hardware says nothing about that."""
        if self.device != "auto":
            return self.device
        if self.executor == "slurm":
            return "cuda" if self.slurm.gpus else "cpu"
        import torch

        return "cuda" if torch.cuda.is_available() else "cpu"

    def in_process(self) -> "RunOptions":
        """The options for work that stays in this process, on a machine that may lack the GPUs of Slurm's nodes."""
        changes = {"device": "auto", "ranks": 1} if self.executor == "slurm" and self.device_type() == "cuda" else {}
        return self.model_copy(update={"executor": "local", "workers": 1, **changes})
