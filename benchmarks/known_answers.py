"""Real data with a known answer, with and without a shortcut: the first section of docs/results.md.

    python benchmarks/known_answers.py FOLDER --suite FOLDER --features FOLDER --mnist mnist.npz [--rows NAME...]

`--suite` holds NAME.csv.gz for the tables and texts below, each with `label`. `--features` holds NAME.npy and NAME.csv
for celeba, waterbirds and hatexplain. `--brain` and `--pets` are class folders, and `--cells` is a table of solar cells
with `path` and `label`. `--deepchecks` is a Python that has deepchecks, which needs older libraries than ours.
"""

import argparse
import contextlib
import json
import resource
import subprocess
import sys
from collections import Counter
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pandas as pd
from planted import CUES, PAIRS, Planted, pair, project_row, real, without_shortcut
from runs import Row, Rows, arguments, print_tables, read_row, run_row, start
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from causalshift import Audit, RobustClassifier, audit
from causalshift.config.params import load_params
from causalshift.detect.finding import OUTCOMES
from causalshift.shortcuts.search import search_split
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.options import search_of
from causalshift.stages.runtime import project_runtime
from causalshift.stats.metrics import spread

# The bars were set on the sets of seeds 0 to 3.
SEEDS = (900, 901, 902)
BUNDLED = {"iris": datasets.load_iris, "wine": datasets.load_wine, "breast cancer": datasets.load_breast_cancer}
ORDINARY_TABLES = ("credit", "churn", "telco", "attrition", "oj", "hmda", "titanic", "pima", *BUNDLED)
# The cue that is documented in each, if any.
TABLES = dict.fromkeys(ORDINARY_TABLES, "") | {"credit-card": "expenditure, share", "heart": "chol=0", "gas": ""}
TEXTS = {"sst2": "", "trec": "", "amazon": "", "news": "(Reuters)"}
IMAGES = {"cells": "", "pets": "", "brain": "image size"}
RESPLITS = 5
PLAIN_FIT = """
import sys, numpy, pandas
from sklearn import linear_model, model_selection, pipeline, preprocessing
model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression(max_iter=1000))
model_selection.cross_val_predict(model, numpy.load(sys.argv[1]), pandas.read_csv(sys.argv[2])["label"], cv=5)
"""


def table_of(suite: Path, name: str) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Its inputs, labels and any domain."""
    if name in BUNDLED:
        inputs, labels = BUNDLED[name](return_X_y=True, as_frame=True)
        return inputs, labels, inputs[[]]
    table = pd.read_csv(suite / f"{name}.csv.gz")
    return table.drop(columns=["label", "domain"], errors="ignore"), table["label"], table.filter(["domain"])


def as_array(inputs: pd.DataFrame) -> np.ndarray:
    numbers = pd.get_dummies(inputs, dtype=float)
    return numbers.fillna(numbers.median()).to_numpy()


def logistic_regression() -> Pipeline:
    numbers = (
        make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
        make_column_selector(dtype_include="number"),
    )
    categories = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(numbers, categories), LogisticRegression(max_iter=1000))


def said(result: Audit) -> str:
    return result.outcome + ": " * bool(result.findings) + ", ".join(each["name"] for each in result.findings[:3])


def answers(given: argparse.Namespace) -> Rows:
    """With no model, and for tables also with a logistic regression's predictions from cross-validation."""
    yield ["Data", "Known cue", "audit", "With predictions", "As an array", "deepchecks"]
    for name, cue in TABLES.items():
        inputs, labels, domains = table_of(given.suite, name)
        folds = StratifiedKFold(shuffle=True, random_state=given.seeds[0])
        predictions = cross_val_predict(logistic_regression(), inputs, labels, cv=folds)
        forms = (inputs, None), (inputs, predictions), (as_array(inputs), None)
        results = [said(audit(values, labels, own, domains)) for values, own in forms]
        yield [name, cue, *results, deepchecks(given, inputs.assign(label=labels))]
    paths = {name: given.suite / f"{name}.csv.gz" for name in TEXTS} | {name: getattr(given, name) for name in IMAGES}
    for name, cue in (TEXTS | IMAGES).items():
        yield [name, cue, said(audit(paths[name], names=False)) if paths[name] else "not run", "", "", ""]


