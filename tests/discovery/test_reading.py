import re

import numpy as np
import pandas as pd
import pytest

from causalshift.discovery import table as tables
from causalshift.discovery.edges import forbidden_edges, read_known
from causalshift.discovery.table import Numbers, Reading, read_numbers
from causalshift.errors import CausalShiftError

CLEAN = pd.DataFrame(np.random.default_rng(0).normal(0, 900, (24, 3)).round(2), columns=["dose", "größe", "p38"])
TEXT = CLEAN.to_csv(index=False)
EUROPEAN = CLEAN.to_csv(index=False, sep=";", decimal=",")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def with_cell(value):
    table = CLEAN.astype(object)
    table.iloc[3, 2] = value
    return table.to_csv(index=False)


SAME = {
    "clean": TEXT,
    "tabs": TEXT.replace(",", "\t"),
    "spaces": TEXT.replace(",", "  "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands": CLEAN.map("{:,}".format).to_csv(index=False),
    "european thousands": CLEAN.map("{:,}".format).to_csv(index=False, sep=";").translate({44: 46, 46: 44}),
    "unicode minus": TEXT.replace("-", "−"),
    "title and empty rows": "Trial 7,,\nExported,2024,\n,,\n" + TEXT.replace("\n", "\n\n,,\n", 3),
    "title as wide as the header": "Doses, sizes, p38\n\n" + TEXT,
    "sep line": "sep=;\n" + EUROPEAN,
    "excel": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "windows": EUROPEAN.encode("cp1252"),
    "pandas index": CLEAN.to_csv(),
    "row numbers": CLEAN.assign(n=range(1, 25)).to_csv(index=False),
    "ids": CLEAN.assign(patient_id=range(900, 660, -10)).to_csv(index=False),
    "constant, text and empty columns": CLEAN.assign(batch=7, site="A", note="").to_csv(index=False),
    "totals": TEXT + ",".join(f"{total:.2f}" for total in CLEAN.sum()),
    "two files joined": TEXT.replace("\n", "\n" + ",".join(CLEAN) + "\n", 2),
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_reads_the_same_however_it_was_saved(saved, form):
    table = read_numbers(saved(SAME[form]))
    assert table.names == list(CLEAN)
    np.testing.assert_array_equal(table.values, CLEAN)


def test_parquet_with_an_index_text_dates_and_lists(tmp_path):
    extra = CLEAN.assign(site="A", day=pd.Timestamp("2024-01-01"), tags=[[1]] * 24, p38=CLEAN["p38"].astype(str))
    extra.set_axis(np.random.default_rng(0).permutation(24)).to_parquet(tmp_path / "t.parquet")
    table = read_numbers(tmp_path / "t.parquet")
    np.testing.assert_array_equal(table.values, CLEAN)
    assert "Left out 3 columns with few or no numbers: 'site', 'day', 'tags'." in table.notes


def test_percentages_truth_values_and_numbered_columns(saved):
    assert read_numbers(saved("a,b\n" + "12.5%,TRUE\n50 %,false\n" * 10)).values[:2].tolist() == [[0.125, 1], [0.5, 0]]
    assert read_numbers(saved(pd.DataFrame(CLEAN.to_numpy()).to_csv())).names == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        ("a,b\nx,y\n", "no row with two numbers"),
        (TEXT.partition("\n")[2], "t.csv, line 1 holds numbers, and no header"),
        (with_cell("<0.5"), "t.csv, line 5, column 'p38': '<0.5' is not a number"),
        (with_cell("inf"), "line 5, column 'p38': 'inf' is not a number"),
        (with_cell("1,5"), "line 5, column 'p38': '1,5' is not a number with a decimal point"),
        (with_cell("1e999"), "line 5, column 'p38': '1e999' is too large"),
        (with_cell("NA"), "line 5, column 'p38' has no value. There are gaps in 1 of 24 rows"),
        (TEXT.replace("\n", "\nmg,cm,nM\n", 1), "line 2, column 'dose': 'mg' is not a number"),
        (TEXT.replace("p38", "dose"), "two different columns called 'dose'"),
        ("a;b\n" + "1,234;2\n5,678;3\n" * 10, "line 2, column 'a': '1,234' could be thousands or decimals"),
        (CLEAN.assign(dose=1, p38=2).to_csv(index=False), "at least two columns of numbers that vary"),
        (CLEAN[:19].to_csv(index=False), "19 complete rows, and 3 columns need at least 20"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_fault_is_named(saved, content, message):
    with pytest.raises(CausalShiftError, match=re.escape(message)):
        read_numbers(saved(content))


def test_options_settle_what_is_refused_without_them(saved):
    np.testing.assert_array_equal(
        read_numbers(saved(with_cell("")), Reading(skip_incomplete=True)).values, CLEAN.drop(3)
    )
    assert read_numbers(saved(with_cell("?!")), Reading(drop=["P38"])).names == ["dose", "größe"]
    numbered = saved(CLEAN.assign(day=range(24)).to_csv(index=False))
    assert read_numbers(numbered, Reading(columns=["day,dose"])).names == ["dose", "day"]
    doubtful = saved("a;b\n" + "1,234;2\n5,678;3\n" * 10)
    assert [read_numbers(doubtful, Reading(decimal=mark)).values[0, 0] for mark in ("point", "comma")] == [1234, 1.234]


def test_limits(saved, monkeypatch):
    with pytest.raises(CausalShiftError, match="more than 2 columns"):
        read_numbers(saved(TEXT), Reading(most_columns=2))
    monkeypatch.setattr(tables, "MOST_CELLS", 100)
    with pytest.raises(CausalShiftError, match="limit of 100 cells"):
        read_numbers(saved(TEXT * 4))


@pytest.fixture
def abc(tmp_path):
    return Numbers(tmp_path / "data.csv", ["a", "b b", "=c"], np.zeros((20, 3)), unused=["site"])


@pytest.mark.parametrize(
    "content",
    [
        "source,target,weight\na,b b,1\nb b,'=c,2\n",
        "Edges from 2020 to 2024\n\nTo;From\nB B;A\n=c;b b\n;\na;site\n",
        "a,b b\r\nb b,=c\r\n",
        "# by eye\na -> b b\n\nb b-->=c",
        "Graph Nodes:\na;b b;=c\n\nGraph Edges:\n1. a --> b b\n2. b b --> =c\n\nGraph Attributes:\nBIC: 3\n",
    ],
)
def test_forms_of_a_list_of_edges(saved, abc, content):
    assert np.argwhere(read_known(saved(content), abc)).tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target\na,bb\n", "t.csv, line 2: data.csv has no column 'bb'. Did you mean 'b b'?"),
        ("Graph Edges:\n1. a --- =c\n", "line 2: '1. a --- =c' is not a directed edge"),
        ("\n", "t.csv is empty"),
        ("a,a\n", "joins 'a' to itself"),
    ],
)
def test_a_faulty_edge_is_named(saved, abc, content, message):
    with pytest.raises(CausalShiftError, match=re.escape(message)):
        read_known(saved(content), abc)


def test_bans_add_up_and_a_star_is_every_column(saved, abc):
    forbidden = forbidden_edges([("*", "a")], saved("a -> =c"), abc)
    assert np.argwhere(forbidden).tolist() == [[0, 0], [0, 2], [1, 0], [2, 0]]
