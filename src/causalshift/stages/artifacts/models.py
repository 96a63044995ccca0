"""Trained methods under models/. Nothing here imports torch.

<method>/method.json                  how its checkpoints were chosen, notes, and a list of its fits
<method>/<held-out>/seed-<n>/         model.json and model.safetensors: the chosen checkpoint
                                      causal.json and causal.safetensors: its decoder and graph, if it has them
                                      fit.json and validation.safetensors: its plan, and its results at each check
                                      backbone/: its tuned backbone, if it has one
                                      <rule>-<n>/: the same again, for each model that one of `search.rules` needs
"""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from safetensors.numpy import load_file

from causalshift.config.names import ABLATION, ORACLE, RESERVED
from causalshift.config.search import Rule
from causalshift.data.store.prepared import Split
from causalshift.errors import CausalShiftError
from causalshift.files import atomic_folder, read_json, write_json
from causalshift.keys import slug
from causalshift.stages import layout

FORMAT = 1
STATE = "state.safetensors"
# A finished fit's folders for its last checkpoint and for SWAD's average.
LAST, AVERAGED = "last", "swad"


class Chosen(NamedTuple):
    """A finished fit in the work folder. `rules` holds each further rule's choice, or the oracle's candidates."""

    split: Split
    seed: int
    folder: Path
    draw: int = 0
    rules: Mapping[str, Sequence[Path]] = {}


@dataclass(frozen=True)
class StoredFit:
    """`holdout` is the split's name, and `folder` is what `load_model` reads."""

    method: str
    holdout: str
    seed: int
    folder: Path
    draw: int = 0
    rules: Mapping[str, tuple[Path, ...]] = field(default_factory=dict, hash=False)

    def record(self) -> dict[str, Any]:
        return read_json(self.folder / "fit.json", FORMAT)

    def validation(self) -> dict[str, np.ndarray]:
        """For the validation rows in order: the chosen model's `predictions` [n], and `correct` [checks, n]."""
        return load_file(self.folder / "validation.safetensors")


@dataclass(frozen=True)
class StoredMethod:
    """A stage that was switched off stores no fits: `passes_on` names the one whose fits it lists."""

    name: str
    selection: str
    notes: tuple[str, ...]
    passes_on: str | None
    fits: tuple[StoredFit, ...]

    def find(self, holdout: str, seed: int) -> StoredFit | None:
        """None where the method was skipped, which `notes` explains."""
        return next((fit for fit in self.fits if (fit.holdout, fit.seed) == (holdout, seed)), None)


def method_folder(name: str) -> Path:
    if name in ABLATION:
        return layout.MODELS / "ablation" / name.removeprefix("ablation-")
    return layout.MODELS / name if name in RESERVED else layout.MODELS / "compare" / slug(name)


def read_method(name: str) -> StoredMethod:
    path = method_folder(name) / "method.json"
    if not path.is_file():
        raise CausalShiftError(f"There is no trained {name!r} in {path.parent}. Run `causalshift repro`.")
    stored = read_json(path, FORMAT)
    home = method_folder(stored["passes_on"] or name)
    fits = []
    for fit in stored["fits"]:
        rules = {rule: tuple(home / each for each in places) for rule, places in fit.get("rules", {}).items()}
        fits.append(StoredFit(name, fit["holdout"], fit["seed"], home / fit["folder"], fit.get("draw", 0), rules))
    return StoredMethod(name, stored["selection"], tuple(stored["notes"]), stored["passes_on"], tuple(fits))


def selection_name(select: str, oracle: bool = False) -> str:
    """The `selection` column of the results."""
    return ORACLE if oracle else select if select in ("last", "swad") else f"val_{select}"


def copy_fit(source: Path, target: Path, with_state: bool = False) -> None:
    """One model with its records, or `with_state` all of a fit. Contents alone: DVC's files may be read-only."""
    left = (
        None if with_state else shutil.ignore_patterns(STATE, LAST, AVERAGED, *(f"{rule}-*" for rule in get_args(Rule)))
    )
    shutil.copytree(source, target, ignore=left, copy_function=shutil.copyfile, dirs_exist_ok=True)


def write_method(
    out: Path,
    name: str,
    selection: str,
    fits: Iterable[Chosen],
    notes: Sequence[str] = (),
    with_state: bool = False,
) -> None:
    """Copy finished fits from the work folder. `with_state` lets later stages go on."""
    with atomic_folder(out) as folder:
        listed = []
        for split, seed, finished, draw, rules in fits:
            place = f"{split.folder}/seed-{seed}"
            copy_fit(finished, folder / place, with_state)
            others = {rule: [f"{place}/{rule}-{number}" for number in range(len(rules[rule]))] for rule in rules}
            for rule, places in others.items():
                for source, target in zip(rules[rule], places, strict=True):
                    copy_fit(source, folder / target)
            key = read_json(finished / "fit.json", FORMAT)["key"]
            listed.append(
                {"holdout": split.name, "seed": seed, "folder": place, "key": key, "draw": draw, "rules": others}
            )
        described = {"format": FORMAT, "method": name, "selection": selection, "notes": list(notes), "passes_on": None}
        write_json(folder / "method.json", described | {"fits": listed})


def pass_on(name: str, previous: str, reason: str) -> None:
    """Write the marker of a stage that does not train. It lists the fits it passes on, so DVC sees them change."""
    stored = read_json(method_folder(previous) / "method.json", FORMAT)
    with atomic_folder(method_folder(name)) as folder:
        changes = {"method": name, "notes": [reason], "passes_on": stored["passes_on"] or previous}
        write_json(folder / "method.json", stored | changes)
