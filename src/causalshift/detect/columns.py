"""Candidates from columns: a table's inputs, the metadata, and what an image's file tells of how it was recorded."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalshift.core.attribute import MIN_GROUP, Attribute
from causalshift.core.column_names import names_an_id, words_of
from causalshift.core.dataset import Dataset
from causalshift.core.values import MAX_LEVELS, Column, Values, categories, class_borders, ranges, values_of
from causalshift.data.readers.provenance import PROPERTIES, SIZE
from causalshift.detect.candidate import Candidate

MAX_ENVIRONMENTS = 1000
GAPS = "the gaps in a column"
_SITE = re.compile(
    r"(study )?(site|hospital|clinic|cent(er|re)|facility|institution|lab|scanner|camera|batch|annotator|data ?set)"
    r"( ?(id|name|code|no|number))?"
)
_LABEL = re.compile(r"\b(labels?|class|target|category|diagnosis|y)\b")
# What people type where they have nothing. The readers make a gap of "NA", "?" and the like.
UNKNOWN = ("", "unknown", "missing", "not recorded", "unspecified")
MISSING_CODES = (0, -1, -9, -99, -999, -9999, 99, 999, 9999, 99999, 999999)


def names_a_site(name: str) -> bool:
    return bool(_SITE.fullmatch(words_of(name)))


def holds_ids(name: str, cells: pd.Series) -> bool:
    """By its name and its many values. A column such as party_id, with a few, is a category like any other."""
    return names_an_id(name) and cells.nunique() > max(2 * MAX_LEVELS, len(cells) / 10)


def names_a_label(name: str) -> bool:
    return bool(_LABEL.search(words_of(name)))


def _candidate(column: Column, found: Values, about: str, span: tuple[int, ...] = ()) -> Candidate:
    attribute = Attribute(found.codes, len(found.words), span=span)
    scores = column.cells.to_numpy() if column.numbers is None else column.numbers
    return Candidate(column.name, "column", about, attribute, found.words, scores=scores, column=column.name)


def _as_provenance(candidate: Candidate, **changes: Any) -> Candidate:
    return replace(candidate, reason="provenance", recorded=True, **changes)


def input_columns(data: Dataset) -> Iterator[Candidate]:
    """Each is fair evidence, unless its name says that it is a site or an id."""
    for name in data.columns:
        column = data.column(name)
        plain = _candidate(column, column.values, "a column of the table", data.spans.get(name, ()))
        if names_a_site(name):
            yield _as_provenance(plain, about="a column that says where a row was recorded")
        elif holds_ids(name, column.cells):
            yield _as_provenance(plain, about="a column of ids", marks=tuple(range(plain.attribute.size)))
        else:
            yield plain


def missing_values(data: Dataset) -> Iterator[Candidate]:
    """For each input column, its gaps, and any usual code for "missing" that lies far from all its other numbers.

    They have no span, since the rest of the column is fair evidence and must stay in.
    """
    for name, cells in data.columns.items():
        numbers = data.column(name).numbers
        gaps = cells.str.casefold().isin(UNKNOWN).to_numpy() if numbers is None else np.isnan(numbers)
        flags = {f"no {name}": (gaps, f"{name} filled in", GAPS)}
        for code in _detached_codes(numbers[~gaps]) if numbers is not None and not gaps.all() else ():
            about = "a number far from all others in its column, which may stand for 'missing'"
            flags[f"{name}={code}"] = numbers == code, f"{name} other than {code}", about
        for words, (flagged, otherwise, about) in flags.items():
            if MIN_GROUP <= flagged.sum() <= len(data) - MIN_GROUP:
                attribute = Attribute(flagged.astype(int), 2)
                candidate = Candidate(words, "missing", about, attribute, (otherwise, words), column=name)
                yield _as_provenance(candidate, marks=(1,))


def _detached_codes(numbers: np.ndarray) -> Iterator[int]:
    """Among a few levels, such as a count from 0 to 5, only a code of two digits or more stands out."""
    for code in (code for code in MISSING_CODES if code in (numbers.min(), numbers.max())):
        rest = numbers[numbers != code]
        if len(np.unique(rest)) > (1 if abs(code) >= 99 else MAX_LEVELS):
            lowest, low, high, highest = np.quantile(rest, [0.01, 0.25, 0.75, 0.99])
            if max(lowest - code, code - highest) > high - low:
                yield code


def metadata_columns(data: Dataset) -> Iterator[Candidate]:
    for name, cells in data.metadata.items():
        if name == data.domain_name:
            found, about = categories(name, cells, MAX_ENVIRONMENTS, 1), "the site or source of an example"
        else:
            found, about = values_of(name, cells), "a column that is no input to the model"
        recorded = name == data.domain_name or names_a_site(name)
        yield replace(_candidate(Column(name, cells), found, about), reason="metadata", recorded=recorded)


def joined(several: Sequence[Candidate]) -> Candidate:
    """The combinations of some columns' values, as one."""
    pairs, codes = np.unique(np.stack([each.attribute.codes for each in several], 1), axis=0, return_inverse=True)
    words = tuple(", ".join(each.values[code] for each, code in zip(several, pair, strict=True)) for pair in pairs)
    span = tuple(feature for each in several for feature in each.attribute.span)
    name, attribute = "+".join(each.name for each in several), Attribute(codes, len(words), span=span)
    return Candidate(name, "column", "several columns together", attribute, words)


def file_properties(data: Dataset) -> Iterator[Candidate]:
    for name, cells in data.provenance.items():
        found = _sizes(cells, data.labels) if name == SIZE else categories(name, cells)
        yield _as_provenance(_candidate(Column(name, cells), found, PROPERTIES[name]), origin="file", column=None)


def _sizes(cells: pd.Series, labels: np.ndarray) -> Values:
    """A size that a twentieth of the images have stands alone. The others go by their longer side, cut where
    the classes part.
    """
    shares = cells.value_counts(normalize=True).sort_index()
    common = shares.index[(shares >= 0.05) | (shares.index == "")]
    codes, words = common.get_indexer(cells), [f"{SIZE}={size}" if size else f"no {SIZE}" for size in common]
    if (rare := codes < 0).any():
        sides = cells[rare].map(lambda size: max(map(int, size.split("x")))).to_numpy(float)
        what = f"{'another ' * bool(words)}{SIZE}, with a longer side"
        found = ranges(what, sides, class_borders(sides, labels[rare], 3, 0.1))
        codes[rare], words = len(words) + found.codes, [*words, *found.words]
    return Values(codes, tuple(words))