def deepchecks(given: argparse.Namespace, table: pd.DataFrame) -> str:
    if not given.deepchecks:
        return "not run"
    given.folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(file := given.folder / "peer.csv", index=False)
    script = Path(__file__).with_name("deepchecks_scan.py")
    printed = subprocess.run([given.deepchecks, script, file], check=True, capture_output=True, text=True).stdout
    return ", ".join(json.loads(printed.splitlines()[-1])) or "none"


def estimator(given: argparse.Namespace) -> Rows:
    """The area under the ROC curve, from five folds under each seed."""
    yield ["Data", "Logistic regression", "RobustClassifier", "As an array"]
    for name in ORDINARY_TABLES:
        (inputs, labels, _), areas = table_of(given.suite, name), []
        for seed in given.seeds:
            folds, ours = StratifiedKFold(shuffle=True, random_state=seed), RobustClassifier(random_state=seed)
            fits = (logistic_regression(), inputs), (ours, inputs), (ours, as_array(inputs))
            chances = [cross_val_predict(*fit, labels, cv=folds, method="predict_proba") for fit in fits]
            scores = [each[:, 1] if each.shape[1] == 2 else each for each in chances]
            areas.append([roc_auc_score(labels, each, multi_class="ovr") for each in scores])
        yield [name, *pd.DataFrame(areas).apply(spread)]


def domains(given: argparse.Namespace) -> Rows:
    """What each split's own verdict ships, with each domain held out in turn. Texts are frozen features."""
    yield ["Data", "Outcomes", "Ships", "ERM", "Shipped"]
    settings = {"seeds": given.seeds, "data.seed": given.seeds[0], "environments.seed": given.seeds[0]}
    settings |= {"data.holdout": "all", "enable.ablation": False, "run.workers": given.workers}
    frozen = {"data.kind": "text", "backbone.name": "sentence-transformers/all-MiniLM-L6-v2"}
    for name, preset, own in (("heart", "table", {}), ("gas", "table", {}), ("amazon", "embeddings", frozen)):
        run_row(given.folder / name, Row(preset, settings | own), str(given.suite / f"{name}.csv.gz"))
        run, seeds = read_row(given.folder / name)
        counts = (Counter(each[key] for each in run.verdict["splits"]) for key in ("outcome", "ship"))
        listed = [", ".join(f"{count} {what}" for what, count in each.items()) for each in counts]
        yield [name, *listed, *(spread(seeds["accuracy"][seeds["method"] == each]) for each in ("erm", "chosen"))]


def verdict_on(given: argparse.Namespace, planted: Planted, seed: int) -> str:
    folder, settings = given.folder / "planted", {"data.seed": seed, "environments.seed": seed}
    run_row(folder, *project_row(folder, planted, settings), ("prepare", "embed"))
    with contextlib.chdir(folder):
        params = load_params()
        return search_split(search_of(params), load_studies()[0].source, [], project_runtime(params)).outcome


def counted(counts: dict[str, Counter[str]]) -> Rows:
    yield ["Sets", "How many", *OUTCOMES]
    yield from ([line, str(own.total()), *(str(own[each]) for each in OUTCOMES)] for line, own in counts.items())


