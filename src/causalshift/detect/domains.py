"""The reason `domains`: a candidate's link to the class differs between sites or periods, and a repair wins there."""

import re

import numpy as np
from scipy.special import ndtr

from causalshift.core.attribute import MIN_GROUP, Attribute
from causalshift.core.dataset import Dataset
from causalshift.core.values import holds_dates, in_sorted_order, numbers_of, quantile_cuts, ranges
from causalshift.detect.thresholds import MIN_GAIN, Thresholds
from causalshift.mitigate.cut import FIRST_TRIED, NO_CUT
from causalshift.mitigate.linear import fit_linear
from causalshift.mitigate.mitigation import Mitigation, mitigation_of
from causalshift.stats.association import link_differs
from causalshift.stats.score import weighted_gain

PERIODS, MAX_DOMAINS = 4, 8


class Domains:
    """The data's domains or, failing those, periods of its first column of dates or years. `name` is None without."""

    def __init__(self, data: Dataset, seed: int) -> None:
        self.data, self.seed = data, seed
        self.name, self.codes = (data.domain_name, data.domains) if data.domains.any() else _periods(data)
        sizes = np.bincount(self.codes)
        self.largest = [code for code in np.argsort(-sizes, kind="stable")[:MAX_DOMAINS] if sizes[code] >= MIN_GROUP]
        self._plain: list[np.ndarray] = []

    def chance_of_one_link(self, attribute: Attribute) -> float:
        """The p-value of the attribute's being tied to the class alike in all of them."""
        labels, codes = self.data.labels, attribute.codes
        counts = np.zeros((len(self.largest), len(self.data.classes), attribute.size))
        for place, domain in enumerate(self.largest):
            np.add.at(counts[place], (labels[self.codes == domain], codes[self.codes == domain]), 1)
        return link_differs(counts)

    def repair_wins(self, attribute: Attribute, thresholds: Thresholds) -> bool:
        """With each domain left out in turn, on average and in the worst, whether or not the classes are balanced."""
        self._plain = self._plain or [self._left_out(None), self._left_out([])]
        repaired, tested = self._left_out([attribute]), np.isin(self.codes, self.largest)
        codes = np.unique(self.codes[tested], return_inverse=True)[1]
        weights = 1 / np.bincount(codes)[codes]
        for plain in self._plain:
            gain, error = weighted_gain((repaired - plain)[tested], weights, self.data.groups[tested])
            worst = [np.bincount(codes, weights * each[tested]).min() for each in (plain, repaired)]
            if gain < MIN_GAIN / 2 or not thresholds.significant(ndtr(-gain / max(error, 1e-9))) or worst[1] < worst[0]:
                return False
        return True

    def _left_out(self, attributes: list[Attribute] | None) -> np.ndarray:
        """Each row's score [n] under a model of the other domains. None is ordinary training."""
        data, predicted = self.data, np.full(len(self.data), -1.0)
        for domain in self.largest:
            trains, rows = data.trains & (self.codes != domain), np.flatnonzero(self.codes == domain)
            if not trains.any():
                continue
            repair = Mitigation()
            if attributes is not None:
                cut = FIRST_TRIED[0] if attributes else NO_CUT
                repair = mitigation_of(data, attributes, cut, trains)
            model = fit_linear(data, np.flatnonzero(trains), repair, seed=self.seed)
            predicted[rows] = data.target.predictions(data.map(model, rows))
        return data.target.score(predicted).astype(float)


def _periods(data: Dataset) -> tuple[str | None, np.ndarray]:
    for name, cells in (*data.metadata.items(), *data.columns.items()):
        times = in_sorted_order(cells)[0] if holds_dates(cells) else None
        if times is None and re.fullmatch(r"(?i)year|yr", name):
            times = numbers_of(cells)
        if times is not None and (codes := ranges(name, times, quantile_cuts(times, PERIODS)).codes).any():
            return name, codes
    return None, np.zeros(len(data), int)
