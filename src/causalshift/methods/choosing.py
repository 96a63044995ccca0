"""Train the candidates of some methods, and choose among them by each rule. No test row is read here."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from causalshift.config.names import ORACLE
from causalshift.config.training import INFERRED
from causalshift.execution.jobs import run_jobs
from causalshift.execution.runtime import Runtime
from causalshift.methods.candidates import Candidate, candidates, train_all
from causalshift.methods.method import Method, selection_name
from causalshift.methods.plans import method_plans
from causalshift.methods.study import Study
from causalshift.methods.trained import Chosen, Trained
from causalshift.training.fitted import AVERAGED, LAST, Fitted
from causalshift.training.selection import leave_one_out
from causalshift.training.trainer import train
from causalshift.words import repro_with


def fit_methods(
    methods: Sequence[Method],
    studies: Sequence[Study],
    seeds: Sequence[int],
    runtime: Runtime,
    title: str,
    *,
    phases: int | None = None,
    draw: int | None = None,
) -> list[Trained]:
    """Each method on each study and seed. With `phases` only so many are trained, and with `draw` only that one."""
    searches: list[tuple[Method, list[Candidate]]] = []
    notes: dict[str, dict[str, None]] = {method.name: {} for method in methods}
    for study, method, seed in itertools.product(studies, methods, seeds):
        found = [each for each in candidates(method, study, seed, runtime, phases) if draw in (None, each.draw)]
        if usable := [each for each in found if not each.plan.compares_groups or _has_groups(each)]:
            searches.append((method, usable))
        remarks = uncut_notes(method, study, seed) if usable else [_nothing_to_compare(method, found[0])]
        if any(each.on_inferred for each in usable):
            remarks.append(f"There is one training domain, so {method.name} takes the inferred environments as groups.")
        for note in remarks:
            notes[method.name][note] = None
    for note in (note for found_notes in notes.values() for note in found_notes):
        runtime.notify(note)

    rules = {method.name: () if phases else method.search.rules for method in methods}
    leaving = [search for method, search in searches if "leave_one_out" in rules[method.name] and search[0].inner]
    inner = [fit for search in leaving for each in search for fit in each.inner]
    # A fit under a bias may have one of the others for its teacher.
    taught = any(search[0].plan.bias for _, search in searches)
    thinned = [search for _, search in searches if not (phases or taught) and search[0].study.source().inputs.tuned]
    train_all([*(each for _, search in searches for each in search), *inner], runtime, title, thinned)
    # After the draws have changed, an earlier loser may win.
    for method, search in searches:
        if lost := [each for each in _winners(search, rules[method.name]) if each.thinned]:
            again = [each for each in search if any(fit.folder.is_relative_to(each.fitted.folder) for fit in lost)]
            run_jobs(lambda each: train(each.fit()), [(each,) for each in again], runtime, title, again)
    stopped = {search[0]: _leave_one_out(search) for search in leaving}
    again = [each for each in stopped.values() if isinstance(each, Candidate)]
    train_all(again, runtime, f"{title}, to the chosen step")

    def trained(method: Method) -> Trained:
        own = [search for whose, search in searches if whose is method]
        fits = [_choose(search, rules[method.name], stopped.get(search[0])) for search in own]
        tried = [_tried(each, search[0] in stopped) for search in own for each in search]
        had_choice = len(tried) > len(own) or any(search[0] in stopped for search in own)
        selection = selection_name(method_plans(method)[0][1].train.select, method.entry.oracle)
        return Trained(method.name, selection, fits, list(notes[method.name]), tried if had_choice else ())

    return list(map(trained, methods))


def uncut_notes(method: Method, study: Study, seed: int) -> list[str]:
    """Why a cut that the user insists on was not made."""
    if method.entry.cut != "on" or (detection := study.detection(seed)).can_cut:
        return []
    return [f"{method.key}.cut is on, but nothing was cut (held out: {study.split.name}). {detection.notes[0]}"]


def _winners(search: Sequence[Candidate], rules: Sequence[str]) -> list[Fitted]:
    """Under the method's own rule, and then under SWAD's if that is one of the `rules`."""
    own = [each.fitted for each in search]
    averaged = [Fitted(each.fitted.folder / ("" if each.plan.train.select == "swad" else AVERAGED)) for each in search]
    return [max(fits, key=Fitted.rank) for fits in (own, averaged)[: 1 + ("swad" in rules)]]


def _choose(search: Sequence[Candidate], rules: Sequence[str], stopped: Fitted | Candidate | None) -> Chosen:
    best, others = max(search, key=lambda each: each.fitted.rank()), {}
    if "swad" in rules:
        others["swad"] = _winners(search, rules)[1:]
    if stopped:
        others["leave_one_out"] = [stopped.fitted if isinstance(stopped, Candidate) else stopped]
    if ORACLE in rules:
        others[ORACLE] = [Fitted(each.fitted.folder / LAST) for each in search]
    return Chosen(best.fitted.folder, best.method, best.study.split.name, best.seed, best.draw, others)


def _leave_one_out(search: Sequence[Candidate]) -> Fitted | Candidate:
    """The winner's weights at the winning step, or the candidate that trains it again up to there.

    Keeping every checkpoint of every candidate would cost far more than that one fit.
    """
    curves = [[inner.fitted.record()["checks"] for inner in each.inner] for each in search]
    place, step = leave_one_out(curves, [each.plan.final_loss_from for each in search])
    winner = search[place]
    for fitted in (winner.fitted, Fitted(winner.fitted.folder / LAST)):
        kept = fitted.record()["chosen"]
        if kept["step"] == step and "averaged_steps" not in kept and not fitted.thinned:
            return fitted
    return replace(winner, plan=winner.plan.until(step))


def _tried(each: Candidate, with_inner: bool) -> dict[str, Any]:
    """`clean` keeps the fits whose keys are named here."""
    inner = [fit.fitted.folder.name for fit in each.inner] if with_inner else []
    who = {"holdout": each.study.split.name, "seed": each.seed, "draw": each.draw, "tried": each.tried}
    return who | {"key": each.fitted.folder.name, "value": each.fitted.rank()[0], "inner_keys": inner}


def _has_groups(candidate: Candidate) -> bool:
    fit = candidate.fit()
    groups = fit.environments["inferred"] if fit.environments is not None and candidate.on_inferred else fit.groups
    return groups.iloc[fit.source.train.numpy()].nunique() > 1


def _nothing_to_compare(method: Method, candidate: Candidate) -> str:
    train, held = candidate.plan.train, candidate.study.split.name
    if set(train.groups) & set(INFERRED):
        cause = f"{'there is one training domain, and ' * candidate.on_inferred}no environments could be inferred"
        return f"{method.name} is skipped (held out: {held}, seed {candidate.seed}): {cause}."
    return (
        f"{method.name} is skipped (held out: {held}): the training data has one group under "
        f"{', '.join(train.groups)}. To use inferred ones, run "
        f"`{repro_with(f'{method.key}.train.groups', ['inferred'])}`."
    )
