"""Patterns such as {label}_{#}, which take columns out of files' names or build paths from columns."""

import itertools
import re
import shlex
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from causalshift.data.examples import Table
from causalshift.data.names import encodable
from causalshift.data.readers.columns import column_key
from causalshift.data.readers.folders import Relative, stem
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import some

ANYTHING, DIGITS = "_", "#"
MOST_FIELDS, MOST_GUESSES, SAMPLE = 8, 64, 500
_FIELD = re.compile(r"{([^{}]+?)(?::0(\d\d?))?}")
# Words and numbers, kept together and then apart.
_TOKENS = (re.compile(r"[^\W_]+|."), re.compile(r"\d+|[^\W\d_]+|."))


def fields_of(pattern: str | None) -> list[str]:
    return [name for name, _ in _FIELD.findall(pattern or "") if name not in (ANYTHING, DIGITS)]


def name_columns(names: Sequence[str], pattern: str) -> pd.DataFrame:
    """A column for each field, with no row for a name that does not fit. The suffix may be left out of the pattern."""
    fields, pieces = fields_of(pattern), _FIELD.split(pattern)
    if not fields or len(set(map(column_key, fields))) < len(fields) or len(pieces) // 3 > MOST_FIELDS:
        raise CausalShiftError(
            f"--name-pattern (data.name_pattern) is {pattern!r}, and needs up to {MOST_FIELDS} different fields, as in "
            "'{label}_{#}'. {#} stands for a number, and {_} for anything."
        )

    def expression(some_text: str) -> re.Pattern[str]:
        forms = {ANYTHING: f"(?:{some_text})", DIGITS: r"(?<!\d)\d+(?!\d)"}
        parts = zip(map(re.escape, pieces[::3]), [*pieces[1::3], None], strict=True)
        whole = "".join(text + (forms.get(name, f"({some_text})") if name else "") for text, name in parts)
        return re.compile(whole, re.IGNORECASE)

    longest, shortest, rows = expression(".+"), expression(".+?"), {}
    for place, name in enumerate(names):
        text = encodable(stem(name) if stem(pattern) == pattern else name)
        if (one := longest.fullmatch(text)) and (other := shortest.fullmatch(text)):
            if one.groups() != other.groups():
                raise CausalShiftError(
                    f"The pattern {pattern!r} reads {name!r} as {some(one.groups())} or as {some(other.groups())}. "
                    "Spell out more of the name, with {#} for each number."
                )
            rows[place] = one.groups()
    if not rows:
        raise CausalShiftError(f"The pattern {pattern!r} (data.name_pattern) fits no image's name: {some(names, 3)}.")
    return pd.DataFrame(list(rows.values()), list(rows), fields, dtype=str)


def name_advice(names: Sequence[str]) -> str:
    """The flag for names such as cat.1.jpg, if these are."""
    found = [match for name in names if (match := re.fullmatch(r"(\D+?)([ _.-]*)\d+", stem(name)))]
    words, marks = {match[1] for match in found}, {match[2] for match in found}
    if len(marks) != 1 or not 1 < len(words) <= len(found) / 2:
        return ""
    flag = shlex.quote("{label}" + marks.pop() + "{#}")
    return f" If {some(sorted(words), 3)} in their names are the classes, give `--name-pattern {flag}`."


def built_paths(table: Table, pattern: str) -> pd.Series:
    """{name:03} pads a number with zeros."""
    known, pieces = {column_key(name): name for name in table.cells}, _FIELD.split(pattern)
    if len(pieces) == 1:
        raise CausalShiftError(f"data.path_pattern is {pattern!r}, and needs a column in braces, as in '{{id}}.png'.")
    paths = pd.Series(pieces[0], table.cells.index, dtype=str)
    for name, width, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        if column_key(name) not in known:
            raise CausalShiftError(
                f"{table.source} has no column {name!r}, which the path pattern names.{suggest(name, table.cells)} It "
                f"has {some(table.cells, 30)}."
            )
        paths += table.cells[known[column_key(name)]].str.zfill(int(width or 0)) + text
    return paths


def guess_path_pattern(table: Table, images: list[Relative]) -> str | None:
    """The pattern under which nearly every row leads to an image of its own, if there is just one way to that."""
    paths = ["/".join(image) for image in images]
    sample, known = Table(table.source, table.cells.iloc[:: 1 + len(table.cells) // SAMPLE]), set(paths)
    readings: dict[tuple[str, ...], str] = {}
    for tokens in _TOKENS if paths else ():
        for pieces in itertools.islice(itertools.product(*_choices(table, paths, tokens)), MOST_GUESSES):
            if fields_of(pattern := "".join(pieces)):
                built = tuple(built_paths(sample, pattern))
                if len(known.intersection(built)) >= 0.9 * len(built):
                    readings.setdefault(built, pattern)
    if len(readings) > 1:
        one, other, *_ = (f"`--path-pattern {shlex.quote(pattern)}`" for pattern in readings.values())
        raise CausalShiftError(f"The columns of {table.source} lead to its images in two ways. Give {one} or {other}.")
    return next(iter(readings.values()), None)


def _choices(table: Table, paths: list[str], tokens: re.Pattern[str]) -> list[list[str]]:
    """For each token of the paths, its text if that never varies, or else the columns that hold its values."""
    split = [tokens.findall(path) for path in paths]
    usual = Counter(map(len, split)).most_common(1)[0][0]
    columns = {name: {cell.lstrip("0") for cell in cells.unique()} for name, cells in table.cells.items()}
    choices = []
    for values in map(set, zip(*(each for each in split if len(each) == usual), strict=True)):
        padded = [value for value in values if len(value) > 1 and value.startswith("0")]
        width, bare = f":0{len(padded[0])}" if padded else "", {value.lstrip("0") for value in values}
        fitting = [name for name, own in columns.items() if len(own & bare) >= max(0.9 * len(own), len(bare) / 2)]
        fields = [f"{{{name}{width}}}" for name in fitting if _FIELD.fullmatch(f"{{{name}}}")]
        choices.append(fields if len(values) > 1 or values & set("{}") else list(values))
    return choices
