"""All that might be a shortcut, in one form: metadata columns, named biases, factors and inferred cues."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from causalshift.data.pitfalls import BY_CHANCE, levels
from causalshift.data.store.prepared import META, column
from causalshift.errors import CausalShiftError
from causalshift.factors.independent import LEAST_GAIN, LEAST_SEPARATION, Factors
from causalshift.factors.states import fit_states
from causalshift.inputs.source import Source, group_names
from causalshift.keys import digest
from causalshift.shortcuts.cues import infer_cues, separation
from causalshift.shortcuts.finding import Origin
from causalshift.shortcuts.treatments import Cues, domain_codes
from causalshift.stats.association import cramers_v, explained
from causalshift.stats.score import balanced_weights
from causalshift.training.fit import Fit
from causalshift.training.views import factor_scores, fitted_rows, source_factors
from causalshift.words import some

MAX_ENVIRONMENTS, MOST_VALUES = 1000, 100
# Which factors come out depends on how many are sought, so features are searched twice.
FACTORS, MORE_FACTORS = 32, 64
# Two suspects are one when either settles so much of the other, within classes.
ALIKE = 0.5
# No row weighs more in the score than one that a bias gives so small a share of an even chance.
RAREST = 0.1


@dataclass(frozen=True, eq=False)
class Suspect:
    """`states` describe the cue's values. `values` [N] are higher where a row more surely contradicts it.

    `separation` is how many spreads apart its states lie, where they were inferred. The user `named` it, or not.
    `depth` is how far the median contradicting row lies from its class's usual state (0) towards the other one (1).
    A factor's `axis` gives its scores [n, 1] for any views [n, d].
    """

    name: str
    origin: Origin
    cues: Cues
    labels: np.ndarray = field(repr=False)
    states: Sequence[str] = ()
    values: np.ndarray | None = None
    separation: float | None = None
    named: bool = False
    own_weights: np.ndarray | None = None
    depth: float = 1.0
    axis: Factors | None = None

    @cached_property
    def contradicts(self) -> np.ndarray:
        return self.cues.contradicts(self.labels)

    @cached_property
    def tied(self) -> bool:
        """Whether its states go with the classes more than by chance."""
        return cramers_v(pd.DataFrame({"cue": self.cues.codes, "label": self.labels}).value_counts())[1] < BY_CHANCE

    def weights(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For some rows, adding up to 1: as if the cue said nothing of the class."""
        if self.own_weights is not None:
            return self.own_weights[rows] / self.own_weights[rows].sum()
        return balanced_weights(self.labels[rows], self.cues.environments(self.labels)[rows])

    def is_like(self, other: "Suspect") -> bool:
        pair = self.cues.codes, other.cues.codes
        return max(explained(*pair, self.labels), explained(*pair[::-1], self.labels)) >= ALIKE


@dataclass(frozen=True)
class NamedBias:
    """The class [N] that a bias points to, its model's log-probabilities [N, K], and what the bias stage measured."""

    cues: np.ndarray
    opinion: np.ndarray
    summary: dict[str, Any]

    @property
    def digest(self) -> str:
        return digest(self.summary, hashlib.sha256(self.cues.tobytes() + self.opinion.tobytes()).hexdigest())


def named_columns(source: Source, columns: Sequence[str]) -> Suspect:
    codes, kinds = pd.factorize(group_names(source.rows, columns), sort=True)
    if not 1 < len(kinds) <= MAX_ENVIRONMENTS:
        raise CausalShiftError(
            f"params.yaml: environments.columns: {some(columns)} has {len(kinds):,} different values in the source "
            f"data, and from 2 to {MAX_ENVIRONMENTS:,} are needed. Name another column, or none to infer environments."
        )
    name = "+".join(str(column(source.rows, each).name).removeprefix(META) for each in columns)
    states = [f"{name}={kind}" if len(columns) == 1 else kind for kind in kinds]
    return Suspect(name, "column", Cues(codes, len(kinds), False), source.labels.numpy(), states, named=True)


def columns_of(source: Source) -> Iterator[Suspect]:
    """The domain and each metadata column with a few values. A measurement is cut into fifths."""
    for stored in (name for name in source.rows if name == "domain" or name.startswith(META)):
        values, name = source.rows[stored], stored.removeprefix(META)
        binned = values if stored == "domain" else levels(values)
        codes, kinds = pd.factorize(binned, sort=True)
        if 1 < len(kinds) <= min(MOST_VALUES, len(values) / 2):
            states = [f"{name}={kind}" for kind in kinds]
            if binned is not values:
                ends = pd.to_numeric(values, errors="coerce").groupby(codes).agg(["min", "max"]).to_numpy()
                states = [f"no {name}" if np.isnan(low) else f"{name} from {low:g} to {high:g}" for low, high in ends]
            yield Suspect(name, "column", Cues(codes, len(kinds), False), source.labels.numpy(), states)


