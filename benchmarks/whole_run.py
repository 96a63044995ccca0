"""The CPU time of whole commands, beside an earlier release's, each with its own defaults and one worker.

    python benchmarks/whole_run.py FOLDER --release CHECKOUT [--images PATH] [--rows NAME...]

`digits` is the default run. `frozen` is the `pacs` preset on one split of the images, after embedding, and
`second_audit` an audit of them that has been made before. The images are made small, which changes the accuracies and
not the work that follows. They are in <domain>/<class>/ folders, as PACS is.
"""

import argparse
import contextlib
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
from runs import Rows, arguments, machine, markdown

from causalshift.files import remove

MILESTONES = {"the outcome": "The methods are now compared", "the method to ship": "The stages that are left"}


@dataclass(frozen=True)
class Checkout:
    """Its commands run in `home`."""

    source: Path
    home: Path

    def seconds(self, *words: str | Path, inside: str = ".") -> dict[str, float]:
        """Of a command and all that it starts: the whole, and up to each milestone that it prints."""
        settings = {"PYTHONPATH": self.source / "src", "OMP_NUM_THREADS": 1, "CAUSALSHIFT_WORK": self.home / "work"}
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        command, reached = [sys.executable, "-m", "causalshift", *map(str, words)], {}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen(command, cwd=self.home / inside, env=environment, text=True, **output)
        with (self.home / "log.txt").open("a") as log:
            for line in process.stdout:
                log.write(line)
                reached |= {name: used_so_far(process.pid) for name, sign in MILESTONES.items() if sign in line}
        _, status, used = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{words[0]} failed: see {self.home / 'log.txt'}.")
        return {"the end": used.ru_utime + used.ru_stime} | reached


def used_so_far(pid: int) -> float:
    first, seconds = psutil.Process(pid), 0.0
    for process in [first, *first.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def digits(given: argparse.Namespace, checkout: Checkout) -> dict[str, float]:
    checkout.seconds("init", "project", "-S", "run.workers=1", *(f"--set={each}" for each in given.set))
    return checkout.seconds("repro", inside="project")


def frozen(given: argparse.Namespace, checkout: Checkout) -> dict[str, float]:
    settings = ["run.workers=1", "data.size=28", "data.holdout=[sketch]", *given.set]
    checkout.seconds("init", "project", "--preset", "pacs", "--data", given.images, *(f"--set={s}" for s in settings))
    checkout.seconds("repro", "embed", inside="project")
    return checkout.seconds("repro", inside="project")


def second_audit(given: argparse.Namespace, checkout: Checkout) -> dict[str, float]:
    words = ["audit", given.images, "--out", "audit", "--size", "28", "--no-names", "--backbone", given.backbone]
    checkout.seconds(*words)
    return checkout.seconds(*words)


ROWS: dict[str, Callable[[argparse.Namespace, Checkout], dict[str, float]]] = {
    each.__name__: each for each in (digits, frozen, second_audit)
}


def side_by_side(given: argparse.Namespace, name: str) -> Rows:
    sources = {"release": given.release, "this": Path(__file__).resolve().parents[1]}
    checkouts = [Checkout(source, given.folder.resolve() / name / side) for side, source in sources.items()]
    for checkout in checkouts:
        remove(checkout.home)
        checkout.home.mkdir(parents=True)
    with ThreadPoolExecutor() as both:
        theirs, ours = both.map(partial(ROWS[name], given), checkouts)
    for milestone, seconds in ours.items():
        yield [name, milestone, f"{theirs['the end']:.1f}", f"{seconds:.1f}", f"{seconds / theirs['the end']:.2f}"]


def main() -> None:
    parser = arguments(__doc__, ROWS)
    parser.add_argument("--release", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--images", type=lambda text: Path(text).resolve())
    parser.add_argument("--backbone", default="facebook/dinov2-small", help="of the audit")
    parser.add_argument("-S", "--set", action="append", default=[], metavar="KEY=VALUE", help="in both projects")
    given = parser.parse_args()
    rows = [row for name in given.rows if given.images or name == "digits" for row in side_by_side(given, name)]
    titles = ["Run", "Up to", "The release's whole run, CPU-s", "This checkout", "Ratio"]
    print(f"{markdown(titles, rows)}\n\n{machine()}")


if __name__ == "__main__":
    main()
