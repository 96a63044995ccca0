"""`check`: from a reference and unlabelled data to findings, a forecast and the rows to label."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pydantic import BaseModel

from causalshift.deployment.answers import Answers
from causalshift.deployment.errors import ErrorForecast, forecast_error, with_errors
from causalshift.deployment.forecast import Forecast, Forecaster
from causalshift.deployment.labels import label_ranks, with_labels
from causalshift.deployment.reference import Summary
from causalshift.deployment.rules import Levels, Ranges
from causalshift.deployment.shift import Shift
from causalshift.detect.finding import PARTED, Cue, Finding, Side, Transfer

# The classes' shares have changed when one has moved so far, and by so many standard errors.
MIN_SHARE_MOVE, SHARE_ERRORS = 0.05, 3.5
ABOUT_PARTED = "two patterns that went together in the labelled data, and no longer do"
HARMLESS = "That is no finding: the model hardly depends on it, or you keep it as fair evidence."
UNREADABLE = "The inputs do not show it clearly enough to follow it there."


class ClassShare(BaseModel):
    label: str
    source: float
    deployment: float


class Deployed(BaseModel):
    """What so many `rows` show. `links` has each cue that the model relies on, with what became of it.

    The class `shares` are estimates, and are left out where a changed link or a drift leaves them in doubt. The
    inputs have `moved` by so many spreads, and a share of them is `novel`. Neither of those is a shortcut.
    """

    rows: int
    links: list[Cue]
    shares: list[ClassShare]
    shares_changed: bool
    harder: bool
    drifted: bool
    moved: float
    novel: float
    drifted_columns: list[str]


@dataclass(frozen=True, eq=False)
class Check:
    """`table` has each row's `prediction` as a class's place, the `chance_right` of that, and its `label_rank`.

    `examples` has, for each side of each of the `findings`, the rows that show it best. Rows of one of the `strata`
    take turns to be labelled. For a numeric target, the forecast that counts is of its `error`.
    """

    deployed: Deployed
    forecast: Forecast
    findings: list[Finding]
    table: pd.DataFrame
    examples: dict[str, list[np.ndarray]] = field(default_factory=dict)
    strata: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    error: ErrorForecast | None = None

    @property
    def answer(self) -> Forecast | ErrorForecast:
        return self.error or self.forecast


def check(
    shift: Shift, predicted: np.ndarray | None = None, labels: np.ndarray | None = None, answers: Answers | None = None
) -> Check:
    """`predicted` [n] are the model's classes, if known. `labels` [n] are classes' places, -1 for a class that the
    source lacks, and NaN for a row with no label. `answers` are another model's than the reference's own.
    """
    outlook = Forecaster(shift, answers or shift.reference.answers, predicted).outlook()
    said, forecast = shift.every_said if predicted is None else predicted, outlook.forecast
    if labels is not None:
        forecast = with_labels(outlook, said, np.where(np.isnan(labels), np.nan, (labels == said) & (labels >= 0)))
    table = pd.DataFrame({"prediction": said, "chance_right": outlook.chances, "label_rank": label_ranks(outlook)})

    cues = [_followed(shift, place) for place in range(len(shift.watches))]
    findings, examples = [], {}
    for place in shift.changes.changed:
        if outlook.spared or shift.watches[place].harmless:
            transfer = shift.changes.transfers[place].model_copy(update={"why": HARMLESS})
            cues[place] = cues[place].model_copy(update={"deployment": transfer})
            continue
        findings.append(_finding(shift, cues[place], shift.watches[place].span))
        examples[cues[place].name] = _examples(shift, place, cues[place], outlook.chances)
    if (parting := shift.unexplained) and not (shift.reference.keeps_parting or outlook.spared):
        parted, ends = parting.parted(), (parting.scores < 0, parting.scores > 0)
        sides = [
            Side(state=f"the {name} end", value=value, share=parted @ ends[value] / len(parted))
            for value, name in enumerate(("low", "high"))
        ]
        transfer = Transfer(status="changed", sides=sides)
        cue = Cue(
            name=PARTED,
            origin="parted",
            about=ABOUT_PARTED,
            values=[each.state for each in sides],
            contradicting=0,
            followed=False,
            deployment=transfer,
        )
        findings.append(_finding(shift, cue, ()))
        order = np.argsort(parting.scores, kind="stable")
        examples[PARTED] = [shift.rows[each[: len(order) // 5]] for each in (order, order[::-1])]

    listed = [place for place, watch in enumerate(shift.watches) if watch.listed]
    shown = [cues[place] for place in dict.fromkeys([*shift.changes.changed, *listed])]
    unread = Transfer(status="unknown", why=UNREADABLE)
    shown += [
        each.cue.model_copy(update={"deployment": unread})
        for each in shift.reference.watches
        if each.listed and not each.rule
    ]
    return Check(
        _deployed(shift, shown, bool(shift.changes.changed or shift.parting) or shift.shares_in_doubt),
        forecast,
        findings,
        table,
        examples,
        outlook.strata,
    )


def check_numbers(
    shift: Shift, summary: Summary, source: np.ndarray, predicted: np.ndarray | None, labels: np.ndarray | None
) -> Check:
    """For a numeric target, from a model's predictions for the `source` and, if known, for the deployment.

    The `table` then has numbers as its `prediction`, with each one's `expected_error`.
    """
    target, reference = summary.data.numbers, shift.reference
    assert target is not None

    def by_probe(features: np.ndarray) -> np.ndarray:
        return target.predictions(reference.logits(features).mean(1))

    levels = (summary.data.map(by_probe), shift.data.map(by_probe)) if predicted is None else (source, predicted)
    rows = np.arange(len(source))
    answers = summary.for_model(target.classes_of(source), rows).answers
    found = check(shift, None if predicted is None else target.classes_of(predicted), answers=answers)
    changed = [each for each in found.findings if each.name in summary.tables]
    conflicting = [summary.tables[each.name][each.key("contradicts")] for each in changed]
    outlook = forecast_error(
        target, source, levels, found.forecast, found.table["chance_right"].to_numpy(), conflicting
    )
    forecast = outlook.forecast if labels is None else with_errors(outlook, found.strata, np.abs(levels[1] - labels))
    columns = {"prediction": levels[1], "expected_error": outlook.expected, "label_rank": found.table["label_rank"]}
    return replace(found, table=pd.DataFrame(columns), error=forecast)


def _followed(shift: Shift, place: int) -> Cue:
    """With the value that says most of a class, of those that are there."""
    watch, links, transfer = shift.watches[place], shift.links, shift.changes.transfers[place]
    counts, frequencies = links.moments.counts[place], links.frequencies(place)
    rates = (counts / counts.sum(0).clip(1)).T
    telling = frequencies * (counts.sum(0) > 0) * np.square(rates - links.source_shares).sum(1)
    value = 1 if watch.cue.phrase or watch.cue.origin == "missing" else int(telling.argmax())
    label = int((rates[value] - links.source_shares).argmax())
    side = Side(
        state=_state(shift, place, value),
        value=value,
        share=frequencies[value],
        source_share=counts[:, value].sum() / counts.sum(),
        label=shift.reference.classes[label],
        source_rate=rates[value, label],
    )
    return watch.cue.model_copy(update={"deployment": transfer.model_copy(update={"sides": [side]})})


def _state(shift: Shift, place: int, value: int) -> str:
    """An export holds no cell of its training table, so there the words come from the deployment's own."""
    cue, rule = shift.watches[place].cue, shift.watches[place].rule
    if ends := [end for end in (cue.usual, cue.rare) if cue.latent and cue.words and end and end.values == [value]]:
        return cue.called(ends[0])
    if cue.values[value] or not isinstance(rule, Ranges | Levels) or rule.column not in shift.data.cells:
        return cue.values[value] or f"one value of {cue.name}"
    cells = shift.data.cells[rule.column].iloc[shift.rows[shift.links.codes[place] == value]]
    numbers = pd.to_numeric(cells, errors="coerce")
    if isinstance(rule, Ranges) and numbers.nunique() > 1:
        return f"{rule.column} from {numbers.min():.7g} to {numbers.max():.7g}"
    return f"{rule.column}={cells.mode().iloc[0]}" if (cells != "").any() else f"no {rule.column}"


