"""A finished fit, as a folder. Nothing here imports torch until a model is asked for.

model.json, model.safetensors       the chosen checkpoint
causal.json, causal.safetensors     its decoder and graph, if it has them
fit.json, validation.safetensors    its plan, and its results at each check
backbone/                           its tuned backbone, if it has one
state.safetensors                   all that is needed to go on training
last/, swad/                        the same again, for its last checkpoint and for SWAD's average
thinned                             a marker in place of backbone/, in a candidate that lost its search
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from safetensors.numpy import load_file

from causalshift.config.search import Rule
from causalshift.data.store.features import BACKBONE_FOLDER
from causalshift.execution.intact import THINNED
from causalshift.files import copy_folder, read_json
from causalshift.training.selection import rank

if TYPE_CHECKING:
    from causalshift.networks.model import Model

FORMAT = 1
STATE, LAST, AVERAGED = "state.safetensors", "last", "swad"


@dataclass(frozen=True)
class Fitted:
    folder: Path

    def record(self) -> dict[str, Any]:
        return read_json(self.folder / "fit.json", FORMAT)

    def rank(self) -> tuple[float, float]:
        """A search keeps the fit whose chosen checkpoint ranks highest."""
        return rank(self.record()["chosen"])

    def rule(self) -> str:
        """What chose its checkpoint: `train.select`, unless the causal modules replaced that."""
        record = self.record()
        return record.get("rule") or record["plan"]["train"]["select"]

    @property
    def thinned(self) -> bool:
        return (self.folder / THINNED).exists()

    def thin(self) -> None:
        """Give up the tuned backbone and keep the records. Another process may be doing the same."""
        (self.folder / THINNED).touch()
        shutil.rmtree(self.folder / BACKBONE_FOLDER, ignore_errors=True)

    def model(self, device: Any = "cpu") -> "Model":
        from causalshift.networks.model import load_model

        return load_model(self.folder).to(device)

    def validation(self) -> dict[str, np.ndarray]:
        """For the validation rows in order: the chosen model's `predictions` [n], and `correct` [checks, n]."""
        return load_file(self.folder / "validation.safetensors")

    def copy(self, target: Path, with_state: bool = False) -> None:
        """One model with its records, or `with_state` all of the fit."""
        others = (STATE, LAST, AVERAGED, *(f"{rule}-*" for rule in get_args(Rule)))
        copy_folder(self.folder, target, () if with_state else others)
