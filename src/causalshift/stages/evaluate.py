"""The evaluate stage: score every chosen model, and write the tables and the verdict."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from causalshift.bias.debiasing import biased_methods
from causalshift.config.names import BASELINE, CHAIN, ORACLE
from causalshift.config.params import Params
from causalshift.data.store.csv_files import write_csv
from causalshift.data.store.features import read_notes
from causalshift.data.store.prepared import Split, read_splits
from causalshift.evaluation.scoring import Scored, Scorer
from causalshift.evaluation.verdict import Fits, choose
from causalshift.execution.jobs import run_jobs
from causalshift.files import atomic_file, atomic_folder, write_json
from causalshift.keys import slug
from causalshift.reports import wording
from causalshift.reports.tables import write_tables
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import read_finding
from causalshift.stages.artifacts.models import StoredFit, StoredMethod, read_method, selection_name
from causalshift.training.plan import inferred_in_use
from causalshift.words import counted

FORMAT = 1
COLUMNS = [
    "method",
    "holdout",
    "test_set",
    "seed",
    "selection",
    "n",
    "val_accuracy",
    "accuracy",
    "worst_group",
    "score",
]
GROUP_COLUMNS = [
    "method",
    "holdout",
    "seed",
    "part",
    "test_set",
    "by",
    "group",
    "n",
    "correct",
    "accuracy",
    "low",
    "high",
]
SHOWN = {"val_accuracy": "Validation", "score": "Score", "accuracy": "Test", "worst_group": "Worst group"}


def run(params: Params) -> None:
    torch.set_num_threads(1)
    methods = [read_method(name) for name in params.methods]
    with atomic_folder(layout.REPORTS / "predictions") as out:
        splits = {split: _score(params, split, methods, out) for split in read_splits(layout.PREPARED)}
    fits = [fit for method in methods for found in splits.values() for fit in found.get(method.name, ())]
    results = pd.DataFrame([row for fit in fits for row in fit.results])
    results = results[COLUMNS + [name for name in results if name not in COLUMNS]].astype({"auroc": float}).round(6)
    groups = pd.concat([fit.groups for fit in fits])[GROUP_COLUMNS].round(6)
    verdict: dict[str, Any] = {"format": FORMAT} | _verdict(params, splits, groups)
    verdict["splits"] = [
        {"holdout": split.name} | _verdict(params, {split: found}, groups[groups["holdout"] == split.name])
        for split, found in splits.items()
    ]
    notes = [f"{name} is off, so `causal` lacks that module." for name in CHAIN if name not in params.chain]
    notes += [*read_notes(layout.FEATURES), *(note for method in methods for note in method.notes)]
    notes += _rule_notes(params, results)
    notes += dict.fromkeys(f"{fit.method}: {warning}" for fit in fits for warning in fit.warnings)

    write_csv(results, layout.REPORTS / "results.csv")
    write_tables(results, layout.REPORTS / "tables")
    results = wording.headline_rows(results)
    write_csv(groups, layout.REPORTS / "groups.csv")
    write_json(layout.REPORTS / "verdict.json", verdict)
    details = [detail for fit in fits for detail in fit.details if fit.seed == params.seeds[0]]
    about = {"format": FORMAT, "notes": notes} | _about(params)
    write_json(layout.REPORTS / "evaluation.json", about | {"details": details})
    _write_for_dvc(results, pd.concat([fit.curve for fit in fits]), verdict["ship"])
    with atomic_file(layout.REPORTS / "summary.txt") as scratch:
        scratch.write_text(_summary(params, results, verdict, notes), encoding="utf-8", newline="\n")


def _about(params: Params) -> dict[str, Any]:
    """How the run was set up, without this machine's folders."""
    data, backbone = params.data.generator_name or Path(params.data.source).name, params.backbone.name
    backbone = Path(backbone).name if Path(backbone).is_absolute() else backbone
    places = {model: place for place, model in enumerate(params.bias.models)}
    return {
        "seeds": params.seeds,
        "groups": params.evaluate.groups,
        "chain": params.chain,
        "searched": params.enable.environments,
        "inferred": inferred_in_use(params),
        "biases": params.biases,
        "debiased": {
            name: each | {"model": places.get(each["model"])} for name, each in biased_methods(params).items()
        },
        "named_tests": list(params.data.tests),
        "setup": {"tuned": bool(params.backbone.tune), "data": data, "backbone": backbone, "steps": params.train.steps},
    }


