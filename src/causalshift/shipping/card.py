"""The model card: what an export was trained on, what was measured, and what was not."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from causalshift.config.data import NamedTest
from causalshift.config.names import BASELINE, FOR_DEPLOYMENT, ORACLE
from causalshift.data.names import in_order, tidy
from causalshift.shipping.folder import Header
from causalshift.stats.metrics import spread
from causalshift.words import counted

FIGURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "worst_group": "Worst group",
    "auroc": "AUROC",
    "ece": "Calibration error",
}
FEW = 20


@dataclass(frozen=True)
class Facts:
    """`rows` are those that the weights were trained and validated on; `results` is results.csv's primary rows.

    `shortcuts` is the split's part of verdict.json. The last four are filled in as the export is written.
    """

    source: str
    rows: pd.DataFrame
    results: pd.DataFrame
    verdict: str | None
    tests: Mapping[str, NamedTest]
    shortcuts: Mapping[str, Any] = field(default_factory=dict)
    trunk: str = ""
    tuned: bool = False
    onnx_difference: float | None = None
    monitored: bool = False


def model_card(header: Header, facts: Facts) -> str:
    """Markdown, with the user's names in code spans so that no viewer reads them as markup."""
    sections = {
        "Shortcuts": _shortcuts(header, facts),
        "Use": _use(header, facts),
        "Origin": _origin(header, facts),
        "Measured figures": _figures(header, facts),
        "Data": _data(header, facts),
        "Limits": ["\n".join(f"- {limit}" for limit in _limits(header, facts))],
    }
    blocks = [
        "# Model card",
        f"A classifier of {header.kind.noun}s for {counted(len(header.classes), 'class')}, exported by causalshift "
        f"{header.causalshift}. In the order of its outputs: {_names(header.classes)}.",
    ]
    for title, content in sections.items():
        blocks += [f"## {title}", *content]
    return "\n\n".join(blocks) + "\n"


def _shortcuts(header: Header, facts: Facts) -> list[str]:
    """Results from before the four outcomes have only a headline."""
    verdict, method = facts.shortcuts, header.origin.method
    answer, others = verdict.get("answer", {}), tuple(f"{name}: " for name in set(facts.results["method"]) - {method})
    outcome = f"Outcome: **{verdict['outcome']}**. " if "outcome" in verdict else ""
    blocks = [outcome + _plain(verdict.get("headline", "No verdict was given."))]
    blocks += [f"{title}: {_plain(answer[title])}" for title in ("Found", "How sure") if title in answer]
    if verdict.get("ship", method) != method:
        blocks.append(f"This export is {_code(method)}, which is not the method that this verdict chose.")
    warnings = [warning for warning in verdict.get("warnings", ()) if not warning.startswith(others)]
    return blocks + [f"**Warning:** {_plain(warning)}" for warning in warnings]


def _plain(sentence: str) -> str:
    """One that holds the user's names, with nothing in it that a viewer would read as markup."""
    return re.sub(r"([\\`*_\[\]<>|&~$!#])", r"\\\1", tidy(sentence))


def _use(header: Header, facts: Facts) -> list[str]:
    blocks = ["With causalshift installed, and no project or network. `DIR` is this folder.", *header.kind.usage(_code)]
    if facts.monitored:
        blocks.append(
            "`causalshift monitor DIR NEW_DATA --out REPORT` forecasts its accuracy on unlabelled data. For that, "
            "`monitor/` holds sums over the labelled data, and no example."
        )
    if facts.onnx_difference is not None:
        size = header.kind.record()["size"]
        blocks.append(
            f"`model.onnx` takes such images as `pixels`, float32 [batch, 3, {size}, {size}], and gives "
            f"`probabilities`, [batch, {len(header.classes)}]. On validation images, onnxruntime and torch differed "
            f"by at most {facts.onnx_difference:.1e} in any probability."
        )
    return blocks


def _origin(header: Header, facts: Facts) -> list[str]:
    origin = header.origin
    held = _code(origin.holdout) if origin.holds_out else "None"
    chosen = "" if facts.verdict is None else f"; the verdict chose {_code(facts.verdict)}"
    network = "A head on the given features" if facts.trunk == "features" else f"`{facts.trunk}`, from scratch"
    if header.backbone:
        name = _code(header.backbone)
        network = f"{name}, fine-tuned with its head" if facts.tuned else f"A head on the frozen {name}"
    rows = [
        ("Method", _code(origin.method) + (", the verdict's choice" if origin.method == facts.verdict else chosen)),
        ("Network", network),
        ("Held-out domain", f"{held} when measured; then trained again on all domains" if origin.refit else held),
        ("Seed", str(origin.seed)),
        ("Checkpoint selection", _code(origin.selection)),
    ]
    return [_table(("Setting", "Value"), rows)]


