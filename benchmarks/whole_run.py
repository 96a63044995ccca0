"""The CPU time of a whole `causalshift repro`, beside an earlier release's, each with its own defaults and one worker.

    python benchmarks/whole_run.py FOLDER --release CHECKOUT [--pacs PATH]

Without --pacs it is the default run on digits. With it, it is the `pacs` preset on one split, after embedding.
The images are small there, which changes the accuracies and not the work that follows.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from runs import machine, markdown

from causalshift.files import remove


def cpu_seconds(checkout: Path, folder: Path, *words: str) -> float:
    """Of a command and all that it starts."""
    environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "OMP_NUM_THREADS": "1"}
    with (folder / "log.txt").open("a") as log:
        command = [sys.executable, "-m", "causalshift", *words]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words[0]} failed: see {folder / 'log.txt'}.")
    return used.ru_utime + used.ru_stime


def measure(folder: Path, pacs: Path | None, name: str, checkout: Path) -> float:
    remove(home := folder / name)
    home.mkdir(parents=True)
    frozen = ["--preset", "pacs", "--data", str(pacs), "-S", "data.size=28", "-S", "data.holdout=[sketch]"]
    cpu_seconds(checkout, home, "init", "project", "-S", "run.workers=1", *(frozen if pacs else ()))
    if pacs:
        cpu_seconds(checkout, home / "project", "repro", "embed")
    return cpu_seconds(checkout, home / "project", "repro")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("folder", "--release", "--pacs"):
        needed = {"required": True} if name == "--release" else {}
        parser.add_argument(name, type=lambda text: Path(text).resolve(), **needed)
    given = parser.parse_args()
    checkouts = {"release": given.release, "this": Path(__file__).resolve().parents[1]}
    with ThreadPoolExecutor() as both:
        theirs, ours = both.map(partial(measure, given.folder, given.pacs), checkouts, checkouts.values())
    row = [f"{theirs:.0f}", f"{ours:.0f}", f"{ours / theirs:.2f}"]
    print(f"{markdown(['The release, CPU-s', 'This checkout', 'Ratio'], [row])}\n\n{machine()}")


if __name__ == "__main__":
    main()
