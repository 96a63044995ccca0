"""Words for the two ends of a parting, from the deployment's own examples."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causalshift.deployment.check import Check
from causalshift.detect.finding import PARTED
from causalshift.detect.naming import Describer, words_between


def with_parted_words(
    check: Check, rows: pd.DataFrame, describers: Sequence[Describer], notify: Callable[[str], object]
) -> Check:
    if PARTED not in check.examples:
        return check
    sides = np.full(len(rows), -1)
    for side, places in enumerate(check.examples[PARTED]):
        sides[places] = side
    words = words_between(sides, np.zeros(len(rows), int), rows, list(describers), notify)
    *others, parted = check.findings
    assert parted.deployment is not None
    named = [
        side.model_copy(
            update={"words": own, "state": ", ".join(own[:3]) or ("the opposite" if any(words) else side.state)}
        )
        for side, own in zip(parted.deployment.sides, words, strict=True)
    ]
    parted = parted.model_copy(update={"deployment": parted.deployment.model_copy(update={"sides": named})})
    return replace(check, findings=[*others, parted])
