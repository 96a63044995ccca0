"""Named biases: what each gives away, its models, what debiasing cost, and what it changed."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from causalshift.config.bias import PRIOR
from causalshift.config.names import BASELINE
from causalshift.evaluation.results import Results, SplitResults, by_seed, compared
from causalshift.reports import bias_pictures
from causalshift.reports.blocks import Block, Panel, Table, Text, drawn
from causalshift.reports.subjects import sample
from causalshift.reports.summary import with_cost
from causalshift.stats.metrics import spread
from causalshift.words import short_name

EXAMPLES, MOST_LETTERS = 6, 400
RESULTS = {"score": "Score", "accuracy": "Test"}
CHOICES = {"purest": "purest", "challenge": "best on challenge"}


def panels(run: Results) -> Iterator[Panel]:
    for found in run.splits if run.about.get("biases") else ():
        yield Panel(
            "bias", "Named biases and debiasing", [*_models(run, found), *_changes(run, found)], found.split.name
        )


def _models(run: Results, found: SplitResults) -> Iterator[Block]:
    seeds, picture = by_seed(compared(run.headline, found.split)), partial(drawn, found.split.name)
    if found.biases:
        caption = (
            "Counts of source examples, then the figures of the likeliest model that sees only the bias. No model saw "
            "an example that it judges. Balanced is the mean over classes."
        )
        yield Table(given_away(found.biases), caption, "How much each bias gives away")
    for number, summary in enumerate(found.biases):
        results = capacity_results(run, seeds, summary)
        yield from (Text(f"Models of {summary['name']}", "heading"), Text(_sets_in_words(summary)))
        caption = (
            "On the left, the bias model's accuracy on source data; the marked one is used unless an entry names "
            "another. The purest is furthest ahead on the easy set of where it is on the challenge set. On the right, "
            "the product of experts that trained beside it."
        )
        yield Table(capacity(run, results, summary), caption, marked=short_name(summary["chosen"]))
        if results["model"].nunique() > 1:
            chart = bias_pictures.capacity_chart(summary, results, seeds[seeds["method"] == BASELINE])
            caption = "Each bias model, then the product of experts trained beside it. Dots are seeds; ERM is dashed."
            yield picture(f"capacity-{number}", chart, f"Bias-model capacity: {summary['name']}", caption)
    if run.about["debiased"] and "in_distribution" in with_cost(seeds, RESULTS):
        caption = "Large marks are means and small ones seeds. A method above ERM and to its left pays for its gain."
        yield picture("cost", bias_pictures.cost_chart(seeds), "Gain against cost", caption)


def _sets_in_words(summary: dict[str, Any]) -> str:
    if not summary["feature"]:
        return (
            f"The easy set is what a logistic regression on {summary['sees']} alone gets right, and the challenge set "
            "what it gets wrong."
        )
    if summary["usual"] is None:
        return f"There is no training example where {summary['feature']}."
    return (
        f"Where {summary['feature']}, the usual label is {summary['usual']}. The easy set has that label there, and "
        "the challenge set another."
    )


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{100 * value:.1f}"


def given_away(found: list[dict[str, Any]]) -> pd.DataFrame:
    def figures(judged: dict[str, Any] | None) -> list[str]:
        if judged is None:
            return ["n/a"] * 3
        return [_percent(judged["accuracy"]), _percent(judged["balanced"]), f"{judged['log_loss']:.3f}"]

    rows = [
        [each["name"], *(f"{each['rows'][name]:,}" for name in ("easy", "challenge")), *figures(each["given_away"])]
        for each in found
    ]
    rows += [["Class prior", "", "", *figures(each["prior"])] for each in found[:1]]
    return pd.DataFrame(rows, columns=["Bias", "Easy", "Challenge", "Accuracy", "Balanced", "Log loss"])


def capacity_results(run: Results, seeds: pd.DataFrame, summary: dict[str, Any]) -> pd.DataFrame:
    """A row for each bias model and seed, from the first product of experts that trained beside that model."""
    entries: dict[str, str] = {}
    for name, each in run.about["debiased"].items():
        if (each["objective"], each["bias"]) == ("poe", summary["name"]):
            entries.setdefault(
                summary["chosen"] if each["model"] is None else [*summary["models"]][each["model"]], name
            )
    found = seeds[seeds["method"].isin(entries.values())]
    return found.assign(model=found["method"].map({name: model for model, name in entries.items()}))


def capacity(run: Results, results: pd.DataFrame, summary: dict[str, Any]) -> pd.DataFrame:
    figures, rows = with_cost(run.headline, RESULTS), []
    for model, judged in summary["models"].items():
        own = results[results["model"] == model]
        marks = ", ".join(CHOICES[rule] for rule, chosen in summary["choices"].items() if chosen == model)
        alone = [*(_percent(judged[name]) for name in ("easy", "challenge", "accuracy")), f"{judged['log_loss']:.3f}"]
        beside = [next(iter(own["method"]), "none"), *(spread(own[name]) for name in figures)]
        rows.append([short_name(model), *alone, marks, *beside])
    titles = ["Bias model", "Easy", "Challenge", "All", "Log loss", "Choice", "Entry", *figures.values()]
    return pd.DataFrame(rows, columns=titles)


def _changes(run: Results, found: SplitResults) -> Iterator[Block]:
    """Against ERM. The examples are the shipped method's if that is debiased, or else the first debiased one's."""
    debiased = run.about["debiased"]
    methods = [name for name in debiased if name in found.predictions]
    if not methods or BASELINE not in found.predictions or not run.kind:
        return
    plain, counts, changed = found.predictions[BASELINE].rename(columns={"prediction": "before"}), [], {}
    for method in methods:
        rows = plain.assign(after=found.predictions[method]["prediction"])
        was, now = rows["before"] == rows["label"], rows["after"] == rows["label"]
        changed[method] = {"fixed": rows[now & ~was], "broke": rows[was & ~now]}
        for name, size in rows["test_set"].value_counts().sort_index().items():
            fixed, broke = ((each["test_set"] == name).sum() for each in changed[method].values())
            counts.append([method, name, f"{size:,}", f"{fixed:,}", f"{broke:,}"])
    caption = f"Test examples that ERM gets wrong and the method right, and the reverse, for seed {run.seeds[0]}."
    table = pd.DataFrame(counts, columns=["Method", "Test set", "Examples", "Fixed", "Broke"])
    yield Table(table, caption, "What debiasing fixed and broke")

    ship, real = run.verdict_of(found.split)["ship"], [name for name in methods if debiased[name]["bias"] != PRIOR]
    method = ship if ship in (real or methods) else (real or methods)[0]
    for name, rows in ((name, _shown(rows)) for name, rows in changed[method].items() if len(rows)):
        if run.kind.pictured:
            fig = bias_pictures.changed_picture(rows, run.originals.take(rows["key"]), method)
            caption = f"Test images that {method} {name}, against ERM (seed {run.seeds[0]})."
            yield drawn(found.split.name, name, fig, f"What debiasing {name}", caption)
            continue
        cells = [
            [row.test_set, *map(_shortened, texts), row.label, row.before, row.after]
            for row, texts in zip(rows.itertuples(), run.kind.preview(rows, run.originals), strict=True)
        ]
        table = pd.DataFrame(cells, columns=["Test set", *(run.kind.fields or ["Example"]), "Label", BASELINE, method])
        yield Table(table, title=f"Some that {method} {name}", prose=True)


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    """A seeded sample in which test sets and labels take turns."""
    rows = sample(rows, len(rows))
    turns = rows.groupby(["test_set", "label"]).cumcount()
    return rows.loc[turns.sort_values(kind="stable").index[:EXAMPLES]].sort_values(["test_set", "label"])


def _shortened(text: str) -> str:
    return text[:MOST_LETTERS] + "…" * (len(text) > MOST_LETTERS)
