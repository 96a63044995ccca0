"""Lists of edges by column name: the known graph and forbidden edges that are read, and the tables that are written."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from causalshift.data.names import fold
from causalshift.data.readers.delimited import Heading, read_delimited, split_line, top_lines
from causalshift.data.readers.heading import SEPARATORS
from causalshift.data.readers.text_files import read_text
from causalshift.discovery.table import Numbers, check_file
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some

ANY = "*"
HEADERS = (("source", "target"), ("from", "to"), ("cause", "effect"), ("parent", "child"))
_ARROW = re.compile(r"\s*(?:--?>|→)\s*")
_TETRAD_EDGES = "Graph Edges:"
# Where it is written, its source and its target.
Edge = tuple[str, str, str]


def read_known(path: Path, table: Numbers) -> np.ndarray:
    """The mask [d, d] of a known graph, which may have cycles. Edges of unused columns are left out, with a note."""
    known = np.zeros((len(table.names),) * 2, dtype=bool)
    places, unused = _places(table), 0
    for where, *ends in _read_edges(path, table):
        sources, targets = (_nodes(name, where, places, table) for name in ends)
        if sources and sources == targets:
            raise CausalShiftError(f"{where} joins {ends[0]!r} to itself.")
        unused += not (sources and targets)
        known[np.ix_(sources, targets)] = True
    if unused:
        table.notes.append(f"Left out {counted(unused, 'edge')} of {path.name}, for columns that are not used.")
    return known


def forbidden_edges(pairs: Sequence[Sequence[str]], path: Path | None, table: Numbers) -> np.ndarray:
    """The mask [d, d] of the pairs and of the file's edges. * stands for every column."""
    forbidden = np.zeros((len(table.names),) * 2, dtype=bool)
    places = {ANY: list(range(len(table.names)))} | _places(table)
    given = [("--forbid", source, target) for source, target in pairs]
    for where, *ends in given + (_read_edges(path, table) if path else []):
        sources, targets = (_nodes(name, where, places, table) for name in ends)
        forbidden[np.ix_(sources, targets)] = True
    return forbidden


def edge_table(names: list[str], edges: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
    """A row for each edge of a mask, with its entry in each matrix. The largest of the first matrix come first."""
    table = pd.DataFrame(np.array(names, dtype=object)[np.argwhere(edges)], columns=["source", "target"])
    for name, matrix in columns.items():
        table[name] = [str(each).lower() if matrix.dtype == bool else float(f"{each:.6g}") for each in matrix[edges]]
    return table.sort_values(next(iter(columns)), key=abs, ascending=False, kind="stable")


def _places(table: Numbers) -> dict[str, list[int]]:
    return {fold(name): [] for name in table.unused} | {fold(name): [place] for place, name in enumerate(table.names)}


def _nodes(name: str, where: str, places: dict[str, list[int]], table: Numbers) -> list[int]:
    # Our own output has an apostrophe before a name that a spreadsheet would run as a formula.
    for spelling in (fold(name), fold(name.removeprefix("'"))):
        if spelling in places:
            return places[spelling]
    hint = suggest(name, table.names) or f" It has {some(table.names)}."
    raise CausalShiftError(f"{where}: {table.source.name} has no column {name!r}.{hint}")


def _read_edges(path: Path, table: Numbers) -> list[Edge]:
    check_file(path)
    if not (text := read_text(path, None, table.notes)).strip():
        raise CausalShiftError(f"{path} is empty. A list without edges still needs the header source,target.")
    for number, _, separator, names in top_lines(text, SEPARATORS):
        keys = list(map(fold, names))
        # Between spaces, the words of a title such as "from 2020 to 2024" would pass for a header.
        for header in HEADERS if separator != " " or tuple(keys[:2]) in HEADERS else ():
            if set(header) <= set(keys):
                cells = read_delimited(path, text, Heading(number, separator, known=2)).cells.rename(columns=fold)
                return [(f"{path}, {row}", a, b) for row, a, b in cells[list(header)].itertuples()]
    return list(_edges_without_header(path, io.StringIO(text, newline="").readlines()))


def _edges_without_header(path: Path, lines: list[str]) -> Iterator[Edge]:
    """An edge a line: `a,b` or `a -> b`. Tetrad's text form numbers them, in one paragraph among others."""
    lines = [line.strip() for line in lines]
    tetrad = _TETRAD_EDGES in lines
    start = lines.index(_TETRAD_EDGES) + 1 if tetrad else 0
    for number, line in enumerate(lines[start:], start + 1):
        if tetrad and line.startswith("Graph ") and line.endswith(":"):
            return
        if not line.strip(SEPARATORS) or line.startswith("#"):
            continue
        readings = [_ARROW.split(re.sub(r"^\d+\.\s+", "", line))]
        readings += [split_line(line.rstrip(separator), separator) for separator in SEPARATORS]
        if not (ends := next((cells for cells in readings if len(cells) == 2), None)):
            raise CausalShiftError(
                f"{path}, line {number}: {line[:60]!r} is not a directed edge. Write a CSV file with the header "
                "source,target, or lines such as a -> b."
            )
        yield f"{path}, line {number}", ends[0], ends[1]
