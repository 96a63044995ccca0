"""A user's own model, regression and several labels: that section of docs/results.md.

    python benchmarks/own_model.py FOLDER --suite FOLDER --features FOLDER [--rows NAME...]

The folders are those of benchmarks/known_answers.py.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from known_answers import said
from planted import CUES, real
from runs import Rows, arguments, print_tables, start
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from causalshift import RobustClassifier, RobustRegressor, audit
from causalshift.stats.metrics import spread
from causalshift.words import figure

# It was made with seeds 0 to 2.
SEEDS = (1200, 1201, 1202)
IMAGES = ("celeba", "waterbirds")
PHRASE = "(Reuters)"
Predict = Callable[[np.ndarray], np.ndarray]


def grouped(given: argparse.Namespace, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, Callable[..., float]]:
    """The training features and classes, weights from the true groups, and a model's worst test group."""
    values, table = real(given.features, name)
    labels, groups = pd.factorize(table["label"])[0], table.groupby(["label", CUES[name]]).ngroup().to_numpy()
    trains = (table["split"] != "test").to_numpy()
    weights = 1 / np.bincount(groups[trains])[groups[trains]]

    def worst(predict: Predict) -> float:
        return float(pd.Series(predict(values[~trains]) == labels[~trains]).groupby(groups[~trains]).mean().min())

    return values[trains], labels[trains], weights / weights.mean(), worst


def gains(name: str, figures: list[list[float]], *more: str) -> list[str]:
    """From each seed's figure for the plain model, the true groups, and each of ours."""
    frame = pd.DataFrame(figures)
    shares = (frame.mean()[2:] - frame[0].mean()) / (frame[1].mean() - frame[0].mean())
    return [name, *frame.apply(spread), ", ".join(f"{share:.0%}" for share in shares), *more]


def trees(given: argparse.Namespace) -> Rows:
    yield [
        "Data",
        "Plain",
        "True groups' weights",
        "audit's weights",
        "RobustClassifier",
        "Share of the gain",
        "Repair",
    ]
    for name in IMAGES:
        (values, labels, true_weights, worst), figures, repairs = grouped(given, name), [], []
        ours = audit(values, labels).sample_weight
        for seed in given.seeds:
            model = HistGradientBoostingClassifier(max_features=0.2, max_bins=63, random_state=seed)
            own = [worst(model.fit(values, labels, each).predict) for each in (None, true_weights, ours)]
            wrapped = RobustClassifier(model, random_state=seed).fit(values, labels)
            figures.append([*own, worst(wrapped.predict)])
            repairs.append(wrapped.repair_)
        yield gains(name, figures, "; ".join(repairs))


def trained(values: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int) -> Predict:
    """The manual's loop, on a linear head."""
    torch.manual_seed(seed)
    scaler = StandardScaler().fit(values)
    dataset = torch.utils.data.TensorDataset(torch.tensor(scaler.transform(values)), torch.tensor(labels))
    sampler = torch.utils.data.WeightedRandomSampler(weights.tolist(), len(dataset))
    model = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(values.shape[1], 2))
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    for _ in range(5):
        for inputs, targets in torch.utils.data.DataLoader(dataset, 128, sampler=sampler):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), targets).backward()
            optimiser.step()
    return lambda new: model.eval()(torch.tensor(scaler.transform(new))).argmax(1).numpy()


def loop(given: argparse.Namespace) -> Rows:
    yield ["Data", "Plain", "True groups' weights", "audit's weights", "Share of the gain"]
    for name in IMAGES:
        values, labels, true_weights, worst = grouped(given, name)
        weights = np.ones(len(labels)), true_weights, audit(values, labels).sample_weight
        yield gains(name, [[worst(trained(values, labels, each, seed)) for each in weights] for seed in given.seeds])


