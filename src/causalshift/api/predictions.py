"""A model's predictions, from a table or an array, matched to the examples and to their classes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.given import as_list
from causalshift.config.data import Columns
from causalshift.data.examples import Examples, Table
from causalshift.data.names import code, in_order
from causalshift.data.readers.columns import column_key, find_column
from causalshift.data.readers.paths import existing
from causalshift.data.readers.records import frame_table
from causalshift.data.readers.tables import open_table
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some

NAMES = ("prediction", "predictions", "predicted", "pred", "y_pred", "predicted_label", "predicted_class")


def output_order(labels: pd.Series) -> list[str]:
    """The order in which scikit-learn and torchvision number classes."""
    names = sorted(labels.unique())
    return sorted(names, key=int) if all(name.lstrip("-").isdecimal() for name in names) else names


def from_outputs(outputs: Any, classes: Sequence[str], who: str) -> list[Any]:
    """Each example's class, from classes [n], scores [n, K], or for two classes the second one's probability [n]."""
    outputs = outputs.detach().cpu().numpy() if hasattr(outputs, "detach") else outputs
    if not isinstance(outputs, np.ndarray) and isinstance(outputs, list) and outputs and np.ndim(outputs[0]):
        outputs = pd.DataFrame(outputs).to_numpy()
    if isinstance(outputs, np.ndarray) and outputs.ndim == 2 and outputs.shape[1] > 1:
        if outputs.shape[1] != len(classes):
            raise CausalShiftError(
                f"{who} gives {outputs.shape[1]} scores for an example, and there are {len(classes)} classes: "
                f"{some(classes)}. List the model's classes in order with --classes, or classes= in Python."
            )
        if outputs.dtype.kind not in "fiub" or np.isnan(outputs).any():
            raise CausalShiftError(f"{who} gives scores that are not all numbers.")
        return [classes[place] for place in outputs.argmax(1)]
    values = as_list(outputs, who)
    if len(classes) == 2 and all(isinstance(each, float) and 0 <= each <= 1 for each in values):
        return [classes[each > 0.5] for each in values] if set(values) - {0, 1} else values
    return values


def read_predictions(given: Any, listed: Examples, searched: np.ndarray, classes: Sequence[str]) -> pd.Series:
    """One for each row that is `searched` [N]. They are given for those rows, or for all that are `listed`."""
    if isinstance(given, str | os.PathLike):
        table = open_table(existing(os.fspath(given), "the predictions"), Columns(label=NAMES[0]))[0]
    elif isinstance(given, pd.DataFrame):
        table = frame_table(given, "predictions")
    else:
        values = from_outputs(given, classes, "predictions")
        table = frame_table(pd.DataFrame({NAMES[0]: pd.Series(values, dtype=object)}), "predictions")
    known = {column_key(name): name for name in table.cells}
    if not (column := next((known[key] for key in map(column_key, NAMES) if key in known), None)):
        raise CausalShiftError(f"{table.source} has no column 'prediction'. It has {some(table.cells, 30)}.")
    places = _places(table, known, listed, searched)
    if (twice := pd.Series(places).duplicated().to_numpy() & (places >= 0)).any():
        raise CausalShiftError(
            f"{table.source} repeats {counted(int(twice.sum()), 'example')}, first "
            f"{listed.rows['id'][places[twice][0]]!r} at {table.cells.index[twice][0]}. Each needs one prediction."
        )
    found = pd.Series(table.cells[column].to_numpy()[places >= 0], places[places >= 0])
    found = found.reindex(np.flatnonzero(searched), fill_value="")
    if len(lacking := found.index[found == ""]):
        odd = f" It names what the data lacks, first at {table.cells.index[places < 0][0]}." if min(places) < 0 else ""
        raise CausalShiftError(
            f"{table.source} is missing a prediction for {counted(len(lacking), 'example')}: "
            f"{some(listed.rows['id'][lacking], 3)}.{odd}"
        )
    return found.reset_index(drop=True)


def _places(table: Table, known: dict[str, str], listed: Examples, searched: np.ndarray) -> np.ndarray:
    """For each row of the table, its example, or -1."""
    count, ids = len(table.cells), listed.rows["id"]
    if named := find_column("path", table.cells, Columns()) or known.get("id"):
        places = max(_by_name(table.cells[named], listed, table.source.parent), key=lambda each: (each >= 0).sum())
        if (places >= 0).any() or (named != known.get("id") and len(listed.files) >= len(listed)):
            return places
    if count not in (len(ids), searched.sum()):
        others = "" if searched.all() else f", or {searched.sum():,} without those that are not searched"
        raise CausalShiftError(
            f"{table.source} has {counted(count, 'row')}, and the data has {len(ids):,}{others}. Give one "
            "prediction for each, in the data's order."
        )
    every = np.arange(count) if count == len(ids) else np.flatnonzero(searched)
    if "row" in known and (numbers := table.cells[known["row"]]).str.fullmatch(r"\d{1,9}").all():
        numbers = numbers.astype(int).to_numpy()
        # As `predict` writes them. Other numbers may be those of a larger table, and the order then stands.
        if numbers.max() - (first := min(numbers.min(), 1)) < count:
            return every[numbers - first]
    return every


def _by_name(names: pd.Series, listed: Examples, beside: Path) -> list[np.ndarray]:
    """By id, by the file's path from here or from the table, and by a file name that only one example has."""

    def among(wanted: Any, known: Any) -> np.ndarray:
        places = pd.Series(np.arange(len(listed)), pd.Index(known))
        return places[~places.index.duplicated(keep=False)].reindex(wanted, fill_value=-1).to_numpy()

    names, ids = names.str.replace("\\", "/"), listed.rows["id"]
    if ((by_id := among(names, ids)) >= 0).all():
        return [by_id]
    files = list(map(os.path.realpath, listed.locations))
    by_path = [among([os.path.realpath(start / name) for name in names], files) for start in (Path(), beside)]
    return [by_id, *by_path, among(names.map(os.path.basename), ids.map(os.path.basename))]


def as_classes(predictions: pd.Series, classes: Sequence[str]) -> pd.Series:
    """In the classes' own spellings."""
    known = {code(name): name for name in classes} | {name: name for name in classes}
    names = {each: known.get(each, known.get(code(each))) for each in predictions.unique()}
    if unknown := in_order(each for each, name in names.items() if name is None):
        raise CausalShiftError(
            f"The model predicts {some(unknown)}, which matches no label.{suggest(unknown[0], classes)} The labels are "
            f"{some(classes, 20)}. Predict those names, or list the model's classes in order with --classes, or "
            "classes= in Python."
        )
    return predictions.map(names)
