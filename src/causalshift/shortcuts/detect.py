"""The search for a shortcut in one split. It does not depend on `seeds`, so all seeds share one cue and one score."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from causalshift.config.params import Params
from causalshift.errors import CausalShiftError
from causalshift.execution.jobs import run_jobs
from causalshift.inputs.source import Source, group_names
from causalshift.shortcuts import probes
from causalshift.shortcuts.cues import LOOSE, TIGHT, infer_cues
from causalshift.shortcuts.cut import CANDIDATES, Cut, Trial, judge_cuts, shows_shortcut
from causalshift.shortcuts.diagnosis import TINY
from causalshift.shortcuts.treatments import Cues, domain_codes
from causalshift.stages.artifacts.environments import AGREES, CONTRADICTS
from causalshift.stats.score import SMALL_CELL, balanced_weights
from causalshift.words import some

SWITCHED_OFF = "The search for a shortcut is switched off: enable.environments is false."
FEWEST_IMAGES = 20
MAX_ENVIRONMENTS = 1000
# Two guesses are one when they differ on no more than this share of the contradicting examples.
ALIKE = 0.1
# A glaring cue shows in a reference's first mistakes, and a faint one only in those that are left much later.
LONGER = (1, 3, 9)

# Workers read the source themselves, so they are sent the means and not the rows.
Load = Callable[[], Source]


def search(params: Params, load: Load) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Each source row's cue, environment and weight in the score; and the finding."""
    source, options = load(), params.environments
    labels = source.labels.numpy()
    given = [given_cues(source, options.columns)] if options.columns else []
    guesses, tried = [Cues(labels, len(source.split.classes), inferred=True)], {}
    if enough := params.enable.environments and has_enough(source):
        jobs = [
            (params, load, options.seed + number, LONGER[number % len(LONGER)]) for number in range(options.references)
        ]
        guesses = _distinct([cues for pair in run_jobs(_guess, jobs, params, "references") for cues in pair], labels)
        tried = _try_cuts(params, load, [cues for cues in given or guesses if _minority(cues, labels).sum() >= TINY])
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
    thin = bool(found) and int(_minority(cues, labels)[val].sum()) < SMALL_CELL
    return table.assign(id=source.rows["id"]), {
        "columns": list(options.columns),
        "kinds": cues.kinds,
        "shortcut": bool(found),
        "tested": bool(tried),
        "thin": thin,
        "trials": [asdict(trial) for trial in tried.get(cues, ())],
        "notes": _notes(enough, bool(tried), thin) if params.enable.environments else [SWITCHED_OFF],
    }


def from_bias(source: Source, cues: np.ndarray, summary: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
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
    return table.assign(id=source.rows["id"]), {
        "columns": [],
        "kinds": len(source.split.classes),
        "shortcut": shortcut,
        "tested": False,
        "thin": False,
        "trials": [],
        "notes": notes,
        "bias": {key: value for key, value in summary.items() if key not in ("models", "choices", "chosen", "keys")},
    }


def guiding_bias(params: Params) -> str | None:
    """The bias that gives the environments, where they are neither searched for nor given as columns."""
    return None if params.enable.environments or params.environments.columns else params.bias.main


def has_enough(source: Source) -> bool:
    return probes.units(source).iloc[source.train.numpy()].nunique() >= FEWEST_IMAGES


def given_cues(source: Source, columns: tuple[str, ...]) -> Cues:
    codes, kinds = pd.factorize(group_names(source.rows, columns), sort=True)
    if not 1 < len(kinds) <= MAX_ENVIRONMENTS:
        raise CausalShiftError(
            f"params.yaml: environments.columns: {some(columns)} has {len(kinds):,} different values in the source "
            f"data, and from 2 to {MAX_ENVIRONMENTS:,} are needed. Name another column, or none to infer environments."
        )
    return Cues(codes, len(kinds), inferred=False)


def _guess(params: Params, load: Load, seed: int, longer: int) -> list[Cues]:
    source = load()
    opinion = probes.reference(params, source, seed, longer)[0].log_softmax(1).double().numpy()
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


def _try_cuts(params: Params, load: Load, candidates: Sequence[Cues]) -> dict[Cues, list[Trial]]:
    labels = load().labels.numpy()
    # The swap adds to an input, which means nothing for tokens, and little for the photographs of a tuned backbone.
    cuts = [cut for cut in CANDIDATES if not (cut.swap and params.backbone.tune)]
    jobs = [(params, load, cues, cut) for cues in candidates for cut in cuts]
    correct = iter(run_jobs(_probe, jobs, params, "trial cuts"))
    return {
        cues: judge_cuts({cut: next(correct) for cut in cuts}, labels, cues.environments(labels)) for cues in candidates
    }


def _probe(params: Params, load: Load, cues: Cues, cut: Cut) -> np.ndarray:
    source = load()
    return (probes.probe(params, source, params.environments.seed, cues, cut).argmax(1) == source.labels).numpy()


def _notes(enough: bool, tested: bool, thin: bool) -> list[str]:
    if not enough:
        return [f"There are fewer than {FEWEST_IMAGES} unrelated training examples, too few to look for a shortcut."]
    if not tested:
        return [
            f"Fewer than {TINY} source examples lie outside the largest environment. A shortcut that nothing "
            "contradicts cannot be told from the class itself."
        ]
    if thin:
        return [
            f"Fewer than {SMALL_CELL} validation examples contradict the shortcut, too few for the balanced score to "
            "rank models. The trials decide instead: invariant keeps its last checkpoint, and is shipped if it cut."
        ]
    return []
