"""Tables as spreadsheets, NumPy and R save them, with rows that are no observations."""

import numpy as np
import pandas as pd
import pytest

from causalshift.discovery.summaries import computed_summaries
from causalshift.discovery.table import Reading, read_numbers

FRAME = pd.DataFrame(np.random.default_rng(0).normal([10, 20, 30], 1, (24, 3)).round(2), columns=list("abc"))
NAMED = FRAME.rename(index="r{}".format)


def row(name, values):
    return values.round(2).to_frame(name).T


def read(tmp_path, text, **reading):
    (path := tmp_path / "t.txt").write_text(text)
    return read_numbers(path, Reading(**reading))


TOP, REST = NAMED[:12], NAMED[12:]
SUMMED = {
    "and a footnote": [NAMED, row("Total", NAMED.sum()), pd.DataFrame(index=["Source: our lab"])],
    "and a mean": [NAMED, row("Total", NAMED.sum()), row("Mean", NAMED.mean())],
    "first": [row("Alle", NAMED.sum()), NAMED],
    "in German": [NAMED, row("Summe", NAMED.sum()), row("Mittel", NAMED.mean()), row("Streuung", NAMED.std())],
    "of each half": [TOP, row("North", TOP.sum()), REST, row("South", REST.sum()), row("Both", NAMED.sum())],
    "as subtotals": [TOP, row("Subtotal", TOP.sum()), REST, row("Subtotal", REST.sum())],
    "as pandas describes": [NAMED, NAMED.describe()],
}


@pytest.mark.parametrize("name", SUMMED)
def test_summary_rows_are_left_out_with_a_note(tmp_path, name):
    table = read(tmp_path, pd.concat(SUMMED[name]).to_csv(index_label="name"))
    assert table.values.tolist() == FRAME.values.tolist()
    assert any("summaries" in note for note in table.notes)


def test_ordinary_rows_stay(tmp_path):
    text = FRAME.assign(who=["Max", *"abcdefghijklmnopqrstuvw"], grade=["average", "good"] * 12).to_csv(index=False)
    assert len(read(tmp_path, text).values) == 24
    rng = np.random.default_rng(1)
    for draw in (lambda shape: rng.poisson(1, shape), lambda shape: rng.random(shape) < 0.3, rng.standard_cauchy):
        assert sum(computed_summaries(draw((200, 3)).astype(float)).any() for _ in range(50)) == 0


@pytest.mark.parametrize(
    ("header", "separator", "index", "names"),
    [
        ("# a b c", " ", False, "a b c"),
        ("# made on the first run\n# a b c", " ", False, "a b c"),
        ("# a,b,c", ",", False, "a b c"),
        ('"a" "b" "c"', " ", True, "a b c"),
        ("a\tb\tc", "\t", True, "a b c"),
        ("name,2019,2020,2021", ",", True, "2019 2020 2021"),
        ("Yields\n400,410,420", ",", False, "400 410 420"),
    ],
)
def test_headers_as_other_programs_write_them(tmp_path, header, separator, index, names):
    table = read(tmp_path, f"{header}\n{NAMED.to_csv(sep=separator, header=False, index=index)}")
    assert (table.names, table.values.tolist()) == (names.split(), FRAME.values.tolist())


def test_a_column_that_only_incomplete_rows_vary_is_left_out(tmp_path):
    table = read(tmp_path, FRAME.assign(c=0).to_csv(index=False) + "1,*,5\n", skip_incomplete=True)
    assert (table.names, table.unused, len(table.values)) == (["a", "b"], ["c"], 24)


def test_columns_that_are_worked_out_from_others_are_named(tmp_path):
    assert not read(tmp_path, FRAME.to_csv(index=False)).notes
    (note,) = read(tmp_path, FRAME.assign(d=0.8 * FRAME["a"]).to_csv(index=False)).notes
    assert note.startswith("The columns 'a', 'd' are exact multiples")
