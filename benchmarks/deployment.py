"""Unlabelled deployment data: its section of docs/results.md.

    python benchmarks/deployment.py FOLDER --suite FOLDER --features FOLDER [--nannyml PYTHON] [--rows NAME...]

The folders are those of benchmarks/known_answers.py. `--nannyml` is a Python that has nannyml and statsmodels, since
those need older libraries than ours. The audited model is a cross-validated logistic regression.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shifts
from known_answers import logistic_regression
from runs import ONLY_ERM_COMPARED, Row, Rows, arguments, print_tables, read_row, run_row, start
from shifts import Case
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from causalshift import RobustClassifier, audit
from causalshift.files import atomic_folder
from causalshift.stats.metrics import spread

# The check was made with other seeds.
SEEDS = (1010, 1011, 1012)
LABELS = 50
# The z-score of a 90% interval.
Z = 1.645
PEERS = {"validation": "Validation", "confidence": "Mean confidence", "atc": "ATC", "cbpe": "CBPE", "ours": "`audit`"}


def measured(case: Case, seed: int, folder: Path, with_labels: bool) -> dict[str, Any]:
    (values, values_there), (labels, labels_there) = case.sides(case.values), case.sides(case.labels)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300))
    model = logistic_regression() if isinstance(values, pd.DataFrame) else model
    folds = StratifiedKFold(shuffle=True, random_state=seed)
    source = cross_val_predict(model, values, labels, cv=folds, method="predict_proba")
    there = model.fit(values, labels).predict_proba(values_there)
    np.savez(folder / f"{case.name} {seed} {len(labels)}.npz", labels=labels, source=source, deployment=there)

    inputs, inputs_there = case.sides(case.inputs)
    asked = {"deployment": inputs_there, "deployment_predictions": there.argmax(1), "names": False}
    result, validation = audit(inputs, labels, source.argmax(1), **asked), (source.argmax(1) == labels).mean()
    correct = there.argmax(1) == labels_there
    found = {
        "name": case.name,
        "file": f"{case.name} {seed} {len(labels)}",
        "truth": correct.mean(),
        "validation": validation,
        "confidence": there.max(1).mean(),
        # Garg et al. 2022: the share of rows that are surer than the validation rows' mistakes would make the bar.
        "atc": (there.max(1) > np.quantile(source.max(1), 1 - validation)).mean(),
        "ours": result.forecast["accuracy"],
        "low": result.forecast["low"],
        "high": result.forecast["high"],
        "warned": bool(result.warnings),
        "findings": [each["name"] for each in result.findings if each["reason"] == "deployment"],
    }
    if with_labels:
        given = np.where(result.deployment["label_rank"] <= LABELS, labels_there, np.nan)
        forecast = audit(inputs, labels, source.argmax(1), deployment_labels=given, **asked).forecast
        found |= {f"labelled {key}": forecast[key] for key in ("accuracy", "low", "high")} | from_labels_alone(correct)
    print(found, file=sys.stderr, flush=True)
    return found


def from_labels_alone(correct: np.ndarray) -> dict[str, float]:
    """Wilson's 90% interval from so many random labels, narrowed for a finite population, over 1,000 draws."""
    right = np.random.default_rng(0).hypergeometric(correct.sum(), (~correct).sum(), LABELS, 1000) / LABELS
    count = LABELS * (len(correct) - 1) / (len(correct) - LABELS)
    centre = (count * right + Z**2 / 2) / (count + Z**2)
    half = Z * np.sqrt(count * right * (1 - right) + Z**2 / 4) / (count + Z**2)
    return {"alone width": 2 * half.mean(), "alone covers": (np.abs(centre - correct.mean()) <= half).mean()}


def table_of(
    given: argparse.Namespace, name: str, cases: Iterable[tuple[Case, int]], with_labels: bool
) -> pd.DataFrame:
    with atomic_folder(folder := given.folder / name) as scratch:
        table = pd.DataFrame([measured(case, seed, scratch, with_labels) for case, seed in cases])
    table["cbpe"] = np.nan
    if given.nannyml:
        command = [given.nannyml, Path(__file__).with_name("nannyml_cbpe.py"), folder]
        quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
        printed = subprocess.run(command, check=True, capture_output=True, text=True, env=quiet).stdout
        table["cbpe"] = table["file"].map(json.loads(printed.splitlines()[-1]))
    table.to_csv(folder / "results.csv", index=False)
    return table


