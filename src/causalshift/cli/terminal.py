"""Tables and text for a terminal, in which any name keeps its place."""

import sys

import pandas as pd

WIDTH = 120


def table_text(frame: pd.DataFrame) -> str:
    """The frame with its index, in blocks no wider than a terminal. Wide characters count twice."""
    with pd.option_context("display.unicode.east_asian_width", True, "display.max_colwidth", None):
        text = frame.to_string(line_width=WIDTH)
    return "\n".join(line.removesuffix("\\").rstrip() for line in text.splitlines())


def show(text: str) -> None:
    """Print, spelling out what the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
