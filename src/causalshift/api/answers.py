"""A model's answers, from an array or from the columns of a table, before they are matched to classes."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from causalshift.core.column_names import names_an_id, words_of
from causalshift.data.examples import Table
from causalshift.data.forms import as_list, native
from causalshift.data.names import code
from causalshift.data.readers.columns import USUAL, column_key
from causalshift.data.readers.numerals import MARKS, parse
from causalshift.data.readers.records import PREDICTION_KEYS
from causalshift.errors import CausalShiftError
from causalshift.words import some

# How far rounding may take a probability outside 0 to 1.
SLACK = 1e-3
TRUTH_KEYS = ("ytrue", "ytest", "yval", "true", "truth", "truelabel", "groundtruth", "actual", "obs", "observed")
_NO_ANSWER = {"confidence", "cam", "split", "fold", *TRUTH_KEYS, *map(column_key, USUAL["path"])}
_SCORE = r"prob(?:a|s|as|ability|abilities)?|scores?|logits?|p"
_AFFIX = rf"(?:{_SCORE}|pred(?:icted|iction)?|class|y)"
_AROUND_CLASS = re.compile(
    rf"(\.?(?:{_AFFIX}[ _.:(\[=-]+|(?:{_AFFIX}|x|v)(?=\d))*)(.+?)([)\]]?(?:[ _.-]{_AFFIX})*)", re.I
)


@dataclass(frozen=True)
class Answers:
    """`values` [n] are text, empty where there is none. From scores they are the winners, with their `confidence` [n]:
    places among so many as the `width`, or else the `names` of the scores' columns. `how` says what was read.
    """

    values: np.ndarray
    how: str
    width: int = 0
    names: tuple[str, ...] = ()
    confidence: np.ndarray | None = None

    def at(self, places: np.ndarray, count: int) -> "Answers":
        """Spread over so many examples, of which these are at `places`. One at -1 is dropped."""
        rows = pd.Series(np.arange(len(places))[places >= 0], places[places >= 0]).reindex(range(count), fill_value=-1)
        return self.of(rows.to_numpy())

    def of(self, rows: np.ndarray) -> "Answers":
        """Those of some rows, and none for the row -1."""
        confidence = None if self.confidence is None else np.r_[self.confidence, np.nan][rows]
        return replace(self, values=np.append(self.values, "")[rows], confidence=confidence)


def unpacked(outputs: Any) -> Any:
    """What libraries wrap around a model's answers, taken off: an array, a list or a data frame is left."""
    outputs = getattr(outputs, "logits", outputs)
    if isinstance(outputs, Mapping):
        if "logits" in outputs:
            return native(outputs["logits"])
        if all(np.ndim(each) == 0 for each in outputs.values()):
            return pd.DataFrame({"id": list(outputs), PREDICTION_KEYS[0]: list(outputs.values())})
        return pd.DataFrame({name: as_list(each, f"The column {name!r}") for name, each in outputs.items()})
    if not (isinstance(outputs := native(outputs), list | tuple) and outputs):
        return outputs
    if len(outputs) <= 3 and getattr(outputs[0], "ndim", 0) == 2 and len(outputs[0]) > 3:  # scores, with their targets
        return outputs[0]
    if isinstance(outputs[0], list | tuple) and outputs[0] and isinstance(outputs[0][0], Mapping):
        return [max(each, key=lambda one: one.get("score", 0)).get("label") for each in outputs]
    if isinstance(outputs[0], Mapping):
        if "label" in outputs[0] and outputs[0].keys() <= {"label", "score"}:
            return [each.get("label") for each in outputs]
        if {"labels", "scores"} <= outputs[0].keys():
            return [each["labels"][int(np.argmax(each["scores"]))] for each in outputs]
        return pd.DataFrame(outputs)
    return pd.DataFrame(outputs).to_numpy() if np.ndim(outputs[0]) else outputs


