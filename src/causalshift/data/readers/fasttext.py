"""fastText's lines: a text, with words such as __label__spam before or after it."""

import io
import re
from itertools import islice
from pathlib import Path

import pandas as pd

from causalshift.data.examples import Table, refuse_many_rows
from causalshift.data.readers.text_files import START

_LABEL = re.compile(r"(?<!\S)__label__(\S+?),?(?:\s+,)?(?:\s+|$)")


def is_fasttext(text: str) -> bool:
    """Whether most of the first lines have a label, and none above them could be a header."""
    lines = list(islice(filter(str.strip, text[:START].splitlines()), 20))
    marked = [bool(_LABEL.search(line)) for line in lines]
    return 2 * sum(marked) > len(lines) and (marked[0] or "\t" not in lines[0])


def read_fasttext(path: Path, text: str) -> Table:
    """The columns `text` and `label`, in which several labels are joined by |."""
    refuse_many_rows(text.count("\n"), path)
    rows = {
        f"line {number}": (_LABEL.sub("", line).strip(), "|".join(sorted(_LABEL.findall(line))))
        for number, line in enumerate(io.StringIO(text, newline=""), 1)
        if line.strip()
    }
    return Table(path, pd.DataFrame(list(rows.values()), list(rows), ["text", "label"], dtype=str))
