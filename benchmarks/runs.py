"""Make a project for one benchmark row and run its stages up to the verdict, without DVC."""

import argparse
import contextlib
import json
import multiprocessing
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch
from loky import ProcessPoolExecutor

from causalshift.config.names import ORACLE
from causalshift.config.params import Params, load_params
from causalshift.config.run import RunOptions
from causalshift.evaluation.results import Results, by_seed
from causalshift.evaluation.scoring import Scorer
from causalshift.execution.pool import can_fork
from causalshift.files import remove
from causalshift.methods.study import Study
from causalshift.pipeline import run_stage
from causalshift.project import init as project
from causalshift.stages.artifacts.evaluated import read_results
from causalshift.stages.artifacts.examples import load_held_out, load_studies
from causalshift.stages.artifacts.models import read_method
from causalshift.stages.table import STAGES

Result = TypeVar("Result")
Rows = Iterator[list[str]]
UP_TO_THE_VERDICT = list(STAGES)[1 : list(STAGES).index("evaluate") + 1]
# A longer budget than the presets', for the rows on frozen features that search over it or regularise it.
CONSTANT_RATE = {"steps": 700, "batch_size": 128, "learning_rate": 0.001, "schedule": "constant", "average": 0.99}
ONLY_ERM_COMPARED = {f"compare.{name}.enabled": False for name in ("balanced", "irm", "groupdro", "eiil", "dfr")}
WITHOUT_THE_CHAIN = ("prepare", "embed", "bias", "environments", "compare")


@dataclass(frozen=True)
class Row:
    """A preset, what is changed in it, and the option that names its data, if it needs any."""

    preset: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    data: str | None = None


def arguments(about: str | None, rows: Iterable[str], default: Iterable[str] | None = None) -> argparse.ArgumentParser:
    """The flags that every table of rows has."""
    parser, rows = argparse.ArgumentParser(description=about, formatter_class=argparse.RawTextHelpFormatter), list(rows)
    parser.add_argument("folder", type=Path, help="where the projects are made")
    chosen = list(default or rows)
    parser.add_argument("--rows", nargs="+", choices=rows, default=chosen, metavar="ROW", help=", ".join(rows))
    parser.add_argument("--workers", type=int, default=0)
    return parser


def start(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parse the flags. All rows share one work folder, and a fit has one thread."""
    given = parser.parse_args()
    os.environ.setdefault("CAUSALSHIFT_WORK", str(given.folder.resolve() / "work"))
    torch.set_num_threads(1)
    return given


def run_row(folder: Path, row: Row, data: str | None, stages: Iterable[str] = UP_TO_THE_VERDICT) -> None:
    """Finished fits and embeddings are kept in the work folder, so an interrupted benchmark goes on."""
    remove(folder)
    project.init(folder, row.preset, data, [f"{key}={json.dumps(value)}" for key, value in row.settings.items()])
    with contextlib.chdir(folder):
        for stage in stages:
            run_stage(stage)


def run_entries(folder: Path, row: Row, data: str | None) -> pd.DataFrame:
    """Train and score the entries under `compare` alone, without the causal chain. Returns rows of results.csv."""
    run_row(folder, row, data, [stage for stage in STAGES if stage in WITHOUT_THE_CHAIN])
    with contextlib.chdir(folder):
        params, rows = load_params(), []
        for study in load_studies():
            scorer = scorer_of(params, study, ORACLE in params.search.rules)
            for method in map(read_method, params.compared):
                fits = [fit for fit in method.fits if fit.holdout == study.split.name]
                rows += [each for fit in fits for each in scorer.score(fit, method.selection).results]
    return pd.DataFrame(rows)


def scorer_of(params: Params, study: Study, oracle: bool = False) -> Scorer:
    held_out = load_held_out(study.split)
    return Scorer(study, held_out, params.data, params.evaluate.groups, oracle, params.run.device_type())


def read_row(folder: Path) -> tuple[Results, pd.DataFrame]:
    """The run, and a row for each method and seed. `chosen` is what each split's own verdict picked."""
    with contextlib.chdir(folder):
        run = read_results()
    picks = run.headline["holdout"].map({each["holdout"]: each["ship"] for each in run.verdict["splits"]})
    chosen = run.headline[run.headline["method"] == picks].assign(method="chosen")
    return run, by_seed(pd.concat([run.headline, chosen]))


def markdown(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [titles, ["---"] * len(titles), *rows])


def print_tables(tables: Mapping[str, Callable[[argparse.Namespace], Rows]], given: argparse.Namespace) -> None:
    """Each gives its titles, and then its rows."""
    for name in given.rows:
        titles, *rows = tables[name](given)
        print(f"\n## {name}\n\n{markdown(titles, rows)}", flush=True)
    print(f"\nSeeds {given.seeds}; {machine()}.")


def machine() -> str:
    return f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}"


def apart(work: Callable[[], Result]) -> Result:
    """In a process of its own on a CPU, since a stage changes the allocator's settings for all that follows it."""
    if not can_fork(RunOptions().device_type()):
        return work()
    with ProcessPoolExecutor(1, context=multiprocessing.get_context("fork")) as executor:
        return executor.submit(work).result()
