"""Every bar that decides an outcome. The user sets the first two, and benchmarks/known_answers.py measures them all."""

from dataclasses import dataclass

from causalshift.core.gap import Gap

# The fewest unrelated training examples that are searched.
MIN_SAMPLES = 20
# Two candidates are one when either settles so much of the other, within classes.
ALIKE = 0.5

# giveaway: the share of a blind guess's mistakes that one column or phrase takes away. From the second figure on it
# needs no lead over the others.
SETTLES, SETTLES_OUTRIGHT = 0.9, 0.99
# giveaway: a column is a numeric target in other units when a straight line takes away so much of that guess's error.
COPY = 0.9999
# A model follows a cue when editing it surely changes the first share of a class's answers, and ignores it when that
# surely changes under the second share of all.
FOLLOWS, IGNORES = 0.05, 0.03
# metadata: the area under the ROC curve with which the class must be learnable among the rows of one value. A column
# that the user names only has to beat chance clearly.
MIN_AUC, MIN_NAMED_AUC = 0.75, 0.6
# separable and domains: what a repair must gain. It seldom gains over a quarter of the gap, so less is not tried.
MIN_GAIN = 0.04
# A numeric target's error has a floor that no repair lowers, so there a gain needs only this part of that.
OF_NUMBERS = 0.5
MIN_SEPARABLE_GAP = 4 * MIN_GAIN
# Fair evidence can look like a separable cue, or like a column that restates the class. Those need so large a gap.
LARGE_GAP = 0.2
# separable: how far its states' shares must differ between a class and the rest (total variation). Under that it
# concerns few examples, as hats or spectacles do among faces.
MIN_REACH = 1 / 3
# separable: how many spreads apart an inferred cue's conflicting rows lie, to be `found` and to be `suspected`. The
# tail of a bell curve, which is what merely hard examples are, lies two to four away.
FOUND_SEPARATION, SUSPECTED_SEPARATION = 5.0, 4.25
# separable: states that lie so far apart are a mark and no feature of nature, and need no large gap.
PLAIN_SEPARATION = 10.0
# separable: a factor may be the class itself, contradicted half way between its states, where the class is unclear.
# A cue's conflicting rows lie so much of the way towards the other state.
MIN_DEPTH = 0.8
# deployment: a link has changed when surely less than the first part of it is left, and holds from the second up.
LINK_KEPT, HOLDS_FROM = 0.75, 0.5
# deployment: of two signals that have parted, the narrower is one that is so much commoner than in any class before.
MOVED_BY = 1.25
# deployment: the inputs have drifted when their mean has moved by so many spreads, and far from the second.
DRIFT, FAR_DRIFT = 1.0, 2.5


@dataclass(frozen=True)
class Thresholds:
    """`alpha` is shared out among all `tests` (Bonferroni), and `min_gap` is from 0 to 1."""

    alpha: float
    min_gap: float
    tests: int = 1

    def significant(self, p: float) -> bool:
        return p <= self.alpha / self.tests

    def surely_large(self, gap: Gap) -> bool:
        return self.significant(Gap(gap.size - max(LARGE_GAP, self.min_gap), gap.error).p)

    def passes(self, gap: Gap) -> bool:
        return gap.size >= self.min_gap and self.significant(gap.p)
