"""Match a model's answers to the labels: by name, or by number under an order that is never guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from causalshift.api.answers import Answers
from causalshift.data.names import code, in_order
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import some

TRUTH = {"false": "0", "no": "0", "true": "1", "yes": "1", "-1": "0"}
HOW_TO_LIST = "List the model's classes in order with --classes, or classes= in Python"
# An order that no convention gives is asked about if it gets so many more of the examples right.
LARGE_LEAD = 0.1


@dataclass(frozen=True)
class Reading:
    """The class that each distinct answer stands for."""

    classes: dict[str, str]
    how: str


def as_classes(
    answers: Answers, labels: pd.Series, names: list[str], declared: Sequence[str], own: Sequence[str], who: str
) -> tuple[np.ndarray, str]:
    """Each example's class in the labels' spelling, and how its answer was matched.

    The data has the sorted classes `names`. The user `declared` an order of them, and the model has its `own`
    names for them. Either may be empty. Answers past the last of the `labels` are of unlabelled examples.
    """
    if declared and not _any_label(declared, names):
        if not (set(map(code, set(answers.values))) <= set(map(code, declared)) or all(map(_is_numeral, names))):
            raise CausalShiftError(
                f"The model's classes, {some(declared)}, match no label. Those are {some(names, 20)}."
            )
        declared, own = (), declared
    order = _order(names, declared, own)
    extra = (*order, *(answers.names if _are_labels(answers.names, names) else ()))
    known = names + [name for name in extra if _label_for(name, names) is None]
    listed = [_label_for(name, known) or name for name in order]
    if answers.width:
        check_width(answers.width, names, declared, own, who)

    distinct, by_name = pd.unique(answers.values).tolist(), None
    if not answers.width and all(found := [_label_for(each, known) for each in distinct]):
        by_name = Reading(dict(zip(distinct, map(str, found), strict=True)), "by name")
    if {"-1", "0"} <= set(map(code, distinct)) and "-1" not in map(code, known):  # then -1 is no answer at all
        by_name = None
    readings = [by_name] if by_name else []
    if not by_name or (len(known) > 2 and all(map(_is_numeral, distinct))):
        readings += _by_number(distinct, answers.width, listed, names, own)
    if not readings:
        unknown = in_order(each for each in distinct if not _label_for(each, known)) or distinct
        raise CausalShiftError(
            f"{who} predicts {some(unknown)}, which matches no label.{suggest(unknown[0], names)} The labels are "
            f"{some(names, 20)}. {_advice(unknown)}"
        )
    best = _clearly_best(readings, by_name, answers.values[: len(labels)], labels)
    predicted = pd.Series(answers.values).map(best.classes).to_numpy()
    if len(labels) and not (listed or best is by_name or names == list(map(str, range(min(len(names), 10))))):
        _refuse_if_another_order_fits(predicted[: len(labels)], labels, pd.Index(names), best, who)
    return predicted, best.how


def check_width(width: int, names: list[str], declared: Sequence[str], own: Sequence[str], who: str) -> None:
    """Of a model's output. One number may be a class, or the score of one class in two."""
    classes = _order(names, declared, own) or names
    if width not in (1, len(classes)):
        raise CausalShiftError(
            f"{who} gives {width} scores for an example, and there are {len(classes)} classes: {some(classes)}. "
            f"{HOW_TO_LIST}."
        )


def _order(names: list[str], declared: Sequence[str], own: Sequence[str]) -> Sequence[str]:
    """A model's own names count if they are the labels'. Mere numbers yield to what the user says."""
    if _are_labels(own, names) and not (declared and all(map(_is_numeral, own))):
        return own
    return declared if _any_label(declared, names) else ()


def _advice(unknown: Sequence[str]) -> str:
    if all(_number(each) is not None for each in unknown):
        return f"{HOW_TO_LIST}, with any that the data lacks."
    return (
        f"Predict those names. If the model has more classes than the data: {HOW_TO_LIST[0].lower()}{HOW_TO_LIST[1:]}."
    )


def _is_numeral(name: str) -> bool:
    return code(name).removeprefix("-").isdecimal()


def _label_for(name: str, labels: Sequence[str]) -> str | None:
    """With two labels, true, yes and 1 are one. A CSV file's guard against formulas is no part of a name."""
    known = {code(each): each for each in labels}
    if len(labels) == 2:
        known = {TRUTH.get(key, key): each for key, each in known.items()} | known
    spellings = code(name), code(name).removeprefix("'"), TRUTH.get(code(name), "") * (len(labels) == 2)
    return name if name in labels else next((known[each] for each in spellings if each in known), None)


