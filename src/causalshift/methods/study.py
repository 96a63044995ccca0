"""What a method may draw on in one split."""

from collections.abc import Callable
from dataclasses import dataclass

from causalshift.bias.named_biases import Captured
from causalshift.data.store.prepared import Split
from causalshift.inputs.source import Load
from causalshift.shortcuts.finding import Finding


@dataclass(frozen=True, eq=False)
class Study:
    """The means to the source rows, to each seed's finding and to each named bias. It is small enough to send."""

    split: Split
    source: Load
    finding: Callable[[int], Finding]
    bias: Callable[[str], Captured]