def of_array(outputs: Any, classes: Collection[str], who: str) -> Answers:
    """From classes [n], scores [n, K], or for two classes one score [n]."""
    if isinstance(outputs, np.ndarray) and outputs.ndim == 2 and outputs.shape[1] > 1:
        if outputs.dtype.kind not in "fiub":
            outputs = pd.DataFrame(outputs).apply(pd.to_numeric, errors="coerce").to_numpy(float)
        if np.isnan(outputs).any():
            raise CausalShiftError(f"{who} gives scores that are not all numbers.")
        return _of_scores(outputs.astype(float), (), "a score for each class")
    values = pd.Series(as_list(outputs, who), dtype=object)
    return _of_column(values.where(values.notna(), "").astype(str), classes, who, "")


def _of_scores(scores: np.ndarray, names: Sequence[str], how: str) -> Answers:
    missing, scores = np.isnan(scores).any(1), np.nan_to_num(scores, posinf=1e30, neginf=-1e30)
    counts = scores.min() >= -SLACK and np.allclose(scores[~missing].sum(1), scores[~missing].sum(1)[:1], rtol=0.05)
    chances = scores / scores.sum(1, keepdims=True).clip(1e-12) if counts else softmax(scores, 1)
    winners = np.array(names or range(scores.shape[1]), str)[scores.argmax(1)]
    values, confidence = np.where(missing, "", winners).astype(object), np.where(missing, np.nan, chances.max(1))
    return Answers(values, how, 0 if names else scores.shape[1], tuple(names), confidence)


def _numbers(cells: pd.Series) -> np.ndarray | None:
    """If all that is filled in is a number, with either decimal mark."""
    for mark in MARKS:
        values, odd = parse(cells.astype(str).str.strip(), mark)
        if not odd.any() and np.isfinite(values).any():
            return values
    return None


def _of_column(cells: pd.Series, classes: Collection[str], who: str, where: str, scored: bool = False) -> Answers:
    """Numbers with fractions that are no class's name are one score for two classes, as is a `scored` column."""
    distinct = cells[cells != ""].drop_duplicates()
    numbers = None if set(map(code, distinct[:1000])) <= set(map(code, classes)) else _numbers(cells)
    signed = numbers is not None and len(classes) == 2 and np.nanmin(numbers) < -1
    if numbers is None or not (np.nanmax(numbers % 1) or signed or (scored and len(distinct) > 2)):
        return Answers(cells.to_numpy(object), f"classes{where}")
    if len(classes) != 2:
        raise CausalShiftError(
            f"{who} gives one score for an example, such as {distinct.iloc[0]}, and there are {len(classes)} classes. "
            "Give each example's class, or a score for each class."
        )
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if low >= -SLACK and high <= 1 + SLACK:
        chances, how = numbers.clip(0, 1), f"the second class's probability{where}, cut at 0.5"
    elif low < -SLACK and high > 0:
        chances, how = expit(numbers), f"the second class's logit{where}, cut at 0"
    else:
        raise CausalShiftError(
            f"{who} gives scores from {low:g} to {high:g}, and nothing says where one class ends. Give each example's "
            "class, or a probability from 0 to 1."
        )
    return _of_scores(np.c_[1 - chances, chances], (), how)


def answer_columns(table: Table, classes: Collection[str], label: str, theirs: Collection[str]) -> list[list[str]]:
    """The columns that may hold the answers, the likeliest first. Several together hold a score for each class.

    `label` is the name of the data's label column, and `theirs` are the data's other columns.
    """
    known = set(map(code, classes))
    names = [name for name in table.cells if not names_an_id(name) or code(class_in(name, classes)[0]) in known]
    named = [name for name in names if column_key(name) in PREDICTION_KEYS]
    scores = _score_columns(table, names, classes)
    rest = [name for name in names if name not in (*named, *scores)]
    guessed = [name for name in rest if re.search(r"\b(pred(ict|icted|ictions?|s)?|y ?hat)\b", words_of(name))]
    inputs = {column_key(name) for name in theirs if not names_a_chance(name)}
    rest = [name for name in rest if name not in guessed and column_key(name) not in inputs]
    labelled = [name for name in rest if column_key(name) in map(column_key, (label, *USUAL["label"]))]
    rest = [name for name in rest if name not in labelled and column_key(name) not in _NO_ANSWER]
    single = [name for name in rest if _is_score(name)]
    classed = [name for name in guessed if not _is_score(name)] or guessed
    # The class that a model states counts for more than its scores, since it may cut them anywhere.
    stated = [name for name in (*named, *classed) if table.cells[name].nunique() <= len(classes) + 1]
    if len(classed) > 1 and not (named or len(scores) > 1):
        raise CausalShiftError(f"{table.source} has {some(classed)}. Call the one to audit 'prediction'.")
    alone = [each for each in (single, rest) if len(each) == 1]
    likeliest = stated[:1], named[:1], scores * (len(scores) > 1), classed, labelled[:1], scores, *alone
    return [each for each in likeliest if each]