def news(given: argparse.Namespace) -> Rows:
    """A logistic regression of word counts, trained on half of the articles and audited on the others."""
    yield [
        "Seed",
        "Model",
        "audit",
        "Deleting flips",
        "Inserting flips",
        "With the phrase",
        "Without",
        "Calls an example",
    ]
    table = pd.read_csv(given.suite / "news.csv.gz", dtype=str)
    for seed in given.seeds:
        old, new = train_test_split(table, test_size=0.5, random_state=seed, stratify=table["label"])
        bare, new_bare = (part["text"].str.replace(PHRASE, "", regex=False) for part in (old, new))

        def counting_words() -> Any:
            return make_pipeline(CountVectorizer(), LogisticRegression(max_iter=1000))

        models = {
            "plain": counting_words().fit(old["text"], old["label"]),
            "trained without it": counting_words().fit(bare, old["label"]),
            "RobustClassifier": RobustClassifier(counting_words(), random_state=seed).fit(old["text"], old["label"]),
        }
        for name, model in models.items():
            sent = Counter[str]()

            def counted(texts: pd.Series, model: Any = model, sent: Counter[str] = sent) -> np.ndarray:
                sent["rows"] += len(texts)
                return np.asarray(model.predict(texts))

            result = audit(new["text"], new["label"], model=counted, names=False)
            effects = [f"{each['share']:.1%}, {each['outcome']}" for each in result.asked if each["name"] == PHRASE]
            scores = [f"{100 * model.score(texts, new['label']):.1f}" for texts in (new["text"], new_bare)]
            calls = 1 + (sent["rows"] - len(new)) / min(len(new), 1000)
            yield [str(seed), name, said(result), *effects, *scores, f"{calls:.1f}"]


def boosted(seed: int) -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor(categorical_features="from_dtype", random_state=seed)


def numeric_table(suite: Path, name: str, target: str) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_csv(suite / f"{name}.csv.gz").drop(columns=["dteday", "label", "domain", "split"], errors="ignore")
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    return table.drop(columns=target), table[target]


def answers(given: argparse.Namespace) -> Rows:
    yield ["Data", "audit", "With boosted trees, which are asked"]
    for name, target in (("bikes", "cnt"), ("ames", "Sale_Price")):
        inputs, values = numeric_table(given.suite, name, target)
        old, new, old_values, new_values = train_test_split(inputs, values, test_size=0.5, random_state=given.seeds[0])
        model = boosted(given.seeds[0]).fit(old, old_values)
        alone, asked = audit(inputs, values, task="regression"), audit(new, new_values, model, task="regression")
        yield [name, said(alone), said(asked)]
    table = pd.read_csv(given.suite / "birdsong.csv.gz").drop(columns="split")
    inputs, species = table.loc[:, :"hasSegments"], table.loc[:, "location":].iloc[:, 1:]
    result = audit(inputs, species, metadata=table[["location"]].astype(str), suspect="location", task="multilabel")
    outcomes = result.tested.query("name == 'location'")["outcome"].value_counts()
    others = sorted({each["name"] for each in result.findings} - {"location"})
    yield ["birdsong", f"location: {', '.join(f'{n} {what}' for what, n in outcomes.items())}; others: {others}", ""]


def counted_attributes(given: argparse.Namespace, attributes: list[str]) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """CelebA's features, with a real number for each face: how many of some attributes it has."""
    values, table = real(given.features, "celeba")
    return values, (table[attributes] == "1").sum(axis=1).to_numpy(float), table


SCORES = {
    "cheer": ["Smiling", "High_Cheekbones", "Mouth_Slightly_Open", "Rosy_Cheeks", "Narrow_Eyes"],
    "dark hair": ["Black_Hair", "Bushy_Eyebrows", "Straight_Hair", "Big_Lips"],
}


def planted_sets(given: argparse.Namespace, seed: int, tie: float) -> Iterator[tuple[str, Any, Any, Any, Any]]:
    """Each with its inputs, target, cue, and which rows train. The cue says that the target is high, in a share `tie`
    of those.
    """
    rng = np.random.default_rng(seed)
    for name, attributes in SCORES.items():
        values, target, table = counted_attributes(given, attributes)
        cue, trains = (table["sex"] == "male").to_numpy(), rng.random(len(table)) < 0.7
        cells, wanted = 2 * (target > np.median(target)) + cue, np.array([tie, 1 - tie, 1 - tie, tie])
        chances = wanted / np.bincount(cells)
        kept = ~trains | (rng.random(len(cue)) < (chances / chances.max())[cells])
        yield f"CelebA's {name}, by sex", values[kept], target[kept], cue[kept], trains[kept]
    for name, column in (("ames", "Sale_Price"), ("bikes", "cnt")):
        inputs, target = numeric_table(given.suite, name, column)
        inputs = inputs.drop(columns=["casual", "registered", "instant"], errors="ignore").sample(
            2900, random_state=seed
        )
        target, trains = target[inputs.index].to_numpy(float), rng.random(len(inputs)) < 0.7
        cue = (target > np.median(target)) == (rng.random(len(target)) < np.where(trains, tie, 0.5))
        yield f"{name}, by a column `site`", inputs.assign(site=cue.astype(int)), target, cue, trains