def summed_up(groups: dict[str, pd.DataFrame]) -> Rows:
    """Each set weighs the same, however many seeds it has."""
    yield ["Sets", "How many", "Change found", *PEERS.values(), "Truth inside", "Width"]
    for title, own in groups.items():
        figures = own[list(PEERS)].sub(own["truth"], axis=0).abs()
        figures["inside"] = own["truth"].between(own["low"], own["high"])
        figures = figures.assign(width=own["high"] - own["low"], found=own["findings"].map(bool))
        sets = figures.groupby(own.get("set", own["name"])).mean()
        errors = (f"{100 * sets[peer].mean():.1f}" for peer in PEERS)
        interval = f"{sets['inside'].mean():.0%}", f"{100 * sets['width'].mean():.1f}"
        yield [title, str(len(sets)), f"{sets['found'].sum():.1f}", *errors, *interval]


def planted_cases(given: argparse.Namespace) -> Iterator[tuple[Case, int]]:
    """CelebA's and Waterbirds' rows are the same under every seed."""
    for seed in given.seeds:
        cases = shifts.even_groups(given.features, seed)
        yield from ((case, seed) for case in cases if " by " in case.name or seed == given.seeds[0])


def forecasts(given: argparse.Namespace) -> Rows:
    seed = given.seeds[0]
    real = [(case, seed) for case in (shifts.text(given.suite, "hateval"), *shifts.domains(given.suite))]
    table = table_of(given, "forecasts", [*planted_cases(given), *real], with_labels=True)
    kinds = table["name"].str.extract("^(hateval|gas|amazon|heart)")[0].fillna("CelebA, Waterbirds and eight pairs")
    yield from summed_up({**dict(list(table.groupby(kinds, sort=False))), "All of those": table})
    print(f"hateval: {table['findings'][kinds == 'hateval'].iloc[0]}\n")
    errors = table["labelled accuracy"] - table["truth"]
    sets = pd.DataFrame(
        {
            "width": table["labelled high"] - table["labelled low"],
            "covers": table["truth"].between(table["labelled low"], table["labelled high"]),
            "bias": errors,
            "error": errors.abs(),
        }
    ).join(table[["alone width", "alone covers"]])
    means = sets.groupby(table["name"]).mean().mean()
    print(f"With {LABELS} labels: {', '.join(f'{name} {100 * mean:.1f}' for name, mean in means.items())}")


def unseen(given: argparse.Namespace) -> Rows:
    seed = given.seeds[0]
    groups = {
        "Eight other pairs": shifts.even_groups(given.features, seed, shifts.OTHER_PAIRS),
        "Nothing against the cue in training": shifts.uncontradicted(given.features, seed),
        "imdb-edited": [shifts.text(given.suite, "imdb-edited")],
    }
    return summed_up(
        {title: table_of(given, title, ((case, seed) for case in own), False) for title, own in groups.items()}
    )


def alarms(given: argparse.Namespace) -> Rows:
    cases = [*shifts.unshifted(given.features, given.suite, given.seeds[0]), shifts.text(given.suite, "irony")]
    table = table_of(given, "alarms", ((case, given.seeds[0]) for case in cases), with_labels=False)
    table["set"] = table.index
    kinds = np.where(table["name"].str.endswith("new shares"), "New class shares alone", "Unshifted")
    kinds = np.append(kinds[:-1], "irony")
    return summed_up({**dict(list(table.groupby(kinds, sort=False))), "All of those": table})


def accuracies(case: Case, seed: int) -> dict[str, Any]:
    """The plain model is the estimator with nothing repaired. True groups are reweighted, at the best of three L2."""
    (values, values_there), (labels, labels_there) = case.sides(case.values), case.sides(case.labels)
    repaired = RobustClassifier(random_state=seed).fit(values, labels, deployment=values_there)
    blind = plain = RobustClassifier(random_state=seed).fit(values, labels) if repaired.findings_ else repaired
    if blind.outcome_ == "found":
        plain = RobustClassifier(random_state=seed, max_cost=0, keep=[each["name"] for each in blind.findings_])
        plain.fit(values, labels)
    models = {"plain": plain, "blind": blind, "repaired": repaired}
    found = {name: model.score(values_there, labels_there) for name, model in models.items()}
    if case.cues is not None:
        groups = 2 * labels + case.sides(case.cues)[0]
        weights = len(groups) / (4 * np.bincount(groups)[groups])
        fits = (
            make_pipeline(StandardScaler(), LogisticRegression(C=each, max_iter=300)) for each in (1e-3, 3e-3, 1e-2)
        )
        fits = (each.fit(values, labels, logisticregression__sample_weight=weights) for each in fits)
        found["oracle"] = max(each.score(values_there, labels_there) for each in fits)
    print(case.name, found, file=sys.stderr, flush=True)
    return {"name": case.name, **found}


