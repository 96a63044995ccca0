"""The compare stage: every enabled entry under `compare`, with the chain's network and step budget."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from causalshift import layout
from causalshift.config.params import Params
from causalshift.data.store import read_splits
from causalshift.errors import notice
from causalshift.files import atomic_folder, read_json, write_json
from causalshift.training.fit import Fit
from causalshift.training.many import Job, train_all
from causalshift.training.plan import method_plans
from causalshift.training.selection import rank
from causalshift.training.stored import FORMAT, method_folder, selection_name, write_method

Candidates = list[tuple[dict[str, Any], Job]]


def run(params: Params) -> None:
    plans = {name: method_plans(params, name) for name in params.compared}
    searches: dict[str, list[Candidates]] = {name: [] for name in plans}
    notes: dict[str, list[str]] = {name: [] for name in plans}
    for split in read_splits(layout.PREPARED):
        for name in plans:
            for seed in params.seeds:
                candidates = [(tried, Job(params, plan, split, seed)) for tried, plan in plans[name]]
                if usable := [(tried, job) for tried, job in candidates if has_groups(job.fit())]:
                    searches[name].append(usable)
                else:
                    notes[name].append(_nothing_to_compare(name, candidates[0][1]))
    notes = {name: list(dict.fromkeys(found)) for name, found in notes.items()}
    for note in (note for found in notes.values() for note in found):
        notice(note)

    train_all(params, [job for found in searches.values() for search in found for _, job in search], "compare")
    with atomic_folder(layout.MODELS / "compare") as out:
        write_json(out / "methods.json", {"format": FORMAT, "methods": list(plans)})
        for name, method in params.compared.items():
            selection = selection_name(plans[name][0][1].train.select, method.oracle)
            winners = [
                max((job.place for _, job in search), key=lambda place: fit_rank(place[2])) for search in searches[name]
            ]
            folder = out / method_folder(name).name
            write_method(folder, name, selection, winners, notes[name])
            if len(plans[name]) > 1:
                _record_search(folder / "search.json", searches[name])


def has_groups(fit: Fit) -> bool:
    """False for an objective that compares groups when the training rows hold only one."""
    return not fit.plan.compares_groups or fit.groups.iloc[fit.source.train.numpy()].nunique() > 1


def fit_rank(folder: Path) -> tuple[float, float]:
    """A search keeps the fit whose chosen checkpoint ranks highest."""
    return rank(read_json(folder / "fit.json", FORMAT)["chosen"])


def _nothing_to_compare(name: str, job: Job) -> str:
    train = job.plan.train
    if train.needs_environments and train.select != "score":
        cause = f"for seed {job.seed} the environments stage found nothing to split, so there is one group"
        advice = ""
    else:
        cause = f"the training data has one group under {', '.join(train.groups)}"
        advice = f" Set compare.{name}.train.groups to a metadata column, or to `inferred` for inferred environments."
    return f"{name} is skipped (held out: {job.split.name}): {cause}, and nothing to compare it with.{advice}"


def _record_search(path: Path, searches: Sequence[Candidates]) -> None:
    tried = [
        {"holdout": job.split.name, "seed": job.seed, "tried": values, "key": job.place[2].name}
        | {"value": fit_rank(job.place[2])[0]}
        for search in searches
        for values, job in search
    ]
    write_json(path, {"format": FORMAT, "candidates": tried})
