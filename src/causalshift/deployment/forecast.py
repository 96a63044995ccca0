"""A model's accuracy in deployment, with an interval.

Unlabelled data never settles it. Each account of what has happened gives a figure, and the interval spans the accounts
that the data leaves open, with the noise of both samples beyond them.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.optimize import brentq
from scipy.special import expit, logit

from causalshift.deployment import margins as families
from causalshift.deployment.answers import Answers
from causalshift.deployment.changes import ONE_SIDED
from causalshift.deployment.rules import Nearest
from causalshift.deployment.shift import Shift
from causalshift.deployment.space import Parting

Cause = Literal["links", "blurred", "parted", "harder", "drift", "disagrees"]
# A fall by changed links may be larger by this part. Where the cue is blurred in the features, it is expected to be.
UNSEEN = 0.25
# From this part up, a changed link is only partly gone.
PARTLY = 0.25
# What a drift may cost, for each spread by which the mean has moved and for each share of novel rows, and at most.
A_SPREAD, NOVELTY, MAX_ALLOWED = 0.015, 0.2, 0.3
# That counts in full once the probe's margins have moved by the first total variation, and at least by the second part.
TOUCHES, UNTOUCHED = 0.1, 0.1
# Harder rows may cost so many times more than the fall in confidence says.
CONFIDENCE_HIDES = 2.5
# A model is spared if the probe falls by the first figure or more, and the model by at most the second part of that.
MIN_FALL, SPARED = 0.05, 0.25
STRATA = 12


class Interval(BaseModel):
    """A forecast's 90% interval, beside the figure in `validation` on labelled data.

    `causes` are what moved or widened it. So many `labels` of the deployment's rows narrowed it.
    """

    low: float
    high: float
    validation: float
    causes: list[Cause] = []
    labels: int = 0


class Forecast(Interval):
    """The `accuracy` to expect, from 0 to 1."""

    accuracy: float


@dataclass(frozen=True, eq=False)
class Outlook:
    """The `forecast`, and for every row the `chances` [n] that the model is right.

    Where two signals have parted, `sides` [n] is from -1 to 1, by which of them the model has followed. A model is
    `spared` when what has changed costs it far less than the probe, since it does not rely on that.
    """

    forecast: Forecast
    chances: np.ndarray
    sides: np.ndarray
    spared: bool = False

    @cached_property
    def weights(self) -> np.ndarray:
        """[n]: the spread of whether the model is right, as in Neyman's allocation.

        Even the surest rows keep some, since they are where a shortcut hides.
        """
        chances = self.chances + np.abs(self.sides) * (0.5 - self.chances)
        return np.sqrt(chances * (1 - chances)) + 0.15

    @cached_property
    def strata(self) -> np.ndarray:
        """Codes [n] of rows that are alike. The strata weigh the same."""
        order = np.lexsort((np.random.default_rng(0).random(len(self.chances)), self.chances, np.rint(self.sides)))
        weights, strata = self.weights[order], np.empty(len(order), int)
        strata[order] = STRATA * (weights.cumsum() - weights / 2) / self.weights.sum()
        return strata


@dataclass
class _Range:
    point: float
    low: float
    high: float
    causes: list[Cause] = field(default_factory=list)

    def allow(self, cause: Cause, *figures: float) -> None:
        self.low, self.high = min(self.low, *figures), max(self.high, *figures)
        self.causes.append(cause)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """`predicted` [n] are the model's classes for every row of the deployment, where those are known."""

    shift: Shift
    answers: Answers
    predicted: np.ndarray | None

    def outlook(self) -> Outlook:
        shift = self.shift
        by_cell = shift.right(families.unsure if shift.harder else None)
        right = by_cell[shift.every_cell]
        trusting = self._accuracy(right[shift.rows])
        span = _Range(trusting, trusting, trusting)
        if shift.links_explain:
            span = self._by_links()
            right[shift.rows] = np.mean(shift.right_by_links, 0)
        spared = self._is_spared()
        if shift.unexplained and not spared:
            self._by_parting(span, shift.unexplained, trusting)
        elif shift.parting and shift.links_explain and not spared:
            self._by_blur(span, shift.parting, trusting)
        if shift.drifted or (shift.harder and not span.causes):
            self._by_drift(span, trusting)
        if shift.changes.changed and not shift.links_explain:
            span.allow("links", self._by_links().low)
        self._by_disagreement(span, right[shift.rows])

        point = float(np.clip(span.point, 0.01, 0.999))
        chances = _with_mean(self.answers.chances(right, shift.every_cell, self._agrees(slice(None))), point)
        noise = ONE_SIDED * self._noise(chances)
        low, high = max(min(span.low, point) - noise, 0), min(max(span.high, point) + noise, 1)
        forecast = Forecast(accuracy=point, low=low, high=high, validation=self.answers.accuracy, causes=span.causes)
        return Outlook(forecast, chances, self._sides(), spared)

    def _agrees(self, rows: np.ndarray | slice) -> np.ndarray | None:
        return None if self.predicted is None else self.predicted[rows] == self.shift.every_said[rows]

    def _accuracy(self, right: np.ndarray) -> float:
        """The model's, from the chance that the probe is right on each tested row."""
        chances = self.answers.chances(right, self.shift.cells, self._agrees(self.shift.rows))
        return float(chances.mean()) + self.answers.offset

    def _by_family(self, family: families.Family) -> float:
        return self._accuracy(self.shift.right(family)[self.shift.cells])

    def _is_spared(self) -> bool:
        shift = self.shift
        if shift.unexplained:
            right = shift.right(families.conflicting)[shift.cells]
        elif shift.links_explain:
            right = np.mean(shift.right_by_links, 0)
        else:
            return False
        probe_falls = shift.probe_accuracy - float(right.mean())
        return probe_falls >= MIN_FALL and self.answers.accuracy - self._accuracy(right) <= SPARED * probe_falls

    def _by_links(self) -> _Range:
        shift, figures = self.shift, list(map(self._accuracy, self.shift.right_by_links))
        # A drift moves the rest of the input too, and the class shares that it suggests then count for less.
        point = float(np.average(figures, weights=(1, 3 if shift.drifted else 1)))
        fall = max(self.answers.accuracy - point, (shift.probe_accuracy - float(np.mean(shift.right_by_links))) / 2, 0)
        rule = shift.watches[next(iter(shift.changes.changed))].rule
        unseen = UNSEEN * min(fall, MAX_ALLOWED)
        hidden = unseen * rule.blur if isinstance(rule, Nearest) else 0.0
        figures += [self._accuracy(shift.right_with(shift.links.source_shares, errors)) for errors in (-1, 1)]
        return _Range(
            point - hidden, min(figures) - unseen - 3 * hidden, max(figures) + (unseen - hidden) / 2, ["links"]
        )

    def _by_parting(self, span: _Range, parting: Parting, trusting: float) -> None:
        """The model follows one of the two signals, and nothing says that it is the right one."""
        shift, parted = self.shift, parting.parted()
        share = max(float(parted.mean()), 1 - 1 / len(shift.shares))
        follows = abs(self._sides()[shift.rows].sum()) / parted.sum() if len(shift.shares) == 2 else 1.0

        def were_right(on_parted: float) -> float:
            return (1 - share) * self._no_harder() + share * on_parted

        # The source's own hard rows are a guide, until the parted ones lie far beyond any of them.
        guided = (self._by_family(families.weakened) + self._by_family(families.conflicting)) / 2
        beyond = float(np.clip((parting.variance - 1.5) / 2, 0, 1))
        span.point = guided + beyond * min(were_right(1 / len(shift.shares)) - guided, 0)
        worst = were_right((1 - follows) * (1 - beyond) / 3)
        span.allow("parted", worst, span.point, trusting, were_right((1 + follows) / 2))

    def _by_blur(self, span: _Range, parting: Parting, trusting: float) -> None:
        """Where few labelled rows contradict a pattern, those that seem to are mostly misread, and its link seems to
        keep half when all of it is gone. So the signals may have parted altogether.
        """
        cue, kept = next(iter(self.shift.changes.changed.items()))
        rule, parted = self.shift.watches[cue].rule, _Range(1, 1, 1)
        if isinstance(rule, Nearest) and rule.blur and kept.part >= PARTLY:
            self._by_parting(parted, parting, trusting)
        if parted.low < span.low:
            span.allow("blurred", parted.low)

    def _by_drift(self, span: _Range, trusting: float) -> None:
        """No account fits a drift, so the interval only grows with its size."""
        shift = self.shift
        touches = 1.0 if shift.harder else float(np.clip(shift.unsure.misfit / TOUCHES, UNTOUCHED, 1))
        allowed = touches * (A_SPREAD * shift.drift.moved + NOVELTY * shift.drift.novel) if shift.drifted else 0.0
        if shift.harder and not span.causes:
            allowed = max(allowed, CONFIDENCE_HIDES * (self._no_harder() - trusting))
        allowed = min(allowed, MAX_ALLOWED)
        if not span.causes:
            span.point -= allowed / (5 if shift.drifted else 2)
        span.allow("drift" if shift.drifted else "harder", span.low - allowed, span.high + allowed / 5)

    def _no_harder(self) -> float:
        """The model's accuracy, were the rows as hard as the source's."""
        margins = self.shift.reference.margins
        return self.answers.accuracy + margins.accuracy(self.shift.shares) - margins.accuracy(margins.shares)

    def _by_disagreement(self, span: _Range, right: np.ndarray) -> None:
        """On rows where the model and the probe part more often than they did, either may be right."""
        if (agrees := self._agrees(self.shift.rows)) is None:
            return
        expected = float(self.answers.agreement(right, self.shift.cells).mean())
        excess = expected - float(agrees.mean())
        if excess >= max(0.05, 3 * np.sqrt(expected * (1 - expected) * (1 / len(agrees) + 1 / self.answers.rows))):
            mended = float(self.answers.chances(right, self.shift.cells, agrees)[~agrees].mean())
            span.allow("disagrees", span.point - mended * excess, span.point + (1 - mended) * excess)

    def _sides(self) -> np.ndarray:
        shift, sides = self.shift, np.zeros(len(self.shift.data))
        if shift.parting and len(shift.shares) == 2:
            said = shift.said if self.predicted is None else self.predicted[shift.rows]
            sides[shift.rows] = shift.parting.parted() * np.where((shift.parting.scores > 0) == (said == 1), 1, -1)
        return sides

    def _noise(self, chances: np.ndarray) -> float:
        """The standard error, from the validation rows, the deployment's own, and the estimate of the class shares."""
        shift, answers, margins = self.shift, self.answers, self.shift.reference.margins
        accuracy = (answers.accuracy * answers.rows + 1) / (answers.rows + 2)
        by_shares = [self._accuracy(margins.right_under(each.shares[0])[shift.cells]) for each in shift.resampled]
        distinct = len(np.unique(shift.data.groups))
        variance = accuracy * (1 - accuracy) / answers.rows + np.mean(chances * (1 - chances)) / distinct
        # A model that is trained on all of the rows is a little better than its folds were.
        return float(np.sqrt(variance + np.var(by_shares) + 0.005**2))


def _with_mean(chances: np.ndarray, mean: float) -> np.ndarray:
    """Moved alike on the logit scale."""
    logits = logit(chances.clip(0.005, 0.995))
    some = logits[:: 1 + len(logits) // 20_000]
    return expit(logits + brentq(lambda move: expit(some + move).mean() - mean, -30, 30))