def regression(given: argparse.Namespace) -> Rows:
    """The mean error on test rows that contradict the cue. No cue is named."""
    yield ["Data", "Model", "found", "Plain", "RobustRegressor", "Lower by"]
    runs: dict[tuple[str, str], list[tuple[bool, float, float]]] = {}
    for seed in given.seeds:
        for name, inputs, target, cue, trains in planted_sets(given, seed, 0.95):
            against = ~trains & (cue != (target > np.median(target)))
            for model in ["ridge", "boosted trees"][: 1 + isinstance(inputs, pd.DataFrame)]:
                inner = None if model == "ridge" else boosted(seed)
                ours = RobustRegressor(inner, random_state=seed).fit(inputs[trains], target[trains])
                kept = [each["name"] for each in ours.findings_]
                plain = RobustRegressor(inner, max_cost=0, keep=kept, random_state=seed).fit(
                    inputs[trains], target[trains]
                )
                errors = [np.abs(each.predict(inputs[against]) - target[against]).mean() for each in (plain, ours)]
                runs.setdefault((name, model), []).append((ours.outcome_ == "found", errors[0], errors[1]))
    for key, own in runs.items():
        found, plain_errors, errors = np.array(own).T
        cells = [f"{figure(each.mean())} ± {figure(each.std(ddof=1))}" for each in (plain_errors, errors)]
        yield [*key, f"{found.sum():.0f} of {len(own)}", *cells, f"{1 - errors.mean() / plain_errors.mean():.0%}"]


def alarms(given: argparse.Namespace) -> Rows:
    """Twenty sets: the planted ones with the cue at random, real tables, and scikit-learn's generators."""
    seed, sets = given.seeds[0], list[tuple[str, Any, Any]]()
    for own in given.seeds:
        sets += [(name, X[trains], y[trains]) for name, X, y, _, trains in planted_sets(given, own, 0.5)]
    sets.append(("diabetes", *datasets.load_diabetes(return_X_y=True, as_frame=True)))
    for name, column in (("credit", "Amount"), ("attrition", "MonthlyIncome"), ("telco", "tenure"), ("pima", "bmi")):
        inputs, target = numeric_table(given.suite, name, column)
        sets.append((name, inputs[target.notna()], target.dropna()))
    sets.append(("Friedman 1", *datasets.make_friedman1(1000, noise=1, random_state=seed)))
    sets.append(("Friedman 3", *datasets.make_friedman3(1000, noise=0.1, random_state=seed)))
    sets.append(("linear", *datasets.make_regression(1000, 64, n_informative=20, noise=100, random_state=seed)))
    counts = {"A linear model stands in": Counter[str](), "With cross-validated predictions": Counter[str]()}
    for (name, inputs, target), line in product(sets, counts):
        model = boosted(seed) if isinstance(inputs, pd.DataFrame) else RidgeCV(np.logspace(0, 4, 5))
        folds = KFold(3, shuffle=True, random_state=seed)
        predictions = cross_val_predict(model, inputs, target, cv=folds) if line.startswith("With") else None
        result = audit(inputs, target, predictions, task="regression")
        counts[line][result.outcome] += 1
        if result.findings:
            print(f"{name}: {said(result)}", flush=True)
    yield ["Model", "Sets", "found", "suspected", "none"]
    for line, count in counts.items():
        yield [line, str(count.total()), *(str(count[each]) for each in ("found", "suspected", "none"))]


def forecasts(given: argparse.Namespace) -> Rows:
    """Of the stand-in's mean error, on the planted sets' test rows."""
    yield ["Sets", "How many", "Change found", "Validation is off by", "The forecast", "Truth inside", "Width"]
    for line, tie in (("The cue's link is gone", 0.95), ("The cue was never tied", 0.5)):
        rows = []
        for seed in given.seeds:
            for _, inputs, target, _, trains in planted_sets(given, seed, tie):
                result = audit(inputs[trains], target[trains], task="regression", deployment=inputs[~trains])
                assert result.forecast is not None and result.deployment is not None
                own, truth = result.forecast, np.abs(result.deployment["prediction"] - target[~trains]).mean()
                changed = any(each["reason"] == "deployment" for each in result.findings)
                misses = [abs(own[key] / truth - 1) for key in ("validation", "error")]
                rows.append([changed, *misses, own["low"] <= truth <= own["high"], (own["high"] - own["low"]) / truth])
        yield [line, str(len(rows)), *(f"{each:.0%}" for each in np.mean(rows, 0))]


ROWS = {each.__name__: each for each in (trees, loop, news, answers, regression, alarms, forecasts)}


def main() -> None:
    parser = arguments(__doc__, ROWS)
    for name in ("suite", "features"):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--seeds", nargs="+", type=int, default=list(SEEDS))
    print_tables(ROWS, start(parser))


if __name__ == "__main__":
    main()