def _any_label(names: Sequence[str], labels: Sequence[str]) -> bool:
    return any(_label_for(name, labels) for name in names)


def _are_labels(names: Sequence[str], labels: Sequence[str]) -> bool:
    """Numbers that leave out a label, as 0 and 1 do for the labels 1 and 2, only count the classes."""
    if all(map(_is_numeral, names)):
        return {_label_for(name, labels) for name in names} >= set(labels)
    return _any_label(names, labels)


def _number(answer: str) -> int | None:
    found = re.fullmatch(
        r"(?:label_|class[_ ]?)?(\d{1,9})", {"false": "0", "true": "1"}.get(code(answer), code(answer))
    )
    return int(found[1]) if found else None


def _by_number(
    distinct: list[str], width: int, listed: list[str], names: list[str], own: Sequence[str]
) -> list[Reading]:
    """A reading for each order and first number that can be meant."""
    numbers = [_number(each) for each in distinct]
    if not width and len(own) == len(listed or names) and set(map(code, distinct)) <= set(map(code, own)):
        numbers, width = [list(map(code, own)).index(code(each)) for each in distinct], len(own)
    orders = {"the order given": listed} if listed else _conventions(names)
    if None in numbers:
        return []
    readings, firsts = [], (0,) if width or not all(map(_is_numeral, distinct)) else (0, 1)
    for first in firsts:
        places = np.array(numbers) - first
        for how, order in orders.items():
            if places.min() >= 0 and places.max() < len(order):
                classes = {answer: order[place] for answer, place in zip(distinct, places, strict=True)}
                readings.append(Reading(classes, f"{how}{', from 1' * first} ({some(order, 12)})"))
    return readings


def _conventions(names: list[str]) -> dict[str, list[str]]:
    """scikit-learn and torchvision sort text letter by letter, so 10 comes before 2. Numbers, and R, do not."""
    as_people_do = sorted(names, key=lambda name: int(code(name))) if all(map(_is_numeral, names)) else in_order(names)
    orders = {"their sorted order": as_people_do, "their order when sorted as text": names}
    return dict(list(orders.items())[: 1 + (as_people_do != names)])


def _leads(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether the first is right on more rows, by three standard errors of McNemar's test."""
    return bool(one.sum() - other.sum() > 3 * np.sqrt((one != other).sum()))


def _clearly_best(readings: list[Reading], by_name: Reading | None, values: np.ndarray, labels: pd.Series) -> Reading:
    """A name that matches stands unless a number clearly fits better."""
    readings = [each for at, each in enumerate(readings) if all(each.classes != one.classes for one in readings[:at])]
    right = [pd.Series(values).map(each.classes).to_numpy() == labels.to_numpy() for each in readings]
    if len(readings) > 1 and not (len(labels) or by_name):
        raise CausalShiftError(
            f"The model's classes could be in {readings[0].how}, or in {readings[1].how}. {HOW_TO_LIST}."
        )
    best = int(np.argmax([each.sum() for each in right]))
    if by_name and not _leads(right[best], right[0]):
        return by_name
    for other in (other for other in range(len(readings)) if other != best):
        if not _leads(right[best], right[other]):
            raise CausalShiftError(
                f"The model's answers are {right[best].mean():.0%} right if its classes are in {readings[best].how}, "
                f"and {right[other].mean():.0%} if in {readings[other].how}. {HOW_TO_LIST}, and number them from 0."
            )
    others = ", which fits far better than the alternatives" * (len(readings) > 1)
    return replace(readings[best], how=readings[best].how + others)


def _refuse_if_another_order_fits(
    predicted: np.ndarray, labels: pd.Series, names: pd.Index, reading: Reading, who: str
) -> None:
    """A model can be wrong throughout, as on data where its shortcut is reversed. Only its user can tell."""
    said, truth = names.get_indexer(predicted), names.get_indexer(labels)
    recall = np.zeros((len(names), len(names)))
    np.add.at(recall, (said, truth), 1 / np.bincount(truth)[truth])
    places, better = linear_sum_assignment(recall, maximize=True)
    gain = (recall[places, better].sum() - recall.trace()) / len(names)
    if gain >= LARGE_LEAD and _leads(better[said] == truth, said == truth):
        swapped = [f"{names[place]!r} for {names[own]!r}" for place, own in enumerate(better) if place != own]
        raise CausalShiftError(
            f"{who} is {(said == truth).mean():.0%} right if the classes are in {reading.how}, and "
            f"{(better[said] == truth).mean():.0%} if that mistakes {', '.join(swapped[:3])}"
            f"{' and so on' * (len(swapped) > 3)}. {HOW_TO_LIST}, even if that order is right."
        )
