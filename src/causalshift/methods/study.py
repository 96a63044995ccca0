"""What a method may draw on in one split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from causalshift.bias.named_biases import Captured
from causalshift.config.bias import PRIOR
from causalshift.data.store.prepared import Split
from causalshift.detect.biases import NamedBias
from causalshift.inputs.source import Load
from causalshift.shortcuts.stored import SplitDetection


@dataclass(frozen=True, eq=False)
class Study:
    """The means to the source rows, to each seed's detection and to each named bias. It is small enough to send."""

    split: Split
    source: Load
    detection: Callable[[int], SplitDetection]
    bias: Callable[[str], Captured]


def suspected_biases(bias: Callable[[str], Captured], names: Sequence[str]) -> list[NamedBias]:
    """For the search. The class prior is only a control."""
    captured = (bias(name) for name in names if name != PRIOR)
    return [NamedBias(each.cues, each.opinion(None), each.summary) for each in captured]
