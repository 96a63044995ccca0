import hashlib

import numpy as np
import pandas as pd
import pytest
from data.samples import options
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from causalshift import CausalShiftError
from causalshift.config.data import DataOptions
from causalshift.data.leaks import shared_ids
from causalshift.data.set_aside import by_draw
from causalshift.data.splits import divide
from causalshift.project.init import PRESETS

RULES = pytest.mark.parametrize("rule", ["exact", "stable"])
seeded = settings(
    max_examples=15, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def table(sizes, domains="a", patients=None):
    """`sizes` images of each class in each domain. A larger table holds all the rows of a smaller one."""
    cells = [(domain, str(label), n) for domain in domains for label, size in enumerate(sizes) for n in range(size)]
    rows = pd.DataFrame(cells, columns=["domain", "label", "n"])
    rows["id"] = ["/".join(map(str, cell)) for cell in cells]
    rows["key"] = [hashlib.sha256(name.encode()).hexdigest()[:32] for name in rows["id"]]
    if patients:
        rows["together"] = (rows["n"] % patients).astype(str)
    return rows.drop(columns="n")


def parts(rows, **changes):
    (division,) = divide(rows, options(**changes))
    return pd.concat([division.source, division.test.assign(part="test")]).set_index("id").sort_index()


def test_the_exact_rule_gives_each_class_of_each_domain_its_share():
    found = parts(table([100, 40, 3], "abc"), holdout="c")
    assert found[found["part"] == "val"].value_counts(["domain", "label"]).to_dict() == {
        (domain, label): count for domain in "ab" for label, count in zip("012", (15, 6, 1), strict=True)
    }
    assert set(found["domain"][found["part"] == "test"]) == {"c"}


def test_the_exact_rule_gives_the_splits_that_published_figures_rest_on():
    found = [parts(table([50, 9, 3], "ab", patients), seed=3)["part"] for patients in (None, 20)]
    assert hashlib.sha256("".join(pd.concat(found)).encode()).hexdigest()[:12] == "e0227e315665"


@RULES
def test_a_split_follows_the_seed_and_not_the_order_of_rows(rule):
    rows = table([40, 40])
    assert parts(rows, split_rule=rule).equals(parts(rows[::-1], split_rule=rule))
    assert not parts(rows, split_rule=rule).equals(parts(rows, split_rule=rule, seed=1))


@RULES
@seeded
@given(sizes=st.lists(st.integers(3, 12), min_size=2, max_size=5), seed=st.integers(0, 99))
def test_a_class_of_three_is_in_every_part(rule, sizes, seed):
    found = parts(table(sizes), split_rule=rule, seed=seed)
    assert len(found) == sum(sizes)
    assert (found.groupby("label")["part"].nunique() == 3).all()


@RULES
@seeded
@given(patients=st.integers(4, 15), seed=st.integers(0, 99))
def test_related_and_identical_images_stay_on_one_side(rule, patients, seed):
    rows = table([30, 20], "ab", patients)
    rows = pd.concat([rows, rows[:1].assign(id="copy", together=""), rows[1:2].assign(id="twin", together="other")])
    found = parts(rows, split_rule=rule, seed=seed).join(rows.set_index("id")["together"])
    assert (found.groupby("together")["part"].nunique() == 1).all()
    assert (found.groupby("key")["part"].nunique() == 1).all()


@pytest.mark.parametrize(("patients", "holdout"), [(None, None), (None, "b"), (60, None)])
def test_the_stable_rule_moves_nothing_when_images_are_added(patients, holdout):
    before = parts(table([70, 60], "ab", patients), split_rule="stable", holdout=holdout)["part"]
    after = parts(table([400, 600, 60], "abc", patients), split_rule="stable", holdout=holdout)["part"]
    assert after[before.index].equals(before)
    if not patients and not holdout:
        assert after.value_counts(normalize=True)[["val", "test"]].tolist() == pytest.approx([0.15, 0.15], abs=0.02)


@seeded
@given(sizes=st.lists(st.integers(1, 12), min_size=2, max_size=4), added=st.integers(1, 9), seed=st.integers(0, 99))
def test_in_small_classes_only_the_exceptions_move(sizes, added, seed):
    def carve(rows):
        return pd.DataFrame(by_draw(rows, rows["key"], 0.15, str(seed), 1), ["chosen", "exception"], rows["id"]).T

    before, after = carve(table(sizes)), carve(table([size + added for size in sizes]))
    after = after.loc[before.index]
    assert ((before["chosen"] == after["chosen"]) | before["exception"] | after["exception"]).all()
    assert before["exception"].sum() <= len(sizes)


def test_exceptions_are_noted():
    (division,) = divide(table([3] * 5), options(split_rule="stable"))
    assert "Adding examples may move those" in division.notes[-1]


def test_only_the_photos_preset_asks_for_the_stable_rule():
    rules = {name: DataOptions(**YAML(typ="safe").load(path)["data"]).split_rule for name, path in PRESETS.items()}
    assert rules["photos"] == "stable"
    assert rules["pacs"] == rules["digits"] == rules["waterbirds"] == "exact"


def test_a_patient_in_the_held_out_domain_leaves_training():
    rows = pd.concat([table([20, 20], "a", 10), table([2, 2], "b", 2)])
    (division,) = divide(rows, options(holdout="b"))
    assert len(division.source) == 32
    assert "leaves out 8 examples related to test examples" in division.notes[0]


@pytest.mark.parametrize(
    ("rows", "holdout", "message"),
    [
        (table([4, 4], "ab"), ["a", "B"], "names every domain"),
        (table([1, 1]), None, "too few examples"),
        (table([4, 4], "ab", 2), "b", "nothing to train on"),
        (table([4, 4]).assign(split="test"), None, "no example is marked for training"),
    ],
)
def test_what_cannot_be_split_is_refused(rows, holdout, message):
    with pytest.raises(CausalShiftError, match=message):
        parts(rows, holdout=holdout)


@pytest.mark.parametrize(
    ("name", "ids", "said"),
    [
        ("patientId", lambda row: row % 9, True),
        ("patient_age", lambda row: row % 45, False),
        ("scan_id", lambda row: row, False),
        ("video", lambda row: row % 45, True),
        ("class_id", lambda row: row % 50, False),
        ("animal", lambda row: row % 50, True),
        ("weight", lambda row: row % 45, False),
    ],
)
def test_a_column_that_looks_like_an_id_and_spans_the_split_is_named(name, ids, said):
    rows = pd.DataFrame({"label": np.arange(300) % 2, f"meta.{name}": ids(np.arange(300)), "part": "train"}).astype(str)
    assert bool(shared_ids(rows[:250], rows[250:])) is said