def bias_of(source: Source, bias: NamedBias) -> Suspect:
    """In the score a row weighs 1 / P(its class | the bias), since a bias also speaks by how sure it is."""
    labels, classes = source.labels.numpy(), bias.opinion.shape[1]
    chance = np.exp(bias.opinion[np.arange(len(labels)), labels].astype(float))
    weights = 1 / chance.clip(RAREST * np.bincount(labels)[labels] / len(labels))
    weights /= np.bincount(labels, weights)[labels]
    cues = Cues(bias.cues, classes, inferred=True)
    return Suspect(bias.summary["name"], "bias", cues, labels, values=-chance, named=True, own_weights=weights)


def factors_of(plain: Fit) -> list[Suspect]:
    """The factors with distinct states, which are read without the label. They are named once they are ranked."""
    source = plain.source
    twice = len(source.inputs.shape) == 1 and not source.inputs.tuned and source.inputs.shape[0] > 2 * FACTORS
    found = [each for count in (FACTORS, MORE_FACTORS)[: 1 + twice] for each in _distinct_factors(plain, count)]
    kept: list[tuple[int, Suspect]] = []
    for _, count, suspect in sorted(found, key=lambda each: -each[0]):
        if not any(count != other_count and suspect.is_like(other) for other_count, other in kept):
            kept.append((count, suspect))
    return [suspect for _, count, suspect in found if (count, suspect) in kept]


def _distinct_factors(plain: Fit, sought: int) -> Iterator[tuple[float, int, Suspect]]:
    """Each after how much likelier its states are than a bell curve, and the number of factors that was sought."""
    labels, rows = plain.source.labels.numpy(), fitted_rows(plain.source).numpy()
    codes, factors = np.unique(labels[rows], return_inverse=True)[1], source_factors(plain, sought)
    for place, scores in enumerate(factor_scores(plain, factors).astype(float).T):
        states = fit_states(scores[rows], codes)
        if states.gain >= LEAST_GAIN and (apart := states.separation(scores[rows], codes)) >= LEAST_SEPARATION:
            count, ranks = len(states.centres), states.centres.argsort().argsort()
            cues = Cues(ranks[states.posterior(scores).argmax(1)], count, inferred=False)
            names = ["low", "high"] if count == 2 else [f"at level {rank + 1}" for rank in range(count)]
            far = np.abs(scores - pd.Series(scores).groupby(labels).transform("median").to_numpy())
            depth = _depth(scores, np.sort(states.centres), cues.codes, cues.contradicts(labels))
            axis = Factors(factors.centre, factors.axes[[place]], factors.stability[[place]])
            yield states.gain, sought, Suspect("", "factor", cues, labels, names, far, apart, depth=depth, axis=axis)


def _depth(scores: np.ndarray, centres: np.ndarray, codes: np.ndarray, against: np.ndarray) -> float:
    if len(centres) != 2 or not against.any():
        return 1.0
    left, reached = centres[1 - codes], centres[codes]
    return float(np.median(((scores - left) / (reached - left))[against]))


def inferred_from(source: Source, views: np.ndarray, opinion: np.ndarray) -> Suspect:
    """From compressed inputs [N, d] and a model's cross-fitted log-probabilities [N, K]."""
    labels, domains, classes = source.labels.numpy(), domain_codes(source), opinion.shape[1]
    codes = infer_cues(views, labels, domains, opinion)
    doubt, apart = -opinion[np.arange(len(labels)), labels], separation(views, labels, domains, codes, classes)
    return Suspect("inferred", "inferred", Cues(codes, classes, True), labels, values=doubt, separation=apart)


def numbered(factors: Sequence[Suspect], strengths: Mapping[Suspect, float]) -> list[Suspect]:
    """factor-1 is the one on whose contradicting examples a model most surely fails."""
    ranked = enumerate(sorted(factors, key=lambda each: -strengths[each]), 1)
    return [
        replace(each, name=f"factor-{rank}", states=[f"factor-{rank} {state}" for state in each.states])
        for rank, each in ranked
    ]
