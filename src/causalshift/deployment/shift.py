"""All that unlabelled data shows against a reference, before any model is considered."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from causalshift.core.dataset import Unlabelled
from causalshift.deployment import margins as families
from causalshift.deployment.changes import ONE_SIDED, Changes, changes
from causalshift.deployment.links import Links
from causalshift.deployment.margins import Fit
from causalshift.deployment.reference import Reference, Watch, some_rows
from causalshift.deployment.rules import Sample
from causalshift.deployment.space import Drift, Parting
from causalshift.detect.thresholds import DRIFT, FAR_DRIFT

# The rows are harder once so many of them have moved towards the border.
MIN_HARDER = 0.04
# Amid a drift, a parting needs this z-score for being particular to the hard rows. Where the cue outweighs all else,
# the rows hardly become harder, and it needs this variance too.
SPECIFIC, PLAIN_VARIANCE = 3.0, 3.0
# A table's column has drifted when its mean has moved by so many spreads.
COLUMN_DRIFT = 0.4
# One has faded under the first part of its variance in the logits, if that was the second part of all of it.
FADED, MATTERS = 0.5, 0.02
RESAMPLES = 20


@dataclass(frozen=True, eq=False)
class Shift:
    """The tests read a sample of the `data`, with no copies: its `rows`. Arrays are of those, but for `every`."""

    reference: Reference
    data: Unlabelled

    @cached_property
    def rows(self) -> np.ndarray:
        distinct = np.sort(np.unique(self.data.groups, return_index=True)[1])
        return distinct[some_rows(len(distinct), self.data.features.shape[1])]

    @cached_property
    def every_cell(self) -> np.ndarray:
        reference = self.reference
        return self.data.map(lambda features: reference.margins.cells_of(reference.logits(features).mean(1)))

    @cached_property
    def every_said(self) -> np.ndarray:
        """The probe's classes."""
        return self.every_cell // len(self.reference.margins.middles)

    @property
    def probe_accuracy(self) -> float:
        """On the source."""
        return self.reference.margins.accuracy(self.reference.margins.shares)

    @property
    def cells(self) -> np.ndarray:
        return self.every_cell[self.rows]

    @property
    def said(self) -> np.ndarray:
        return self.every_said[self.rows]

    @cached_property
    def _features(self) -> np.ndarray:
        return self.data.features[self.rows]

    @cached_property
    def _logits(self) -> np.ndarray:
        return self.reference.logits(self._features)

    @cached_property
    def _placed(self) -> np.ndarray:
        return self.reference.space(self._features)

    @cached_property
    def seen(self) -> np.ndarray:
        """The rows in each cell. Each fold's model has its say, since one alone judged each row of the source."""
        margins, folds = self.reference.margins, self._logits.swapaxes(0, 1)
        return np.mean([np.bincount(margins.cells_of(each), minlength=margins.size) for each in folds], 0)

    @cached_property
    def unsure(self) -> Fit:
        return self.reference.margins.fit(self.seen, families.unsure)

    @cached_property
    def harder(self) -> bool:
        """Whether the margins are smaller than any class shares would explain."""
        return bool(self.unsure.ratio >= ndtri(self.reference.alpha / 2) ** 2 and self.unsure.moved >= MIN_HARDER)

    @cached_property
    def shares(self) -> np.ndarray:
        return self.unsure.averaged(self.seen)[0] if self.harder else self.unsure.shares[0]

    @cached_property
    def resampled(self) -> list[Fit]:
        """New class shares alone, fitted to resamples of both sides."""
        rng, margins = np.random.default_rng(0), self.reference.margins
        return [margins.resampled(rng).fit(rng.gamma(self.seen + 1e-9)) for _ in range(RESAMPLES)]

    @cached_property
    def drift(self) -> Drift:
        return self.reference.space.drift(self._placed, self.said, self.shares)

    @property
    def drifted(self) -> bool:
        """Rows that go against a cue are new in their own way, and are no drift."""
        moved = self.drift.moved >= DRIFT and self.drift.p <= self.reference.alpha
        spread = self._widest.variance >= PLAIN_VARIANCE and self._widest.excess >= SPECIFIC
        return moved or (not (self.parting or self.changes.changed) and (spread or self.drift.novel > 0))

    @property
    def drifted_far(self) -> bool:
        return self.drift.moved >= FAR_DRIFT and self.drift.p <= self.reference.alpha

    def _moved_columns(self, shares: np.ndarray) -> list[str]:
        """A table's, the furthest first, were the classes to have these shares."""
        reference, classes = self.reference, len(self.reference.classes)
        if not reference.columns:
            return []
        expected = shares @ reference.moments.means[:, classes:]
        moved = np.abs(self._features.mean(0) - reference.space.centre - expected) / reference.space.scale
        bar = max(COLUMN_DRIFT, 4 * np.sqrt(1 / len(self.rows) + 1 / reference.space.rows))
        sizes = {name: moved[list(span)].max(initial=0) for name, span in reference.columns.items()}
        return sorted((name for name in sizes if sizes[name] >= bar), key=lambda name: -sizes[name])

    @cached_property
    def shares_in_doubt(self) -> bool:
        """A column that has moved looks like new class shares, unless the other columns moved with it."""
        if not self.reference.columns:
            return self.drifted_far
        return len(self._moved_columns(self.shares)) >= max(len(self._moved_columns(self.reference.margins.shares)), 1)

    @cached_property
    def faded_columns(self) -> list[str]:
        """Those of a table that move the probe far less than they did."""
        reference = self.reference
        weights = np.square(reference.weight.mean(0)).sum(0)
        now, before = weights * self._features.var(0), weights * np.square(reference.space.scale)
        return [
            name
            for name, span in reference.columns.items()
            if now[list(span)].sum() < FADED * before[list(span)].sum()
            and before[list(span)].sum() >= MATTERS * before.sum()
        ]

    @cached_property
    def drifted_columns(self) -> list[str]:
        moved = self._moved_columns(self.reference.margins.shares if self.shares_in_doubt else self.shares)
        emptied = [
            name
            for name in self.faded_columns
            if not np.ptp(self._features[:, self.reference.columns[name]], axis=0).any()
        ]
        return list(dict.fromkeys([*emptied, *moved]))

    @cached_property
    def _widest(self) -> Parting:
        return self.reference.space.parting(self._placed, self.said, self.reference.margins.hardness(self.cells))

    @cached_property
    def parting(self) -> Parting | None:
        """Harder rows may hold two signals that disagree, or just less signal, as those of a new domain do.

        A table's signals are its columns, which are tested by name.
        """
        space, found = self.reference.space, self._widest
        if self.reference.columns or found.excess < ONE_SIDED:
            return None
        otherwise_alike = space.drift(self._placed, self.said, self.shares, found.axis).moved < DRIFT
        specific = found.specific >= SPECIFIC
        if self.harder:
            return found if otherwise_alike or specific else None
        return found if otherwise_alike and specific and found.variance >= PLAIN_VARIANCE else None

    @cached_property
    def watches(self) -> list[Watch]:
        """Those that can be read off the data, as `links` and `changes` number them."""
        return [each for each in self.reference.watches if each.rule]

    @cached_property
    def links(self) -> Links:
        reference, sample = self.reference, Sample(self.data, self.rows, self._placed[:, :-1])
        features = self._features - reference.space.centre if reference.columns else sample.z
        read = [each.rule(sample) for each in self.watches if each.rule]
        codes = [np.full(len(self.rows), -1) if each is None else each for each in read]
        responses = np.hstack([self._logits.mean(1), features])
        faded = None
        if spans := [feature for name in self.faded_columns for feature in reference.columns[name]]:
            faded = reference.weight.mean(0).T * np.isin(np.arange(features.shape[1]), spans)[:, None]
        return Links(reference.moments, responses, codes, [each.part for each in self.watches], faded)

    @cached_property
    def changes(self) -> Changes:
        return changes(self.links, self.watches, self.reference.alpha, self.drifted_far, self.harder)

    def right(self, family: families.Family | None = None) -> np.ndarray:
        """The chance that the probe is right in each cell, by one account of the harder rows."""
        fit = self.unsure if family is families.unsure else self.reference.margins.fit(self.seen, family)
        return fit.averaged(self.seen)[1]

    @cached_property
    def right_by_links(self) -> list[np.ndarray]:
        """The chance that the probe is right on each row, were the changed links all that changed. That leaves the
        class shares in doubt, so there is one for the shares that the rest suggests, and one for the source's.
        """
        return [self.right_with(shares) for shares in (None, self.links.source_shares)] if self.changes.changed else []

    def right_with(self, shares: np.ndarray | None, errors: float = 0.0) -> np.ndarray:
        """One of those, with each link's part moved by so many of its standard errors."""
        parts = {cue: kept.likely(errors) for cue, kept in self.changes.changed.items()}
        return self.links.posterior(parts, shares)[np.arange(len(self.rows)), self.said]

    @cached_property
    def links_explain(self) -> bool:
        """Whether the changed links account for as much of a fall as the probe's own confidence shows."""
        if not (self.right_by_links and self.harder):
            return bool(self.right_by_links)
        return bool(np.mean(self.right_by_links) <= self.right(families.unsure)[self.cells].mean())

    @property
    def unexplained(self) -> Parting | None:
        """A parting that no changed link accounts for."""
        return None if self.links_explain else self.parting
