"""Tables as an input kind, from the file to an export."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tiny_exports import command
from tiny_projects import record, run, set_params, weights
from tiny_vectors import QUICK, records

from causalshift import CausalShiftError
from causalshift.config.data import DataOptions
from causalshift.data.encoding import Encoding
from causalshift.data.listing import list_examples
from causalshift.inputs.kinds.registry import recognise
from causalshift.inputs.kinds.table import Tables
from causalshift.project import init as project


def listed(path, **options):
    return list_examples(Tables(), DataOptions(source=str(path), **options))


def test_numbers_categories_and_gaps_by_hand():
    numbers = Encoding.learnt(["1"] * 5 + ["5"] * 5 + [""] * 5)
    assert numbers(["7", "", "n", "1e9"]).tolist() == [[2, 0], [0, 1], [0, 1], [10, 0]]
    words = Encoding.learnt(["a"] * 5 + ["b"] * 6 + ["c"])
    assert words(["a", "b", "c", "new"]).tolist() == [[0, 1], [1, 0], [0, 0], [0, 0]]
    assert Encoding.learnt(["3"] * 9).width == Encoding.learnt([""] * 9).width == 0


def test_a_table_reads_the_same_however_it_was_saved(tmp_path):
    table = records(60)
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_parquet(tmp_path / "b.parquet")
    saved = table.assign(site=table["site"].str.upper()).to_csv(sep=";", decimal=",", na_rep="NA", index=False)
    (tmp_path / "c.csv").write_text(f"Doses\n\n{saved};;;;;\n", encoding="utf-16")
    first, *others = map(listed, files := sorted(tmp_path.iterdir()))
    assert all(list(each.items()) == list(first.items()) for each in others)
    assert {recognise(DataOptions(source=str(file))) for file in files} == {Tables}
    assert first.fields == ("dose", "site", "noise") and "'ID' only numbers the rows" in first.notes[0]
    assert listed(files[0], unused="Site").fields == ("dose", "noise")
    with pytest.raises(CausalShiftError, match="Did you mean 'site'"):
        listed(files[0], unused="sit")


def test_a_column_of_prose_is_not_taken_for_categories(tmp_path):
    records(30).assign(review=[f"{at} " + "so very good " * 4 for at in range(30)]).to_csv(tmp_path / "a.csv")
    with pytest.raises(CausalShiftError, match="holds prose in 'review'"):
        listed(tmp_path / "a.csv")


def test_only_training_rows_shape_the_model_and_its_export_predicts_as_evaluated(tmp_path):
    table, found = records(), []
    tested = table["split"] == "test"
    changed = table.assign(dose=table["dose"].mask(tested, 1e6), site=table["site"].mask(tested, "West"))
    for name, each in (("changed", changed), ("plain", table)):
        each.to_csv(data := tmp_path / f"{name}.csv", index=False)
        project.init(tmp_path / name, data=str(data))
        with chdir(tmp_path / name):
            set_params(QUICK | {"train.steps": 60, "enable.disentangle": True, "enable.dag": True})
            run(*() if name == "plain" else ("prepare", "embed", "environments", "compare"))
            found.append(weights("models/compare"))
    assert found[0] == found[1]
    with chdir(tmp_path / "plain"):
        assert "Found: site" in Path("reports/summary.txt").read_text()
        record()
        assert command("export", "../out", "--method", "erm") == 0
        table[tested][["noise", "site", "dose"]].to_csv("new.csv", index=False)
        assert command("predict", "../out", "new.csv", "--out", "p.csv") == 0
        expected = pd.read_csv("reports/predictions/none/erm-seed-0.csv")["confidence"]
        np.testing.assert_allclose(sorted(pd.read_csv("p.csv")["confidence"]), sorted(expected), atol=1e-5)
