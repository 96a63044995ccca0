"""The compare stage: every enabled entry under `compare`, with the chain's network and step budget."""

from causalshift.config.params import Params
from causalshift.data.store.prepared import read_splits
from causalshift.errors import notice
from causalshift.files import atomic_folder, write_json
from causalshift.methods.candidates import Candidate, candidates
from causalshift.methods.choosing import choose_all, write_search
from causalshift.stages import layout
from causalshift.stages.artifacts.models import FORMAT, method_folder
from causalshift.training.fit import Fit
from causalshift.training.plan import method_plans


def run(params: Params) -> None:
    searches: dict[str, list[list[Candidate]]] = {name: [] for name in params.compared}
    notes: dict[str, list[str]] = {name: [] for name in params.compared}
    for split in read_splits(layout.PREPARED):
        for name in params.compared:
            for seed in params.seeds:
                jobs = candidates(params, name, split, seed)
                if usable := [job for job in jobs if not job.plan.compares_groups or has_groups(job.fit())]:
                    searches[name].append(usable)
                else:
                    notes[name].append(_nothing_to_compare(name, jobs[0]))
    notes = {name: list(dict.fromkeys(found)) for name, found in notes.items()}
    for note in (note for found in notes.values() for note in found):
        notice(note)

    chosen = choose_all(params, searches, "compare", params.search.rules)
    with atomic_folder(layout.MODELS / "compare") as out:
        write_json(out / "methods.json", {"format": FORMAT, "methods": list(searches)})
        for name, method in params.compared.items():
            folder, select = out / method_folder(name).name, method_plans(params, name)[0][1].train.select
            write_search(folder, name, searches[name], chosen[name], select, oracle=method.oracle, notes=notes[name])


def has_groups(fit: Fit) -> bool:
    """Whether the training rows hold more than one."""
    return fit.groups.iloc[fit.source.train.numpy()].nunique() > 1


def _nothing_to_compare(name: str, job: Candidate) -> str:
    train = job.plan.train
    if train.needs_environments and train.select != "score":
        cause = f"for seed {job.seed} the environments stage found nothing to split, so there is one group"
        advice = ""
    else:
        cause = f"the training data has one group under {', '.join(train.groups)}"
        advice = f" Set compare.{name}.train.groups to a metadata column, or to `inferred` for inferred environments."
    return f"{name} is skipped (held out: {job.split.name}): {cause}, and nothing to compare it with.{advice}"
