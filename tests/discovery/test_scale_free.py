"""`--scale-free`: units change nothing, and only what the data can tell has a direction."""

from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from causalshift.cli import main
from causalshift.discovery.distance import Distance, distance
from causalshift.discovery.equivalence import open_edges
from causalshift.discovery.learn import learn
from causalshift.discovery.options import Options


def colliders(dag):
    apart = (pair for pair in combinations(range(len(dag)), 2) if not (dag | dag.T)[pair])
    return {(one, other, child) for one, other in apart for child in np.flatnonzero(dag[one] & dag[other])}


@pytest.mark.parametrize("seed", range(40))
def test_an_edge_is_open_just_where_an_equivalent_graph_turns_it(seed):
    rng = np.random.default_rng(seed)
    dag = np.triu(rng.random((5, 5)) < 0.7, 1)
    forbidden = dag.T & (rng.random((5, 5)) < 0.25 * (seed % 2))
    others = ((dag | dag.T) & np.less.outer(order, order) for order in permutations(range(5)))
    alike = [each for each in others if colliders(each) == colliders(dag) and not (each & forbidden).any()]
    assert (open_edges(dag, forbidden) == dag & np.any(alike, 0).T).all()


def test_an_undirected_edge_is_right_only_where_the_known_graph_leaves_it_open(diamond):
    known = diamond != 0
    assert distance(known, known, open_edges(known)).shd == 0
    assert distance(known, known, known) == Distance(0, 0, 2)
    assert distance(known.T, known, known.T) == Distance(0, 0, 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_graph_comes_back_in_any_units(planted, seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.random((15, 15)) < 0.25, 1) * rng.uniform(0.5, 1.5, (15, 15)) * rng.choice([-1, 1], (15, 15))
    values, options = planted(weights, seed=seed), Options(scale_free=True)
    found = learn(values, options).weights
    assert distance(found != 0, weights != 0, open_edges(found != 0)).shd <= 2
    assert learn(values * 10.0 ** rng.integers(-6, 6, 15) + 3, options).weights == pytest.approx(found, abs=1e-6)
    assert np.isfinite(learn(np.hstack([values, 2 * values[:, :2]]), options).weights).all()


def test_the_command_marks_open_edges_and_gives_shares(tmp_path, monkeypatch, capsys, planted, diamond):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(planted(diamond) * [1, 1e7, 1, 1e-3, 1], columns=list("abcde")).to_csv("t.csv", index=False)
    Path("known.txt").write_text("d,b\nd,c\nb,a\nc,a\n")

    def edges(*flags):
        main(["discover", "t.csv", "--scale-free", "--out", "e.csv", "--force", *flags])
        table = pd.read_csv("e.csv", dtype={"directed": str})
        assert list(table) == ["source", "target", "weight", "directed", "share"] and table["share"].min() > 0.5
        return {f"{a}>{b}" if way == "true" else "-".join(sorted(a + b)) for a, b, _, way, _ in table.to_numpy()}

    assert edges("--known", "known.txt", "--picture", "g.svg") == {"b>a", "c>a", "b-d", "c-d"}
    assert "SHD against known.txt: 0" in capsys.readouterr().out and "either way" in Path("g.svg").read_text()
    assert edges("--forbid", "d", "b") == {"b>a", "c>a", "b>d", "d>c"}
    with pytest.raises(SystemExit, match="Leave out --model"):
        edges("--model", "mlp")
