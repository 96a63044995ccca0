"""Trained methods under models/. Nothing here imports torch.

<method>/method.json                  how its checkpoints were chosen, notes, and a list of its fits
<method>/search.json                  what each candidate tried and scored, where there was a choice
<method>/<held-out>/seed-<n>/         the chosen fit, as `training.fitted` describes it; `invariant` adds cut.json
                                      <rule>-<n>/: the same again, for each model that one of `search.rules` needs
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from causalshift.config.names import ABLATION, RESERVED
from causalshift.errors import CausalShiftError
from causalshift.execution.cache import cached
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder, read_json, write_json
from causalshift.keys import slug
from causalshift.methods.trained import Chosen, Trained
from causalshift.stages import layout
from causalshift.training.fitted import Fitted

FORMAT = 1


def method_folder(name: str) -> Path:
    if name in ABLATION:
        return layout.MODELS / "ablation" / name.removeprefix("ablation-")
    return layout.MODELS / name if name in RESERVED else layout.MODELS / "compare" / slug(name)


def read_method(name: str) -> Trained:
    path = method_folder(name) / "method.json"
    if not path.is_file():
        raise CausalShiftError(f"There is no trained {name!r} in {path.parent}. Run `causalshift repro`.")
    stored = read_json(path, FORMAT)
    home, fits = method_folder(stored["passes_on"] or name), []
    for fit in stored["fits"]:
        rules = {rule: [Fitted(home / each) for each in places] for rule, places in fit.get("rules", {}).items()}
        fits.append(Chosen(home / fit["folder"], name, fit["holdout"], fit["seed"], fit.get("draw", 0), rules))
    return Trained(name, stored["selection"], fits, stored["notes"], passes_on=stored["passes_on"])


def read_cut(fit: Chosen | None) -> dict[str, Any]:
    """Empty where the invariant stage was switched off."""
    return read_json(fit.folder / "cut.json", FORMAT) if fit and (fit.folder / "cut.json").is_file() else {}


def write_method(trained: Trained, out: Path | None = None, with_state: bool = False) -> None:
    """Copy finished fits from the work folder. `with_state` lets later stages go on."""
    with atomic_folder(out or method_folder(trained.name)) as folder:
        listed = []
        for fit in trained.fits:
            place = f"{slug(fit.holdout)}/seed-{fit.seed}"
            fit.copy(folder / place, with_state)
            rules = {rule: [f"{place}/{rule}-{at}" for at in range(len(fit.rules[rule]))] for rule in fit.rules}
            for rule, places in rules.items():
                for other, target in zip(fit.rules[rule], places, strict=True):
                    other.copy(folder / target)
            who = {"holdout": fit.holdout, "seed": fit.seed, "folder": place}
            listed.append(who | {"key": fit.record()["key"], "draw": fit.draw, "rules": rules})
        described = {"format": FORMAT, "method": trained.name, "selection": trained.selection, "notes": trained.notes}
        write_json(folder / "method.json", described | {"passes_on": None, "fits": listed})
        if trained.tried:
            write_json(folder / "search.json", {"format": FORMAT, "candidates": trained.tried})


def write_methods(stage: str, several: Sequence[Trained]) -> None:
    with atomic_folder(layout.MODELS / stage) as out:
        write_json(out / "methods.json", {"format": FORMAT, "methods": [trained.name for trained in several]})
        for trained in several:
            write_method(trained, out / method_folder(trained.name).name)


def adopt(stage: str, runtime: Runtime) -> None:
    """Put an earlier stage's fits into the work folder, which lacks them after `dvc pull` or `causalshift clean`."""
    for fit in read_method(stage).fits:
        cached(runtime.path("fits", fit.record()["key"]), partial(fit.copy, with_state=True))


def pass_on(name: str, previous: str, reason: str) -> None:
    """Write the marker of a stage that does not train. It lists the fits it passes on, so DVC sees them change."""
    stored = read_json(method_folder(previous) / "method.json", FORMAT)
    with atomic_folder(method_folder(name)) as folder:
        changes = {"method": name, "notes": [reason], "passes_on": stored["passes_on"] or previous}
        write_json(folder / "method.json", stored | changes)
