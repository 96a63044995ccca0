import subprocess
import sys
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from causalshift.cli import main
from causalshift.data.store.csv_files import read_csv
from causalshift.discovery.layers import LANE, lay_out
from causalshift.discovery.picture import draw_graph

NAMES = ["$x^$", "=1+1", "<b>&", "NA", "alone"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch, planted, diamond):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(planted(diamond), columns=NAMES)
    table.to_csv("t.csv", index=False)
    return table


def discover(*arguments):
    return main(["discover", "t.csv", "--out", "edges.csv", *arguments])


def test_edges_frequencies_picture_and_shd(capsys):
    Path("known.txt").write_text("NA -> =1+1\n<b>& -> NA\n=1+1 -> $x^$\nalone -> NA\n")
    assert discover("--known", "known.txt", "--bootstrap", "2", "--frequencies", "f.csv", "--picture", "g.svg") == 0
    edges = read_csv(Path("edges.csv"), numbers=("weight", "frequency"))
    assert list(edges) == ["source", "target", "weight", "frequency"]
    assert (edges["source"] + " " + edges["target"]).tolist() == ["NA =1+1", "=1+1 $x^$", "NA <b>&", "<b>& $x^$"]
    assert edges["weight"].tolist() == pytest.approx([1.5, 1, -0.8, 0.6], abs=0.1)
    assert edges["frequency"].tolist() == [1] * 4
    assert ",'=1+1," in Path("f.csv").read_text()
    out = capsys.readouterr().out
    assert "3 (1 extra, 1 missing, 1 reversed). The empty graph's is 4." in out and "Dropped 0 edges" in out
    texts = list(ElementTree.parse("g.svg").getroot().itertext())
    assert set(NAMES[:4]) <= set(texts) and "edge: alone." in " ".join(" ".join(texts).split())
    assert not Path("g.png").exists()


def test_forbidden_edges_stay_out():
    Path("ban.csv").write_text("source,target\n*,$x^$\n")
    discover("--forbid", "NA", "=1+1", "--forbid-file", "ban.csv")
    edges = read_csv(Path("edges.csv"))
    pairs = set(zip(edges["source"], edges["target"], strict=True))
    assert ("NA", "<b>&") in pairs and ("NA", "=1+1") not in pairs and "$x^$" not in set(edges["target"])


def test_an_empty_graph_is_written_and_drawn_over_earlier_output():
    Path("edges.csv").write_text("old")
    with pytest.raises(SystemExit, match="add --force"):
        discover()
    discover("--threshold", "9", "--picture", "g.png", "--force")
    assert Path("edges.csv").read_text() == "source,target,weight\n"
    assert Image.open("g.png").format == "PNG"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "t.csv", "--force"], "files that this command reads"),
        (["--out", "."], "is a folder"),
        (["--out", "e.png"], "writes CSV"),
        (["--picture", "g.jpg"], "must end in .png or .svg"),
        (["--frequencies", "f.csv"], "needs resamples"),
        (["--frequencies", "edges.csv", "--bootstrap", "1"], "both name"),
        (["--forbid", "alon", "NA"], "Did you mean 'alone'"),
        (["--drop", "alon"], "Did you mean 'alone'"),
        (["--known", "nothing.csv"], "does not exist"),
        (["--threshold", "nan"], "2"),
        (["--bootstrap", "1001"], "2"),
    ],
)
def test_refusals_write_nothing(arguments, message):
    with pytest.raises(SystemExit, match=message):
        discover(*arguments)
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_unlike_units_get_a_note_and_then_a_refusal(table, capsys):
    table.assign(alone=table["alone"] * 1e3).to_csv("t.csv", index=False)
    discover()
    assert "times the standard deviation" in capsys.readouterr().err
    table.assign(alone=table["alone"] * 1e8).to_csv("t.csv", index=False)
    with pytest.raises(SystemExit, match="--scale-free"):
        discover("--force")
    assert discover("--force", "--scale", "standardise") == 0


def test_bad_input_is_refused_before_torch_is_imported():
    script = """
import sys
from causalshift.cli import main
try:
    main(["discover", "t.csv", "--out", "e.csv", "--forbid", "a", "b"])
except SystemExit as stop:
    print("no column" in str(stop), "torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "True False\n"


def test_the_layout_points_right_and_keeps_edges_off_nodes():
    dag = nx.DiGraph(np.triu(np.random.default_rng(0).random((20, 20)) < 0.2, 1))
    nodes, routes = lay_out(dag)
    assert all(nodes[source][0] < nodes[target][0] for source, target in dag.edges)
    assert all(a[0] != b[0] or abs(a[1] - b[1]) > 0.999 for a, b in combinations(nodes.values(), 2))
    for layer, height in (point for route in routes.values() for point in route[1:-1]):
        assert all(abs(height - y) > 0.499 + LANE / 2 for x, y in nodes.values() if x == layer)


def test_a_crowded_picture_keeps_the_strongest_edges_and_says_so(monkeypatch, diamond):
    monkeypatch.setattr("causalshift.discovery.picture.MOST_EDGES", 2)
    draw_graph(Path("g.svg"), "title", list("abcde"), diamond, None, signed=True)
    assert "The 2 strongest of 4 edges." in (svg := Path("g.svg").read_text()) and ">c<" not in svg
