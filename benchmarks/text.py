"""Debiasing beside plain training: FEVER to FEVER-Symmetric, MNLI to HANS, and mean colour on the default digits.

    python benchmarks/text.py fever --data train.jsonl.gz --test symmetric=symmetric-v0.1.jsonl
    python benchmarks/text.py mnli --data train.jsonl.gz --test matched=dev-matched.jsonl --test hans=hans.jsonl
    python benchmarks/text.py digits --methods erm poe

Only the named entries of the preset are trained. With --validation-only no test set is scored, for trying settings.
With --verdict the causal model and `invariant` are trained too, and the verdict chooses among them all.
"""

import argparse
import contextlib
import json
import os
import shlex
import sys
import time
from pathlib import Path

import pandas as pd
from runs import UP_TO_THE_VERDICT, machine, markdown, scorer_of

from causalshift.config.params import Params, load_params
from causalshift.data.store.prepared import Split
from causalshift.evaluation.scoring import Scorer
from causalshift.files import remove
from causalshift.methods.trained import Chosen
from causalshift.pipeline import run_stage
from causalshift.project import init as project
from causalshift.stages import layout
from causalshift.stages.artifacts.biases import read_summary
from causalshift.stages.artifacts.environments import read_detection
from causalshift.stages.artifacts.examples import load_source, load_studies
from causalshift.stages.artifacts.models import read_method
from causalshift.stats.metrics import spread

# Settings were tried with seed 0.
SEEDS = [101, 102, 103]
STAGES = ("validate", "prepare", "embed", "bias", "environments", "compare")
MOST_GROUPS = 8


def make_project(folder: Path, options: argparse.Namespace) -> None:
    def init(settings: list[str]) -> None:
        remove(folder)
        project.init(folder, options.preset, options.data, settings, options.test)

    settings = [f"seeds={json.dumps(options.seeds)}", "run.workers=1", "enable.ablation=false", *options.set]
    init(settings)
    entries = {*load_params(folder / layout.PARAMS).compare, *options.methods}
    init([*settings, *(f"compare.{name}.enabled={json.dumps(name in options.methods)}" for name in entries)])


def on_validation(fit: Chosen, split: Split) -> dict[str, float]:
    source = load_source(split)
    rows = read_detection(split, fit.seed).table.iloc[source.val.numpy()]
    rows = rows.assign(right=fit.validation()["predictions"] == source.labels[source.val].numpy())
    by_environment = rows.groupby("environment")["right"].mean().add_prefix("validation, ")
    return {"score": rows["right"] @ rows["weight"], "validation": rows["right"].mean(), **by_environment}


def on_tests(fit: Chosen, scorer: Scorer, params: Params) -> dict[str, float]:
    """Each test set's accuracy, and a shifted one's by label and by its own groups where those are few."""
    scored, figures = scorer.score(fit, ""), {}
    for result in scored.results:
        name = result["test_set"]
        figures[name if result["shifted"] else f"{name} (in distribution)"] = result["accuracy"]
        has_groups = name in params.data.tests and params.data.tests[name].groups
        for by in ("class", "group")[: 1 + bool(has_groups)] if result["shifted"] else ():
            rows = scored.groups[(scored.groups["test_set"] == name) & (scored.groups["by"] == by)]
            if len(rows) <= MOST_GROUPS:
                figures |= rows.set_index("group")["accuracy"].add_prefix(f"{name}, ").to_dict()
    return figures


def report(params: Params, methods: list[str], tested: bool) -> None:
    for study in load_studies():
        split, scorer, columns = study.split, scorer_of(params, study) if tested else None, {}
        for method in map(read_method, methods):
            figures = [
                on_validation(fit, split) | (on_tests(fit, scorer, params) if scorer else {}) for fit in method.fits
            ]
            columns[method.name] = pd.DataFrame(figures).agg(spread).to_dict() | {"selection": method.selection}
        table = pd.DataFrame(columns).reset_index(names="Percent")
        print(markdown(list(table), table.to_numpy().tolist()), end="\n\n")
        titles = ("easy", "challenge", "accuracy", "balanced", "log_loss")
        rows = [
            [name, model, *("n/a" if judged[title] is None else f"{judged[title]:.3f}" for title in titles)]
            for name in params.biases
            for model, judged in read_summary(split, name)["models"].items()
        ]
        print(markdown(["bias", "model", *titles], rows), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("preset", choices=("fever", "mnli", "digits"))
    parser.add_argument("--data")
    parser.add_argument("--test", action="append", default=[], metavar="NAME=PATH")
    parser.add_argument("--methods", nargs="+", default=["erm", "prior", "poe", "reweight", "distil"])
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("-S", "--set", action="append", default=[], metavar="KEY=VALUE")
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument("--validation-only", action="store_true")
    extent.add_argument("--verdict", action="store_true")
    parser.add_argument("--out", type=Path, default=Path(".causalshift/benchmarks"))
    options = parser.parse_args()
    folder = options.out.resolve() / f"text-{options.preset}"
    os.environ.setdefault("CAUSALSHIFT_WORK", str(folder.with_name("work")))
    make_project(folder, options)
    with contextlib.chdir(folder):
        for stage in UP_TO_THE_VERDICT if options.verdict else STAGES:
            run_stage(stage)
        params = load_params()
        print(f"`python benchmarks/text.py {shlex.join(sys.argv[1:])}`\n")
        report(params, params.methods if options.verdict else list(params.compared), not options.validation_only)
        if options.verdict:
            print((layout.REPORTS / "summary.txt").read_text(encoding="utf-8"))
    print(
        f"Mean ± standard deviation over seeds {', '.join(map(str, params.seeds))}; {params.backbone.name}, "
        f"{params.train.steps} steps of {params.train.batch_size}; {time.process_time():.0f} CPU seconds; {machine()}."
    )


if __name__ == "__main__":
    main()
