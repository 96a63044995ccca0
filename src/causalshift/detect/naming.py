"""Words for the cues that have no name of their own, for the verdict and for `audit` alike."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from causalshift.detect.finding import Cue, Detection
from causalshift.errors import CausalShiftError
from causalshift.factors.names import Descriptions, choose_words, matched

# Examples are matched on the class, and on so many stronger findings, which would otherwise lend their names.
MATCHED_ON = 2
# Beyond the findings, cues are named until there are so many. Images take half a minute each.
MAX_NAMED = 3
# From some rows of the examples to how far each word holds for them, and the most rows that it can afford.
Describer = tuple[Callable[[pd.DataFrame], Descriptions], int]
Found = TypeVar("Found", bound=Detection)


def with_words(
    detection: Found, examples: pd.DataFrame, describers: Sequence[Describer], notify: Callable[[str], object]
) -> Found:
    """The `describers` come in order of preference. With no words, no name fits."""
    usable, strata, named = list(describers), pd.factorize(examples["label"], sort=True)[0], dict[str, Cue]()
    latent = [each for each in detection.findings if each.latent]
    others = [each for each in detection.relies_on if each.latent][: max(MAX_NAMED - len(latent), 0)]
    for place, cue in enumerate([*latent, *others]):
        if not (cue.usual and cue.rare):
            continue
        codes = detection.table[cue.key("cue")].to_numpy()
        sides = np.select([codes == cue.usual.values[0], codes == cue.rare.values[0]], [0, 1], -1)
        words = words_between(sides, strata, examples, usable, notify)
        # Words for one of several values would not describe all the rows that an end counts.
        ends = {
            side: end.model_copy(update={"words": own if len(end.values) == 1 else []})
            for side, end, own in (("usual", cue.usual, words[0]), ("rare", cue.rare, words[1]))
        }
        named[cue.name] = cue.model_copy(update=ends)
        if place < MATCHED_ON:
            strata = 2 * strata + (sides == 1)
    lists = {key: [named.get(each.name, each) for each in getattr(detection, key)] for key in ("findings", "relies_on")}
    return detection.model_copy(update=lists)


def words_between(
    sides: np.ndarray,
    strata: np.ndarray,
    examples: pd.DataFrame,
    usable: list[Describer],
    notify: Callable[[str], object],
) -> tuple[list[str], list[str]]:
    """For the examples whose `sides` [n] are 0 and 1. A describer that fails is taken off the `usable` ones."""
    for describe, most in list(usable):
        if len(rows := matched(sides, strata, most)):
            try:
                if any(words := choose_words(describe(examples.iloc[rows]))):
                    return words
            except CausalShiftError as error:
                notify(f"Findings get no words from the images. {error}")
                usable.remove((describe, most))
    return [], []