def repairs(given: argparse.Namespace) -> Rows:
    """Texts are given as their embeddings. The row `words` gives the pipeline the texts themselves."""
    seed, texts = given.seeds[0], (shifts.text(given.suite, name) for name in ("hateval", "irony", "imdb-edited"))
    others = [*texts, *shifts.domains(given.suite), *shifts.even_groups(given.features, seed, shifts.OTHER_PAIRS)]
    table = pd.DataFrame([accuracies(*each) for each in (*planted_cases(given), *((case, seed) for case in others))])
    yield ["Data", "Plain", "Repaired with no deployment data", "Repaired for it", "True groups (oracle)"]
    for name, own in table.groupby("name", sort=False):
        yield [str(name), *(spread(own[each]) for each in ("plain", "blind", "repaired", "oracle"))]
    null = pd.DataFrame([accuracies(case, seed) for case in shifts.unshifted(given.features, given.suite, seed)])
    yield [f"{len(null)} unshifted", *(f"{100 * null[each].mean():.1f}" for each in ("plain", "blind", "repaired")), ""]
    losses = pd.concat([table, null]).eval("plain - repaired")
    print(f"The largest loss is {100 * losses.max():.1f}, and {(losses > 0.01).sum()} of {len(losses)} lose over 1.")


def words(given: argparse.Namespace) -> Rows:
    """The pipeline on a frozen encoder. Its deployment is the test texts, with no labels."""
    yield ["Data", "Cut along", "ERM", "deployment_repair"]
    for name in ("hateval", "irony", "imdb-edited"):
        given.folder.mkdir(parents=True, exist_ok=True)
        table, file = pd.read_csv(given.suite / f"{name}.csv.gz"), given.folder.resolve() / f"{name}-deployment.csv"
        table[table["split"] == "test"][["text"]].to_csv(file, index=False)
        settings = {"seeds": given.seeds, "data.seed": given.seeds[0], "environments.seed": given.seeds[0]}
        settings |= {"data.kind": "text", "backbone.name": "sentence-transformers/all-MiniLM-L6-v2"}
        settings |= ONLY_ERM_COMPARED
        settings |= {"data.deployment": str(file), "enable.ablation": False, "run.workers": given.workers}
        run_row(given.folder / name, Row("embeddings", settings), str(given.suite / f"{name}.csv.gz"))
        run, seeds = read_row(given.folder / name)
        plain, cut = seeds["accuracy"][seeds["method"] == "erm"], run.verdict["deployment"]["repair"]["cut_along"]
        yield [name, ", ".join(cut), spread(plain), spread(run.saw_deployment["accuracy"])]


def scale(given: argparse.Namespace) -> Rows:
    """The whole command, on CelebA's 8,000 training embeddings and noisy copies of its test ones."""
    yield ["Deployment rows", "CPU-s", "Peak memory, GB"]
    case, rng = next(shifts.even_groups(given.features, 0)), np.random.default_rng(0)
    (values, there), folder = case.sides(case.values), given.folder / "scale"
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "X.npy", values)
    pd.DataFrame({"label": case.sides(case.labels)[0]}).to_csv(folder / "y.csv", index=False)
    for count in (10_000, 100_000, 1_000_000):
        many = np.lib.format.open_memmap(folder / "there.npy", "w+", np.float32, (count, there.shape[1]))
        for part in np.split(many, count // 10_000):
            part[:] = rng.choice(there, len(part)) + 0.1 * there.std(0) * rng.standard_normal(part.shape, np.float32)
        del many, part
        words = ["audit", "X.npy", "--labels", "y.csv", "--deployment", "there.npy", "--out", "audit"]
        command = ["env", "OMP_NUM_THREADS=1", sys.executable, "-m", "causalshift", *words]
        _, status, used = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
        assert not status
        yield [f"{count:,}", f"{used.ru_utime + used.ru_stime:.0f}", f"{used.ru_maxrss / 2**20:.1f}"]
    (folder / "there.npy").unlink()


ROWS = {each.__name__: each for each in (forecasts, unseen, alarms, repairs, words, scale)}


def main() -> None:
    parser = arguments(__doc__, ROWS)
    for name in ("suite", "features"):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--nannyml", metavar="PYTHON")
    parser.add_argument("--seeds", nargs="+", type=int, default=list(SEEDS))
    print_tables(ROWS, start(parser))


if __name__ == "__main__":
    main()
