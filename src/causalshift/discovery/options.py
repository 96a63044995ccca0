"""What a user may choose, and the limits. Nothing here imports more than the standard library."""

from dataclasses import dataclass

MOST_COLUMNS = {"linear": 500, "mlp": 200}
MOST_CELLS = 10_000_000
MOST_RESAMPLES = 1_000
MOST_SCALE_FREE, RESAMPLES = 200, 20
FEWEST_ROWS = 20
# The largest standard deviation over the smallest, of columns that are not standardised.
MOST_SPREAD = 1e6
THRESHOLDS = {"linear": 0.3, "mlp": 0.15}
L1 = {"linear": 0.1, "mlp": 0.01}


@dataclass(frozen=True)
class Options:
    """`threshold` and `l1` default to the model's own."""

    model: str = "linear"
    standardise: bool = False
    threshold: float | None = None
    l1: float | None = None
    seed: int = 0
    scale_free: bool = False
