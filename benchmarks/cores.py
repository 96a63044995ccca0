"""Wall time of many small fits on two workers against one. Run it on an idle machine.

    python benchmarks/cores.py [--fits 12] [--steps 100] [--repeats 3] [--workers 2]

The fits are ERM on the default digits, one a seed. What is timed is the whole `compare` stage with an empty work
folder, from starting the workers to writing the models. Importing torch comes once, before the timings.
"""

import argparse
import contextlib
import importlib
import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from loky import cpu_count
from runs import ONLY_ERM_COMPARED, Row, machine, markdown, run_row

from causalshift.files import remove
from causalshift.keys import file_digest
from causalshift.pipeline import run_stage
from causalshift.stages import layout


def make_project(folder: Path, fits: int, steps: int, workers: int) -> Path:
    settings = {"seeds": list(range(fits)), "train.steps": steps, "train.checks": 2, "train.select": "accuracy"}
    settings |= ONLY_ERM_COMPARED
    settings |= {"run.workers": workers, "run.device": "cpu"}
    run_row(folder, Row("digits", settings), None, ["prepare", "embed"])
    return folder


def train(folder: Path) -> tuple[float, tuple[str, ...]]:
    """Seconds, and the hashes of the weights."""
    with contextlib.chdir(folder):
        remove(layout.work_folder())
        before = time.perf_counter()
        run_stage("compare")
        seconds = time.perf_counter() - before
        return seconds, tuple(file_digest(file) for file in sorted(layout.MODELS.rglob("model.safetensors")))


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f}-{max(values):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("fits", 12), ("steps", 100), ("repeats", 3), ("workers", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    os.environ.pop("CAUSALSHIFT_WORK", None)
    importlib.import_module("causalshift.training.loop")
    times: tuple[list[float], list[float]] = ([], [])
    weights = set()
    with tempfile.TemporaryDirectory() as scratch:
        # A process's first fit imports more of torch, and forked workers would each do so again.
        train(make_project(Path(scratch, "warm-up"), 1, 20, 1))
        folders = [
            make_project(Path(scratch, name), given.fits, given.steps, workers)
            for name, workers in (("one", 1), ("many", given.workers))
        ]
        for repeat in range(given.repeats):
            for side in (1, 0) if repeat % 2 else (0, 1):
                seconds, hashes = train(folders[side])
                times[side].append(seconds)
                weights.add(hashes)
    same = len(weights) == 1 and len(hashes) == given.fits
    ratios = [one / many for one, many in zip(*times, strict=True)]
    titles = ["Fits", "Steps a fit", "1 worker, s", f"{given.workers} workers, s", "Speed-up", "Same weights"]
    row = [str(given.fits), str(given.steps), *map(spread, times), spread(ratios), "yes" if same else "NO"]
    print(markdown(titles, [row]))
    print(f"\nMedian (range) of {given.repeats} interleaved repeats; {cpu_count()} cores, {machine()}")


if __name__ == "__main__":
    main()
