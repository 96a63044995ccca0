"""Tell a header from a row of data by what stands below it, in a table whose column names could be anything."""

import re
from collections import Counter
from itertools import islice, zip_longest

from causalshift.config.data import Columns
from causalshift.data.names import fold
from causalshift.data.readers.columns import column_key, header_keys
from causalshift.data.readers.delimited import HEADER_WITHIN, Heading, records_of, uses_quotes
from causalshift.data.readers.heading import numbers_as_names
from causalshift.data.readers.numerals import MISSING

SAMPLE_LETTERS, SAMPLE_ROWS = 2**19, 300
# In order of preference: a file with tabs or semicolons may well have commas too.
SEPARATORS = "\t;,|"
MOST = 0.75
# A number, an amount, a date or a time.
_FIGURE = re.compile(r"[\W\d_]*\d[\W\d_]*(e[-+]?\d+)?")
Rows = dict[int, list[str]]


def true_heading(text: str, by_names: Heading, columns: Columns, spaced: bool) -> Heading:
    """The heading that was found `by_names`, unless the rows show that another line is the header, or that none is."""
    text, known = text[:SAMPLE_LETTERS], header_keys(columns, True)
    samples = {separator: _sample(text, separator) for separator in SEPARATORS}
    separator = max(samples, key=lambda each: _evenness(samples[each]))
    if spaced and not by_names.known and _evenness(samples[separator]) < MOST:
        separator, samples[" "] = " ", _sample(text, " ")
    rows, named = samples[separator], samples[by_names.separator]
    if _evenness(rows) < MOST:
        return by_names
    believed = by_names.line <= min(rows) or _evenness(named) >= MOST
    if by_names.known and believed and not _Profile(named, known).is_data(named.get(by_names.line, [])):
        return by_names
    profile, width = _Profile(rows, known), _width(rows)
    filled = {line: sum(map(bool, cells)) for line, cells in islice(rows.items(), HEADER_WITHIN)}
    full = [line for line in filled if 2 * filled[line] > width]
    if (first := next((line for line in full if profile.is_data(rows[line])), None)) is None:
        return by_names
    if above := [line for line in full if line < first]:
        return Heading(max(above, key=filled.__getitem__), separator, known=1)
    if numbers_as_names(rows[first], [cells for line, cells in rows.items() if line > first]):
        return Heading(first, separator, known=1)
    # Above the first full row there may be rows with many gaps, and a title.
    start = min(line for line in filled if line == first or (len(rows[line]) > 1 and profile.is_data(rows[line])))
    return Heading(start, separator, known=0, numbered=width)


def _sample(text: str, separator: str) -> Rows:
    """The first rows that hold anything, by their lines from 0."""
    records = records_of(text, Heading(0, separator, 0), separator != "\t" or uses_quotes(text))
    rows = {line - 1: cells for line, cells in islice(records, SAMPLE_ROWS) if isinstance(cells, list) and any(cells)}
    return {line: cells for line, cells in rows.items() if not cells[0].lower().startswith("sep=")}


def _evenness(rows: Rows) -> float:
    """The share of the rows that have the commonest number of cells, if that is two or more."""
    commonest = Counter(map(len, rows.values())).most_common(1)
    return commonest[0][1] / len(rows) if commonest and commonest[0][0] > 1 else 0


def _width(rows: Rows) -> int:
    """Without the empty columns at the end."""
    usual = Counter(map(len, rows.values())).most_common(1)[0][0]
    return max(place for cells in rows.values() if len(cells) == usual for place, cell in enumerate(cells, 1) if cell)


class _Profile:
    """How often each column holds each value. `known` are the keys of the names that have a meaning."""

    def __init__(self, rows: Rows, known: set[str]) -> None:
        self.rows, self.known = list(rows.values()), known
        columns = zip_longest(*self.rows, fillvalue="")
        self.counts = [Counter(cell for cell in map(str.casefold, each) if cell not in MISSING) for each in columns]

    def is_data(self, cells: list[str]) -> bool:
        """Whether its words recur in their columns, and its figures stand above figures. A header's words do not."""
        copies = self.rows.count(cells)
        own = copies if copies <= max(2, len(self.rows) / 10) else 1  # joined files repeat their header
        recurring = lone = figures = 0
        named = False
        for cell, counts in zip(map(str.casefold, cells), self.counts, strict=False):
            if fold(cell) in MISSING or not (others := counts - Counter({cell: own})):
                continue
            numeric = sum(count for value, count in others.items() if _FIGURE.fullmatch(value)) > MOST * others.total()
            closed = numeric or sum(count for count in others.values() if count > 1) >= 0.98 * others.total()
            if counts[cell] == copies and column_key(cell) in self.known:
                if closed:
                    return False
                named = True
            elif _FIGURE.fullmatch(cell):
                figures += numeric
            elif cell in others:
                recurring += 1
            else:
                lone += closed
        return recurring + figures > lone if recurring else figures > 0 and not (lone or named)
