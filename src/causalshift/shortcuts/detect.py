"""The search for a shortcut in one split. It does not depend on `seeds`, so all seeds share one cue and one score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from causalshift.errors import CausalShiftError
from causalshift.execution.jobs import run_jobs
from causalshift.execution.runtime import Runtime
from causalshift.inputs.source import Load, Source, group_names
from causalshift.shortcuts import probes
from causalshift.shortcuts.cues import LOOSE, TIGHT, infer_cues
from causalshift.shortcuts.cut import CANDIDATES, Cut, Trial, judge_cuts, shows_shortcut
from causalshift.shortcuts.diagnosis import TINY
from causalshift.shortcuts.finding import AGREES, CONTRADICTS, Finding
from causalshift.shortcuts.options import Detecting
from causalshift.shortcuts.treatments import Cues, domain_codes
from causalshift.stats.score import SMALL_CELL, balanced_weights
from causalshift.training.fit import Fit
from causalshift.training.folds import units
from causalshift.training.plan import Plan
from causalshift.words import some

SWITCHED_OFF = "The search for a shortcut is switched off: enable.environments is false."
FEWEST_IMAGES = 20
MAX_ENVIRONMENTS = 1000
# Two guesses are one when they differ on no more than this share of the contradicting examples.
ALIKE = 0.1
# A glaring cue shows in a reference's first mistakes, and a faint one only in those that are left much later.
LONGER = (1, 3, 9)


def detect(search: Detecting, load: Load, runtime: Runtime) -> Finding:
    source, options = load(), search.environments
    labels = source.labels.numpy()
    given = [given_cues(source, options.columns)] if options.columns else []
    guesses, tried = [Cues(labels, len(source.split.classes), inferred=True)], {}
    if enough := search.enabled and has_enough(source):
        jobs = [
            (search.plan, load, runtime, options.seed + number, LONGER[number % len(LONGER)])
            for number in range(options.references)
        ]
        guesses = _distinct([cues for pair in run_jobs(_guess, jobs, runtime, "references") for cues in pair], labels)
        tried = _try_cuts(
            search, load, runtime, [cues for cues in given or guesses if _minority(cues, labels).sum() >= TINY]
        )
    # The real cue is the one that can be cut most cleanly.
    found = {cues: max(trial.score for trial in trials) for cues, trials in tried.items() if shows_shortcut(trials)}
    cues = max(found, key=found.__getitem__) if found else [*tried, *given, *guesses][0]

    # Without a shortcut, inferred environments are only the easy and the hard examples, and no basis for a score.
    scored = cues.environments(labels) if given or found else domain_codes(source)
    weights, val = np.zeros(len(labels)), source.val.numpy()
    weights[val] = balanced_weights(labels[val], scored[val])
    inferred = np.where((guesses[0] if given else cues).codes == labels, AGREES, CONTRADICTS)
    names = group_names(source.rows, options.columns) if given else inferred
    table = pd.DataFrame({"cue": cues.codes, "environment": names, "inferred": inferred, "weight": weights})
    few = bool(found) and int(_minority(cues, labels)[val].sum()) < SMALL_CELL
    return Finding(
        table=table.assign(id=source.rows["id"]),
        columns=list(options.columns),
        kinds=cues.kinds,
        shortcut=bool(found),
        tested=bool(tried),
        thin=few,
        trials=tried.get(cues, []),
        notes=_notes(enough, bool(tried), few) if search.enabled else [SWITCHED_OFF],
    )


def from_bias(source: Source, cues: np.ndarray, summary: dict[str, Any]) -> Finding:
    """The same from a named bias, with no search: rows agree with the class that it points to, or contradict it."""
    labels, val = source.labels.numpy(), source.val.numpy()
    contradicts, shortcut = (cues != labels).astype(int), summary["gives_away"]
    weights = np.zeros(len(labels))
    weights[val] = balanced_weights(labels[val], (contradicts if shortcut else domain_codes(source))[val])
    names = np.where(contradicts, CONTRADICTS, AGREES)
    table = pd.DataFrame({"cue": cues, "environment": names, "inferred": names, "weight": weights})
    notes = ["No other shortcut was looked for, and no cut was tried: enable.environments is false."]
    if shortcut and contradicts[val].sum() < SMALL_CELL:
        notes.append(f"Fewer than {SMALL_CELL} validation examples contradict the bias, so the score says little.")
    bias = {key: value for key, value in summary.items() if key not in ("models", "choices", "chosen", "keys")}
    table = table.assign(id=source.rows["id"])
    return Finding(table=table, kinds=len(source.split.classes), shortcut=shortcut, notes=notes, bias=bias)


def has_enough(source: Source) -> bool:
    return units(source).iloc[source.train.numpy()].nunique() >= FEWEST_IMAGES


def given_cues(source: Source, columns: tuple[str, ...]) -> Cues:
    codes, kinds = pd.factorize(group_names(source.rows, columns), sort=True)
    if not 1 < len(kinds) <= MAX_ENVIRONMENTS:
        raise CausalShiftError(
            f"params.yaml: environments.columns: {some(columns)} has {len(kinds):,} different values in the source "
            f"data, and from 2 to {MAX_ENVIRONMENTS:,} are needed. Name another column, or none to infer environments."
        )
    return Cues(codes, len(kinds), inferred=False)


def _guess(plan: Plan, load: Load, runtime: Runtime, seed: int, longer: int) -> list[Cues]:
    source = load()
    opinion = probes.reference(Fit(plan, source, seed, runtime), longer)[0].log_softmax(1).double().numpy()
    evidence = probes.views(source, seed), source.labels.numpy(), domain_codes(source), opinion
    return [Cues(infer_cues(*evidence, belief), opinion.shape[1], inferred=True) for belief in (TIGHT, LOOSE)]


def _distinct(guesses: Sequence[Cues], labels: np.ndarray) -> list[Cues]:
    kept: list[Cues] = []
    for guess in guesses:
        if all((guess.codes != each.codes).sum() > ALIKE * (each.codes != labels).sum() for each in kept):
            kept.append(guess)
    return kept


def _minority(cues: Cues, labels: np.ndarray) -> np.ndarray:
    """The rows outside the largest environment."""
    environments = cues.environments(labels)
    return environments != np.bincount(environments).argmax()


def _try_cuts(search: Detecting, load: Load, runtime: Runtime, candidates: Sequence[Cues]) -> dict[Cues, list[Trial]]:
    labels = load().labels.numpy()
    # The swap adds to an input, which means nothing for tokens, and little for the photographs of a tuned backbone.
    cuts = [cut for cut in CANDIDATES if not (cut.swap and load().inputs.tuned)]

    def right(cues: Cues, cut: Cut) -> np.ndarray:
        plain = Fit(search.plan, load(), search.environments.seed, runtime)
        return probes.probe(plain, cues, cut).argmax(1).numpy() == labels

    correct = iter(run_jobs(right, [(cues, cut) for cues in candidates for cut in cuts], runtime, "trial cuts"))
    return {
        cues: judge_cuts({cut: next(correct) for cut in cuts}, labels, cues.environments(labels)) for cues in candidates
    }


def _notes(enough: bool, tested: bool, few_counterexamples: bool) -> list[str]:
    if not enough:
        return [f"There are fewer than {FEWEST_IMAGES} unrelated training examples, too few to look for a shortcut."]
    if not tested:
        return [
            f"Fewer than {TINY} source examples lie outside the largest environment. A shortcut that nothing "
            "contradicts cannot be told from the class itself."
        ]
    if few_counterexamples:
        return [
            f"Fewer than {SMALL_CELL} validation examples contradict the shortcut, too few for the balanced score to "
            "rank models. The trials decide instead: invariant keeps its last checkpoint, and is shipped if it cut."
        ]
    return []
