"""Train the candidates of some methods, and choose among them by each rule. No test row is read here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from causalshift.config.params import Params
from causalshift.data.names import in_order
from causalshift.files import read_json, write_json
from causalshift.inputs.source import load_source
from causalshift.methods.candidates import Candidate, train_all
from causalshift.stages.artifacts.models import AVERAGED, FORMAT, LAST, Chosen, selection_name, write_method
from causalshift.training.selection import leave_one_out, rank

# One method's searches: the candidates for each split and seed.
Searches = Sequence[Sequence[Candidate]]


def fit_rank(folder: Path) -> tuple[float, float]:
    """A search keeps the fit whose chosen checkpoint ranks highest."""
    return rank(read_json(folder / "fit.json", FORMAT)["chosen"])


def inner_jobs(job: Candidate) -> list[Candidate]:
    """One for each source domain, where there are two or more."""
    source = load_source(job.split)
    domains = in_order(source.rows["domain"].iloc[source.train.numpy()].unique())
    return [job.inner(domain) for domain in domains] if len(domains) > 1 else []


def choose_all(
    params: Params, methods: Mapping[str, Searches], title: str, rules: Sequence[str]
) -> dict[str, list[Chosen]]:
    searches = sorted((search for found in methods.values() for search in found), key=lambda each: each[0].split.name)
    jobs = [job for search in searches for job in search]
    inner = {job: inner_jobs(job) if "leave_one_out" in rules else [] for job in jobs}
    train_all(params, [*jobs, *(each for found in inner.values() for each in found)], title)
    stopped = {search[0]: _leave_one_out(search, inner) for search in searches if inner[search[0]]}
    train_all(params, [job for job in stopped.values() if isinstance(job, Candidate)], f"{title}, to the chosen step")

    def chosen(search: Sequence[Candidate]) -> Chosen:
        best, others = max(search, key=lambda job: fit_rank(job.folder)), {}
        if "swad" in rules:
            others["swad"] = [max((_averaged(job) for job in search), key=fit_rank)]
        if found := stopped.get(search[0]):
            others["leave_one_out"] = [found.folder if isinstance(found, Candidate) else found]
        if "oracle" in rules:
            others["oracle"] = [job.folder / LAST for job in search]
        return Chosen(best.split, best.seed, best.folder, best.draw, others)

    return {name: [chosen(search) for search in found] for name, found in methods.items()}


def _averaged(job: Candidate) -> Path:
    return job.folder if job.plan.train.select == "swad" else job.folder / AVERAGED


def _leave_one_out(search: Sequence[Candidate], inner: Mapping[Candidate, list[Candidate]]) -> Path | Candidate:
    """The winner's weights at the winning step, or the job that trains it again up to there.

    Keeping every checkpoint of every candidate would cost far more than that one fit.
    """
    curves = [[read_json(each.folder / "fit.json", FORMAT)["checks"] for each in inner[job]] for job in search]
    place, step = leave_one_out(curves, [job.plan.final_loss_from for job in search])
    job = search[place]
    for folder in (job.folder, job.folder / LAST):
        kept = read_json(folder / "fit.json", FORMAT)["chosen"]
        if kept["step"] == step and "averaged_steps" not in kept:
            return folder
    return replace(job, plan=job.plan.until(step))


def write_search(
    out: Path,
    name: str,
    searches: Searches,
    chosen: Sequence[Chosen],
    select: str,
    *,
    oracle: bool = False,
    notes: Sequence[str] = (),
    with_state: bool = False,
) -> None:
    """Store the winners, and where there was a choice, what each candidate tried and scored."""
    write_method(out, name, selection_name(select, oracle), chosen, notes, with_state)
    jobs = [job for search in searches for job in search]
    inner = any("leave_one_out" in each.rules for each in chosen)
    if inner or len(jobs) > len(searches):
        tried = [
            {"holdout": job.split.name, "seed": job.seed, "draw": job.draw, "tried": job.tried}
            | {"key": job.folder.name, "value": fit_rank(job.folder)[0]}
            # `clean` keeps the fits that are named here.
            | {"inner_keys": [each.folder.name for each in inner_jobs(job)] if inner else []}
            for job in jobs
        ]
        write_json(out / "search.json", {"format": FORMAT, "candidates": tried})
