"""Read JSON Lines, an object on each line, into a table of text."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from causalshift.data.examples import Table, refuse_many_rows
from causalshift.data.names import encodable, tidy
from causalshift.data.readers.text_files import read_bytes, read_text
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

MAX_KEYS = 200
# Numbers stay as they were written, so that a long id loses no digit.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)


def read_jsonl(path: Path, encoding: str | None = None, most: int | None = None) -> Table:
    """A column for each key of plain values, in the `most` first lines. A key that a line lacks is an empty cell."""
    content = read_text(path, encoding, []).encode(errors="backslashreplace") if encoding else read_bytes(path)
    refuse_many_rows(max(content.count(b"\n"), content.count(b"\r")), path)
    if re.match(rb"\s*\[\s*\{", content):
        raise CausalShiftError(f"{path} is one JSON array. Save it as JSON Lines, with one object on each line.")
    records: dict[str, dict[str, Any]] = {}
    faults: dict[str, str] = {}
    keys: Counter[str] = Counter()
    for number, line in enumerate(content.splitlines()[:most], 1):
        if line.strip():
            place, record = f"line {number}", _parse(line)
            if isinstance(record, str):
                faults[place], record = record, {}
            records[place] = record
            keys.update(record.keys())
            if len(keys) > MAX_KEYS:
                raise CausalShiftError(f"{path} has more than the limit of {MAX_KEYS} different keys by {place}.")
    if not records:
        raise CausalShiftError(f"{path} is empty.")
    if len(faults) == len(records):
        place, fault = next(iter(faults.items()))
        raise CausalShiftError(
            f"{path} is not JSON Lines ({place}: {fault}). Save it in UTF-8, with one object on each line."
        )
    cells, nested = {}, []
    for key, count in keys.items():
        odd = [place for place, record in records.items() if isinstance(record.get(key), list | dict)]
        if 2 * len(odd) > count:
            nested.append(key)
            continue
        if tidy(key) in cells:
            raise CausalShiftError(f"{path} has two different keys called {tidy(key)!r}. Rename one.")
        faults |= dict.fromkeys(odd, f"{key!r} is a list or an object here, and plain elsewhere")
        cells[tidy(key)] = [_text(record.get(key)) for record in records.values()]
    table = Table(path, pd.DataFrame(cells, index=list(records), dtype=str), faults=faults)
    table.nested = nested
    if nested:
        table.notes.append(f"Left out {counted(len(nested), 'column')} of lists or records: {some(nested)}.")
    return table


def _parse(line: bytes) -> dict[str, Any] | str:
    """The line's object, or what is wrong with it."""
    try:
        record = _DECODER.decode(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return "it is not UTF-8"
    except json.JSONDecodeError as error:
        return f"it is not valid JSON, from character {error.pos + 1}"
    except RecursionError:
        return "it is nested too deeply"
    return record if isinstance(record, dict) else "it is not a JSON object"


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return encodable(value).strip() if isinstance(value, str) else ""
