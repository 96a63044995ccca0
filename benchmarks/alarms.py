"""False alarms and power of the search for shortcuts: how often each outcome comes, with and without one.

    python benchmarks/alarms.py FOLDER --features FOLDER --mnist mnist.npz [--seed N]

`--features` holds NAME.npy and NAME.csv for celeba, waterbirds and hatexplain. The search is told no cue.
"""

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from causalshift.shortcuts.detect import detect
from planted import CUES, PAIRS, Planted, pair, project_row, real, without_shortcut
from runs import arguments, machine, markdown, run_row, start

from causalshift.config.params import load_params
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.options import search_of
from causalshift.stages.runtime import project_runtime

# The bars were set on the sets of seed 0, and the search was changed after runs with seeds 700 and 701.
SEED = 802
OUTCOMES = ("found", "suspected", "none", "untestable")
ROWS = ("without", "planted", "resplit")
RESPLITS = 5


def sets(row: str, features: Path, mnist: Path, seed: int) -> Iterator[tuple[str, str, Planted]]:
    """Each with its line of the table, and its own name."""
    if row == "without":
        yield from (("No shortcut", name, planted) for name, planted in without_shortcut(features, mnist, seed))
    if row == "planted":
        for (label, cue), (tie, most) in product(PAIRS, ((0.95, 1500), (0.95, 400), (0.8, 1500))):
            kind = "sex" if cue == "sex" else "a smile or a fringe"
            line = f"Tied to {kind} at {tie:.0%}, up to {most:,} rows a common group"
            yield line, f"{label} by {cue}", pair(features, label, cue, seed, tie, most)
    if row == "resplit":
        yield from (
            (f"{name}, split and seeded anew", name, real(features, name)) for name in CUES for _ in range(RESPLITS)
        )


def main() -> None:
    parser = arguments(__doc__, ROWS)
    parser.add_argument("--features", type=Path, required=True)
    parser.add_argument("--mnist", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=SEED)
    given, counts = start(parser), dict[str, Counter[str]]()
    every = (each for row in given.rows for each in sets(row, given.features, given.mnist, given.seed))
    for seed, (line, name, planted) in enumerate(every, given.seed):
        folder = given.folder / "alarms"
        run_row(
            folder, *project_row(folder, planted, {"data.seed": seed, "environments.seed": seed}), ("prepare", "embed")
        )
        with contextlib.chdir(folder):
            params = load_params()
            detection = detect(search_of(params), load_studies()[0].source, [], project_runtime(params))
        counts.setdefault(line, Counter())[detection.outcome] += 1
        shown = {"name", "outcome", "rows", "strength", "gain", "error", "separation"}
        listed = [each.model_dump(include=shown) for each in detection.shortcuts]
        print(
            f"{line}: {name}, {len(detection.table):,} rows: {detection.outcome} {listed}", file=sys.stderr, flush=True
        )
    rows = [[line, str(own.total()), *(str(own[each]) for each in OUTCOMES)] for line, own in counts.items()]
    print(f"{markdown(['Sets', 'How many', *OUTCOMES], rows)}\n\nSeed {given.seed}; {machine()}.")


if __name__ == "__main__":
    main()