def _finding(shift: Shift, cue: Cue, span: tuple[int, ...]) -> Finding:
    fields = {name: getattr(cue, name) for name in Cue.model_fields}
    return Finding(
        **fields,
        outcome="found",
        reason="deployment",
        remedy="column" if span else "data" if cue.origin == "parted" else "repair",
        span=span,
        in_table=bool(shift.reference.columns),
    )


def _examples(shift: Shift, place: int, cue: Cue, chances: np.ndarray) -> list[np.ndarray]:
    """Rows with its telling value, the likeliest mistakes first."""
    assert cue.deployment is not None
    rows = shift.rows[shift.links.codes[place] == cue.deployment.sides[0].value]
    return [rows[np.argsort(chances[rows], kind="stable")]]


def _deployed(shift: Shift, links: list[Cue], in_doubt: bool) -> Deployed:
    before, now = shift.reference.margins.shares, shift.shares
    errors = np.std([each.shares[0] for each in shift.resampled], 0)
    moved = bool((np.abs(now - before) >= np.maximum(MIN_SHARE_MOVE, SHARE_ERRORS * errors)).any())
    shares = zip(shift.reference.classes, before, now, strict=True)
    return Deployed(
        rows=len(shift.data),
        links=links,
        shares=[] if in_doubt else [ClassShare(label=label, source=old, deployment=new) for label, old, new in shares],
        shares_changed=moved and not in_doubt,
        harder=shift.harder,
        drifted=shift.drifted or bool(shift.drifted_columns),
        moved=shift.drift.moved,
        novel=shift.drift.novel,
        drifted_columns=shift.drifted_columns,
    )