def alarms(given: argparse.Namespace) -> Rows:
    """Sets in which each known cue is as common in every class. The audited models take turns."""
    models = {"logistic regression": LogisticRegression(C=0.01, max_iter=300), "5 neighbours": KNeighborsClassifier()}
    counts = {line: Counter[str]() for line in ("verdict", *models)}
    sets = enumerate(without_shortcut(given.features, given.mnist, given.seeds[0]), given.seeds[0])
    for model, (seed, (name, (values, table))) in zip(cycle(models), sets, strict=False):
        labels = table["label"].to_numpy(str)
        predictions = cross_val_predict(make_pipeline(StandardScaler(), models[model]), values, labels)
        outcomes = {
            "verdict": verdict_on(given, (values, table), seed),
            model: audit(values, labels, predictions).outcome,
        }
        for line, outcome in outcomes.items():
            counts[line][outcome] += 1
        print(f"{name}, {len(labels):,} rows: {outcomes}", file=sys.stderr, flush=True)
    return counted(counts)


def power(given: argparse.Namespace) -> Rows:
    """The verdict on sets whose cue it is not told."""
    counts, seed = dict[str, Counter[str]](), given.seeds[0]
    for (label, cue), (tie, most) in product(PAIRS, ((0.95, 1500), (0.95, 400), (0.8, 1500))):
        line = f"Tied to {'sex' if cue == 'sex' else 'a smile or a fringe'} at {tie:.0%}, {most:,} rows a common group"
        counts.setdefault(line, Counter())[
            verdict_on(given, pair(given.features, label, cue, seed, tie, most), seed)
        ] += 1
    for name, turn in product(CUES, range(RESPLITS)):
        counts.setdefault(name, Counter())[verdict_on(given, real(given.features, name), seed + turn)] += 1
    return counted(counts)


def speed(given: argparse.Namespace) -> Rows:
    """Whole processes on CelebA's 8,000 training embeddings, in turn, with one thread."""
    yield ["Five-fold logistic regression, CPU-s", "audit, CPU-s", "Ratio"]
    (values, table), files = real(given.features, "celeba"), [given.folder / "speed.npy", given.folder / "speed.csv"]
    given.folder.mkdir(parents=True, exist_ok=True)
    np.save(files[0], values[trains := (table["split"] != "test").to_numpy()])
    table[trains][["label"]].to_csv(files[1], index=False)
    ours = ["-m", "causalshift", "audit", files[0], "--labels", files[1], "--out", given.folder / "speed"]

    for _ in range(5):
        plain, audited = cpu_seconds(sys.executable, "-c", PLAIN_FIT, *files), cpu_seconds(sys.executable, *ours)
        yield [f"{plain:.1f}", f"{audited:.1f}", f"{audited / plain:.2f}"]


def table_speed(given: argparse.Namespace) -> Rows:
    """Whole processes that write a page, on 10,000 hours of bike rentals: was the hour a busy one?"""
    yield ["deepchecks' data_integrity suite, CPU-s", "audit, CPU-s", "Ratio"]
    table, file = pd.read_csv(given.suite / "bikes.csv.gz").head(10_000), given.folder / "bikes.csv"
    given.folder.mkdir(parents=True, exist_ok=True)
    table["label"] = np.where(table["cnt"] > table["cnt"].median(), "busy", "quiet")
    table.drop(columns=["instant", "cnt", "casual", "registered"]).to_csv(file, index=False)
    scan = [given.deepchecks, Path(__file__).with_name("deepchecks_scan.py"), file, given.folder / "deepchecks.html"]
    for _ in range(3 if given.deepchecks else 0):
        theirs = cpu_seconds(*scan)
        ours = cpu_seconds(sys.executable, "-m", "causalshift", "audit", file, "--out", given.folder / "bikes")
        yield [f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.2f}"]


def cpu_seconds(*words: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["env", "OMP_NUM_THREADS=1", *words], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


ROWS = {each.__name__: each for each in (answers, estimator, domains, alarms, power, speed, table_speed)}


def main() -> None:
    parser = arguments(__doc__, ROWS)
    for name in ("suite", "features", "mnist", *IMAGES):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), required=name not in IMAGES)
    parser.add_argument("--deepchecks", metavar="PYTHON")
    parser.add_argument("--seeds", nargs="+", type=int, default=list(SEEDS))
    print_tables(ROWS, start(parser))


if __name__ == "__main__":
    main()