def _score(params: Params, split: Split, methods: Sequence[StoredMethod], out: Path) -> Fits:
    fits = [
        (fit, _selection(method, fit))
        for method in methods
        for fit in filter(None, (method.find(split.name, seed) for seed in params.seeds))
    ]
    oracle, found = any(ORACLE in fit.rules for fit, _ in fits), defaultdict[str, list[Scored]](list)
    if params.backbone.heavy:
        scores = run_jobs(
            _score_on_device, [(params, split, fit.seed, oracle, fit, rule) for fit, rule in fits], params, "evaluate"
        )
    else:
        scorer = Scorer(split, params, oracle, "cpu")
        scores = [scorer.score(*each) for each in fits]
    for scored, predictions in scores:
        write_csv(predictions, out / split.folder / f"{slug(scored.method)}-seed-{scored.seed}.csv", bom=True)
        found[scored.method].append(scored)
    return dict(found)


def _score_on_device(
    params: Params, split: Split, _seed: int, oracle: bool, fit: StoredFit, selection: str
) -> tuple[Scored, pd.DataFrame]:
    """A heavy network has to be run over the test sets, which is a job of its own."""
    return Scorer(split, params, oracle, params.run.device_type()).score(fit, selection)


def _rule_notes(params: Params, results: pd.DataFrame) -> list[str]:
    rules, notes = params.search.rules, []
    if rules:
        notes.append(f"reports/tables has the results under the other rules: {', '.join(rules)}.")
    if ORACLE in rules:
        notes.append(
            f"The oracle chooses on {params.data.val_fraction:.0%} of each test set, and every figure is on the rest."
        )
    if "leave_one_out" in rules and not results["selection"].str.startswith("leave_one_out").any():
        notes.append("leave_one_out is left out: it needs two source domains or more.")
    return notes


def _selection(method: StoredMethod, fit: StoredFit) -> str:
    return selection_name(fit.record()["plan"]["train"]["select"], oracle=method.selection == ORACLE)


def _verdict(params: Params, splits: dict[Split, Fits], groups: pd.DataFrame) -> dict[str, Any]:
    findings = [read_finding(split, params.seeds[0]) for split in splits]
    shortcut = wording.found_shortcut(findings)
    cuts = params.enable.invariant and params.invariant.cut != "off"
    thin = shortcut and cuts and any(finding["thin"] for finding in findings)
    choice = choose(list(splits.values()), shortcut, "invariant" if thin else None)
    sentences = [
        wording.evidence(findings),
        wording.who_suffers(groups, findings, bool(params.data.tests)),
        " ".join(wording.comparison(choice, len(params.seeds), len(splits))),
        *wording.diagnoses(findings, ("domain", *params.environments.columns)),
    ]
    tested, bias = any(finding["tested"] for finding in findings), findings[0].get("bias", {}).get("name")
    headline = wording.headline(choice, shortcut, tested, params.enable.environments, bias)
    return {"shortcut": shortcut, **asdict(choice), "headline": headline, "sentences": sentences}


def _write_for_dvc(results: pd.DataFrame, curves: pd.DataFrame, ship: str) -> None:
    """What `dvc metrics` and `dvc plots` read."""
    means = wording.by_seed(results).groupby("method", sort=False)[["accuracy", "worst_group", "score"]].mean().round(4)
    figures = means.to_dict("index")
    main = {name: figures[name] for name in (BASELINE, "causal", "invariant") if name in figures}
    write_json(layout.REPORTS / "metrics.json", {"chosen": {"method": ship, **figures[ship]}, **main})
    with atomic_folder(layout.REPORTS / "plots") as out:
        write_csv(means.reset_index(), out / "comparison.csv")
        write_csv(curves.round(6), out / "curves.csv")
        for name, method in (("chosen", ship), ("baseline", BASELINE if BASELINE in figures else "causal")):
            curve = curves[curves["method"] == method].groupby("step")[["accuracy", "worst_group"]].mean()
            write_csv(curve.round(4).reset_index(), out / f"{name}.csv")


def _summary(params: Params, results: pd.DataFrame, verdict: dict[str, Any], notes: Sequence[str]) -> str:
    table = wording.results_table(results, wording.with_cost(results, SHOWN))
    widths = [max(len(name), int(table[name].str.len().max())) for name in table]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (table.columns, *table.to_numpy())]
    over = f"the mean ± standard deviation over {len(params.seeds)} seeds" if len(params.seeds) > 1 else "for one seed"
    splits = f", averaged over {counted(len(verdict['splits']), 'split')}" if len(verdict["splits"]) > 1 else ""
    legend = f"Accuracy in percent, {over}{splits}. Score is the balanced score on source validation data."
    paragraphs = [
        legend,
        f"Verdict: {verdict['headline']}",
        *verdict["sentences"],
        *(f"Note: {note}" for note in notes),
    ]
    return "\n\n".join(["\n".join(lines), *(textwrap.fill(text, 100) for text in paragraphs)]) + "\n"
