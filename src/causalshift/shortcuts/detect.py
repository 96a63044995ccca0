"""The search for shortcuts in one split. It does not depend on `seeds`, so they all share one score."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalshift.config.training import KEPT
from causalshift.execution.runtime import Runtime, one_thread
from causalshift.inputs.source import Load, Source, group_names, units
from causalshift.shortcuts import evidence_rule, probes
from causalshift.shortcuts.describing import columns_for, described, grown, measured
from causalshift.shortcuts.diagnosis import TINY
from causalshift.shortcuts.finding import AGREES, CONTRADICTS, Finding, Shortcut
from causalshift.shortcuts.hearing import Hearing, run_probes
from causalshift.shortcuts.options import Detecting
from causalshift.shortcuts.suspects import (
    NamedBias,
    Suspect,
    bias_of,
    columns_of,
    factors_of,
    inferred_from,
    named_columns,
    numbered,
)
from causalshift.shortcuts.treatments import Cues, domain_codes
from causalshift.stats.score import SMALL_CELL, balanced_weights
from causalshift.training.fit import Fit
from causalshift.words import some

SWITCHED_OFF = "The search for a shortcut is switched off: enable.environments is false."
FEWEST_IMAGES = 20
# A glaring cue shows in a reference's first mistakes, and a faint one only in those that are left much later.
LONGER = (1, 3, 9)
Listed = list[tuple[Suspect, Shortcut]]


class Examined(NamedTuple):
    """The best inferred cue, all suspects, and those that were not dismissed, the strongest first."""

    guess: Suspect
    suspects: list[Suspect]
    listed: Listed
    tested: bool
    notes: list[str]


def detect(search: Detecting, load: Load, biases: Sequence[NamedBias], runtime: Runtime) -> Finding:
    source, columns = load(), search.environments.columns
    named = [named_columns(source, columns)] if columns else []
    if search.enabled and has_enough(source):
        with one_thread():
            return _search(Hearing(search, load, runtime), named, biases)
    if biases and not named and not search.enabled:
        return _from_bias(search, source, biases[0])
    few = f"There are fewer than {FEWEST_IMAGES} unrelated training examples, too few to look for a shortcut."
    return _finding(search, source, [], named, None, notes=[few if search.enabled else SWITCHED_OFF])


def has_enough(source: Source) -> bool:
    return units(source).iloc[source.train.numpy()].nunique() >= FEWEST_IMAGES


def _search(hearing: Hearing, named: list[Suspect], biases: Sequence[NamedBias]) -> Finding:
    guess, suspects, listed, tested, notes = examine(hearing, named, biases)
    cut_along = hearing.taken or [suspect for suspect, shortcut in listed if shortcut.counts_as != "none"][:1]
    return _finding(
        hearing.search,
        hearing.load(),
        listed,
        named,
        guess,
        tested=tested,
        trials=hearing.trials(cut_along) if cut_along else [],
        suspects=len(suspects),
        missed=evidence_rule.smallest_shown(hearing.labels, hearing.units),
        notes=notes,
    )


def examine(hearing: Hearing, named: list[Suspect], biases: Sequence[NamedBias]) -> Examined:
    search, source = hearing.search, hearing.load()
    guess, suspects = _suspects(hearing, named, biases)
    hearing.hear(suspects)
    found = [
        measured(hearing, each)
        for each in hearing.heard
        if each.outcome != "none" or search.rulings.on(each.suspect.name)
    ]
    found += grown(hearing, [each for each in suspects if not any(each.is_like(other) for other, _ in found)])
    listed = sorted(found, key=lambda pair: ("found", "suspected", "none").index(pair[1].counts_as))
    open_ = [suspect for suspect, shortcut in listed if shortcut.counts_as != "none"]
    # With no example against it, a cue cannot be told from the class.
    domains = [each for each in columns_of(source) if each.name == "domain"]
    fused = [each.name for each in [*named, *domains] if _settles_class(each)]
    tested = bool(open_) or (not fused and (bool(named) or (~hearing.unrepaired).sum() >= TINY))
    notes = [
        f"The column {name!r} all but settles the class, so nothing shows whether a model leans on it."
        for name in dict.fromkeys(fused)
    ]
    if not tested and not fused:
        notes.append(
            f"A trial model gets all but fewer than {TINY} source examples right. A shortcut that nothing contradicts "
            "cannot be told from the class itself."
        )
    if tested and (learnt := hearing.unrepaired.mean()) < 0.5:
        notes.append(f"The trial models got only {learnt:.0%} right, so this says little. Raise train.steps.")
    heard = {each.suspect.name.casefold() for each in hearing.heard}
    if unknown := [name for name in (*search.rulings.keep, *search.rulings.force) if name.casefold() not in heard]:
        notes.append(
            f"Under findings, {some(unknown)} names nothing that an example contradicts here, and changes nothing."
        )
    return Examined(guess, suspects, listed, tested, notes)


def _settles_class(suspect: Suspect) -> bool:
    cells = pd.crosstab(suspect.cues.codes, suspect.labels).to_numpy()
    return bool(cells.sum() - cells.max(1).sum() < TINY <= cells.sum() - cells.sum(0).max())


def _suspects(hearing: Hearing, named: list[Suspect], biases: Sequence[NamedBias]) -> tuple[Suspect, list[Suspect]]:
    """The best inferred cue, and all suspects, the most exact first: a column says outright what a factor estimates."""
    search, load, runtime = hearing.search, hearing.load, hearing.runtime
    source, options, right = load(), search.environments, hearing.unrepaired

    def guessed(seed: int, longer: int) -> Suspect:
        opinion = probes.first_opinion(Fit(search.plan, load(), seed, runtime), longer).log_softmax(1).double().numpy()
        return inferred_from(load(), probes.views(load(), seed), opinion)

    jobs = [(options.seed + number, LONGER[number % len(LONGER)]) for number in range(options.references)]
    guesses = run_probes(guessed, jobs, load, runtime, "references")
    guess = max(guesses, key=lambda each: (each.contradicts.sum() >= TINY, each.separation))
    factors = factors_of(Fit(search.plan, source, options.seed, runtime))
    factors = numbered(factors, {each: hearing.drop(each, right)[1] for each in factors})
    # One factor cannot hold a cue with a value for each of many classes.
    many = len(source.split.classes) > 2
    unnamed = sorted([guess, *factors], key=lambda each: (not (many and each is guess), -(each.separation or 0)))
    ruled = search.rulings.on
    columns = [each for each in columns_of(source) if options.other_columns or ruled(each.name)]
    columns = [each for each in columns if each.name not in [other.name for other in named]]
    columns.sort(key=lambda each: -hearing.drop(each, right)[1])
    giving = [bias_of(source, bias) for bias in biases if bias.summary["gives_away"] or ruled(bias.summary["name"])]
    return guess, [*named, *columns, *unnamed, *giving]


def _from_bias(search: Detecting, source: Source, bias: NamedBias) -> Finding:
    """With no search, a named bias is a shortcut if it gives labels away."""
    suspect, gives_away = bias_of(source, bias), bias.summary["gives_away"]
    shortcut = described(source, suspect, "found" if gives_away else "none", search.rulings)
    summary = {key: value for key, value in bias.summary.items() if key not in ("models", "choices", "chosen", "keys")}
    notes = ["No other shortcut was looked for, and no cut was tried: enable.environments is false."]
    listed = [(suspect, shortcut)] if gives_away or shortcut.ruling else []
    return _finding(search, source, listed, [], suspect, bias=summary, notes=notes)


def _finding(
    search: Detecting, source: Source, listed: Listed, named: list[Suspect], guess: Suspect | None, **more: Any
) -> Finding:
    labels, val, classes = source.labels.numpy(), source.val.numpy(), len(source.split.classes)
    guess = guess or Suspect("inferred", "inferred", Cues(labels, classes, inferred=True), labels)
    found = [suspect for suspect, shortcut in listed if shortcut.counts_as == "found"]
    kept = [suspect for suspect, shortcut in listed if shortcut.ruling == "kept"]
    open_ = [suspect for suspect, shortcut in listed if shortcut.counts_as != "none"]
    named = [each for each in named if each not in kept]
    first, unnamed = [*open_, *named, guess][0], next((each for each in open_ if each not in named), guess)
    # Without a shortcut, inferred environments are only the easy and the hard examples, and no basis for a score.
    scored, weights = list(dict.fromkeys([*found, *named])), np.zeros(len(labels))
    by_domain = balanced_weights(labels[val], domain_codes(source)[val])
    weights[val] = np.mean([each.weights(val) for each in scored], 0) if scored else by_domain
    table = {
        "cue": first.cues.codes,
        "environment": group_names(source.rows, search.environments.columns) if named else _sides(first),
        "inferred": _sides(unnamed),
        "weight": weights,
        "id": source.rows["id"],
    }
    for suspect, shortcut in listed:
        table |= columns_for(suspect, shortcut)
    if kept:
        table[KEPT] = np.any([each.contradicts for each in kept], 0)
    return Finding(
        table=pd.DataFrame(table),
        columns=list(search.environments.columns),
        kinds=first.cues.kinds,
        inferred=first.cues.inferred,
        shortcut=bool(found),
        thin=bool(found) and int(first.contradicts[val].sum()) < SMALL_CELL,
        shortcuts=[shortcut for _, shortcut in listed],
        rulings=search.rulings,
        **more,
    )


def _sides(suspect: Suspect) -> np.ndarray:
    """Two environments. With two classes and two states, they and the class make the four groups."""
    against = suspect.contradicts if suspect.cues.inferred else suspect.cues.typicality(suspect.labels) < 1
    return np.where(against, CONTRADICTS, AGREES)
