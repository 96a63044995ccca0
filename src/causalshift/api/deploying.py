"""Deployment data as a user gives it. All that can be refused is refused before anything is embedded."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.given import recognised, refuse_path
from causalshift.api.indexes import INDEX
from causalshift.api.subject import ItemStore, features_of, keyed
from causalshift.config.data import DataOptions
from causalshift.core.dataset import Unlabelled
from causalshift.data.examples import Examples
from causalshift.data.forms import native
from causalshift.data.readers.paths import existing
from causalshift.data.store.arrays import Store
from causalshift.data.unlabelled import copies_warning, list_unlabelled, require_rows, without_labels
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime
from causalshift.inputs.dataset import unlabelled_of
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.kinds.registry import recognise
from causalshift.words import some

WHAT = "The deployment data"


@dataclass(frozen=True)
class Deployment:
    """The `data`, with any `predictions` and `labels` for it. A path is read `like` the labelled data."""

    data: Any
    predictions: Any = None
    labels: Any = None
    like: DataOptions | None = None

    def listed(self, kind: Kind, labelled: Examples, columns: Sequence[str] = ()) -> Examples:
        """`columns` are the names of the labelled data's, if that is a data frame that was read as an array."""
        if isinstance(self.data, str | os.PathLike):
            examples = self._of_path(kind, os.fspath(self.data))
        else:
            examples = _of_values(kind, native(self.data), columns)
        examples = without_labels(examples, set(labelled.rows))
        if isinstance(self.data, pd.DataFrame | pd.Series) and self.data.index.name:
            examples.rows[f"{INDEX}{self.data.index.name}"] = self.data.index.astype(str)
        examples.rows["place"] = np.arange(len(examples))
        require_rows(len(examples), WHAT)
        return examples

    def _of_path(self, kind: Kind, path: str) -> Examples:
        existing(path, "the deployment data")
        try:
            return list_unlabelled(kind, path, self.like or DataOptions(), "the deployment data")
        except CausalShiftError as error:
            raise CausalShiftError(
                f"{WHAT} cannot be read as the labelled data was.{_seen(kind, path)} {error}"
            ) from error


def _seen(kind: Kind, path: str) -> str:
    other = recognise(DataOptions(source=str(Path(path).absolute())))
    if other.name == kind.name or other.pictured != Path(path).is_dir():
        return ""
    return f" That is {kind.name}, and this looks like {other.name}."


def _of_values(kind: Kind, given: Any, columns: Sequence[str]) -> Examples:
    if getattr(given, "shape", (1,))[:1] == (0,) or (isinstance(given, list | tuple) and not given):
        require_rows(0, WHAT)
    inputs = kind.model_dump().get("inputs", ())
    if inputs and isinstance(given, np.ndarray) and given.shape[1:] == (len(inputs),):
        given = pd.DataFrame(given, columns=list(inputs))
    try:
        if isinstance(given, pd.DataFrame) and kind.bare_numbers:
            given = _in_order(given, columns).to_numpy()
        elif not _is_plain(kind, given, bool(inputs)):
            name, given = recognised(given, None)
            if name != kind.name:
                raise CausalShiftError(f"It is {name}, and the labelled data is {kind.name}. Give both in one form.")
        return kind.gather(given, refuse_path)
    except (CausalShiftError, TypeError) as error:
        raise CausalShiftError(f"{WHAT} cannot be read as the labelled data was. {error}") from error


def _is_plain(kind: Kind, given: Any, has_columns: bool) -> bool:
    """Whether it has the form of that kind. Recognised afresh, embeddings with a gap would pass for a table."""
    if isinstance(given, pd.DataFrame):
        return has_columns or (kind.reads_text and given.shape[1] > 1)
    return kind.bare_numbers and isinstance(given, np.ndarray) and given.dtype.kind == "f" and given.ndim == 2


def _in_order(frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    frame = frame.rename(columns=str)
    if missing := [name for name in columns if name not in frame]:
        raise CausalShiftError(f"It lacks the columns {some(missing)}.")
    return frame[list(columns)] if columns else frame


def readable(
    kind: Kind, listed: Examples, labelled: Examples | None, runtime: Runtime, skip_unreadable: bool
) -> Examples:
    """With their keys, and a warning if some are copies of the `labelled` ones."""
    examples = keyed(kind, replace(listed, rows=listed.rows.copy(), notes=list(listed.notes)), runtime, skip_unreadable)
    require_rows(examples.rows["key"].nunique(), WHAT)
    if labelled:
        examples.notes += copies_warning(kind, labelled, labelled.rows["key"], examples, examples.rows)
    return examples


@dataclass(frozen=True)
class Site:
    """The `data` that the check reads, with the `rows` and `originals` that a page shows."""

    data: Unlabelled
    rows: pd.DataFrame
    originals: Store


def site_of(kind: Kind, examples: Examples, embed: Callable[[Store], Store] | None, columns: Sequence[str]) -> Site:
    """Of `readable` examples, for a kind that is `learnt`. `columns` are the labelled data's, if that is a table."""
    if kind.spans():
        kind.fitted(examples, DataOptions(source=WHAT))
    rows, items = examples.rows, list(examples.items())
    originals = ItemStore(kind, rows["key"].tolist(), items)
    features = features_of(kind, rows, items, embed(originals) if embed else None)
    return Site(unlabelled_of(rows, kind, originals, features, columns), rows, originals)