def _figures(header: Header, facts: Facts) -> list[str]:
    origin, results, inputs = header.origin, facts.results, f"{header.kind.single}s"
    if results.empty:
        return ["None: no data was set aside for testing. Run `causalshift evaluate` on some."]
    same = results[results["method"] == origin.method]
    fit = same[(same["holdout"] == origin.holdout) & (same["seed"] == origin.seed)]
    shown = [name for name in FIGURES if name in same and same[name].notna().any()]
    titles = [FIGURES[name] for name in shown]
    whose = "The fit before it was trained again on all domains" if origin.refit else "These weights"
    first = fit.iloc[0]
    blocks = [
        f"All in percent. {whose} scored {spread(fit['val_accuracy'][:1])} on the source validation {inputs}, and "
        f"{spread(fit['score'][:1])} by the source-only score that picks among fits. On test {inputs}:",
        _table(
            ("Test set", inputs.capitalize(), *titles),
            [
                (_code(name), f"{int(rows['n'].iloc[0]):,}", *(spread(rows[figure]) for figure in shown))
                for name, rows in fit.groupby("test_set", sort=False)
            ],
        ),
    ]
    blocks += [
        f"In {_code(name)}, the label {_code(label)} has the summed probability of {_names(classes)}."
        for name, test in facts.tests.items()
        for label, classes in test.merge.items()
    ]
    baseline = results[(results["method"] == BASELINE) & ~results["selection"].str.contains(ORACLE)]
    compared = same if first["method"] == BASELINE else pd.concat([same, baseline])
    if len(compared) > len(fit):
        keys = ["holdout", "test_set", "method"]
        blocks += [
            "Every fit of the method in the project"
            + (", beside plain training (`erm`)" if len(compared) > len(same) else "")
            + ", as the mean and the standard deviation over seeds:",
            _table(
                ("Held out", "Test set", "Method", "Seeds", *titles),
                [
                    (*(_code(str(name)) for name in names), str(len(rows)), *(spread(rows[each]) for each in shown))
                    for names, rows in compared.groupby(keys)
                ],
            ),
        ]
    return blocks


def _data(header: Header, facts: Facts) -> list[str]:
    def counts(column: str) -> str:
        table = pd.crosstab(facts.rows[column], facts.rows["part"]).reindex(columns=["train", "val"], fill_value=0)
        rows = [(_code(name), *(f"{count:,}" for count in table.loc[name])) for name in in_order(table.index)]
        return _table(({"label": "Class", "domain": "Domain"}[column], "Training", "Validation"), rows)

    return [
        f"{counted(len(facts.rows), header.kind.single)} from {_code(facts.source)}.",
        counts("domain"),
        counts("label"),
    ]


def _limits(header: Header, facts: Facts) -> Iterable[str]:
    origin, results, noun = header.origin, facts.results, header.kind.single
    if origin.refit:
        yield (
            "These weights were never tested on an unseen domain, since they were trained on all of them. The figures "
            "above estimate the method, and are not measurements of these weights."
        )
    if origin.method == FOR_DEPLOYMENT:
        yield "It was repaired for one deployment, whose unlabelled inputs it saw. Elsewhere it may be worse than ERM."
    if ORACLE in origin.selection:
        yield "This method's settings were chosen on test data (oracle selection), so its figures are optimistic."
    if results.empty:
        yield "These weights were never tested."
    elif any(not test.in_distribution for test in facts.tests.values()):
        yield "A test set is one sample of how data can shift. Run `causalshift evaluate` on data of your own."
    elif not origin.holds_out:
        yield "No domain was held out. The figures show accuracy on data like the project's, and not at a new site."
    else:
        yield "A held-out domain is one sample of how data can shift. Run `causalshift evaluate` at each new site."
    if len(results) and results["seed"][results["method"] == origin.method].nunique() == 1:
        yield "The method was run with one seed, so how far its figures move between runs is unknown."
    trained = facts.rows["label"][facts.rows["part"] == "train"].value_counts()
    if rare := [name for name in header.classes if trained.get(name, 0) < FEW]:
        yield f"These classes had fewer than {FEW} training {noun}s: {_names(rare)}."
    yield f"Every {noun} gets one of the classes, even one that fits none of them."
    yield "The confidence is a softmax output that has not been recalibrated, and it can be high on a wrong answer."
    yield f"A shortcut that no training {noun} contradicts cannot be found or removed."
    if header.backbone:
        seen = f"{header.kind.noun}s"
        yield (
            f"The backbone's weights are included{', as tuned here,' if facts.tuned else ''} and keep their own "
            f"licence. It was pretrained on other {seen}, which may resemble the test {seen}."
        )


def _code(text: str) -> str:
    text = tidy(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(_code, names))


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