def names_a_chance(name: str) -> bool:
    """Unlike "score", these names are seldom an input's."""
    return bool(re.fullmatch(r"((y|pred|predicted) )?(prob(a|s|ability)?|logit|confidence)", words_of(name)))


def _is_score(name: str) -> bool:
    return bool(re.search(rf"\b({_SCORE})\b", words_of(name)))


def class_in(name: str, classes: Collection[str]) -> tuple[str, str]:
    """The class that a column of scores may be named after, and what stands around it, as in p(cat) or cat_score."""
    parts = _AROUND_CLASS.fullmatch(name)
    if not parts or code(name) in map(code, classes):
        return name, ""
    return parts[2], f"{parts[1]}*{parts[3]}".casefold()


def column_families(names: Iterable[str], classes: Collection[str]) -> dict[str, dict[str, str]]:
    """Columns that are named alike, by what stands around the class. Each has the code of that class."""
    families: dict[str, dict[str, str]] = {}
    for name in names:
        stem, around = class_in(name, classes)
        families.setdefault(around.strip("*"), {})[name] = code(stem)
    return families


def _score_columns(table: Table, names: Sequence[str], classes: Collection[str]) -> list[str]:
    """Those that are named alike after the classes, or after their numbers. A model may have classes beyond those."""
    wanted = set(map(code, classes))
    for around, stems in column_families(names, classes).items():
        own = [name for name, stem in stems.items() if stem in wanted or re.fullmatch(r"(label_)?\d+", stem)]
        numbers = {name: _numbers(table.cells[name]) for name in (stems if own else ())}
        numeric = [name for name, values in numbers.items() if values is not None]
        if not (own := [name for name in own if name in numeric]):
            continue
        if len(numeric) > len(own) and (around or _sum_to_one([numbers[name] for name in numeric])):
            return numeric
        if len(own) >= len(wanted) or _sum_to_one([numbers[name] for name in own]) or len(own) + 1 == len(wanted) == 2:
            return own
    return []


def _sum_to_one(columns: list[Any]) -> bool:
    return len(columns) > 1 and bool(np.nanmax(np.abs(np.sum(columns, 0) - 1)) < 0.05)


def of_columns(table: Table, columns: Sequence[str], classes: Collection[str]) -> Answers:
    """From one of the `answer_columns`."""
    where, stems = f" in {some(columns, 3)}", [class_in(name, classes)[0] for name in columns]
    if len(columns) > 1:
        scores = np.column_stack([np.asarray(_numbers(table.cells[name])) for name in columns])
        return _of_scores(scores, stems, f"a score for each class{where}")
    cells = table.cells[columns[0]]
    answers = _of_column(cells, classes, str(table.source), where, _is_score(columns[0]))
    others = [name for name in classes if code(name) != code(stems[0])]
    if answers.width and len(others) == 1:  # the column is named after the class whose score it is
        names = (others[0], stems[0])
        values = np.where(answers.values == "", "", np.array(names)[(answers.values == "1").astype(int)])
        return Answers(values.astype(object), answers.how.replace("the second", "one"), 0, names, answers.confidence)
    return answers
