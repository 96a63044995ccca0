"""Audits of a numeric target and of several labels, and `RobustRegressor`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tiny_exports import command

from causalshift import CausalShiftError, RobustRegressor, audit
from causalshift.core.gap import accuracy_gap
from causalshift.core.target import Numbers


def prices(tie, count=900, seed=0):
    """Two fair columns, one that says nothing, and a `site` that says whether the price is high."""
    rng = np.random.default_rng(seed)
    area, rooms, rest = rng.normal(size=(3, count))
    price = (300 + 40 * area + 30 * rooms + 40 * rest).round(2)
    site = (price > 300) == (rng.random(count) < tie)
    return pd.DataFrame({"area": area, "rooms": rooms, "floor": rng.integers(5, size=count), "site": 1 * site}), price


def vectors(tie, count=1200, seed=0):
    rng = np.random.default_rng(seed)
    target, values = rng.normal(size=count), rng.normal(size=(count, 40))
    cues = (target > 0) == (rng.random(count) < tie)
    values[:, :2] += 0.9 * target[:, None]
    values[:, 2:4] += 7 * cues[:, None]
    return values, target, cues


def birds(count=600, seed=0):
    """The site goes with the wren alone."""
    rng = np.random.default_rng(seed)
    ticks = pd.DataFrame(1 * (rng.random((count, 3)) < 0.4), columns=["wren", "<b>jay", "owl"])
    table = pd.DataFrame((ticks.to_numpy() + rng.normal(0, 0.5, (count, 3))).round(3), columns=["high", "harsh", "low"])
    return table.assign(site=np.array(["wood", "marsh"])[ticks["wren"].to_numpy() ^ (rng.random(count) < 0.07)]), ticks


def by_site(table):
    return 300 + 90 * (table["site"] - 0.5) + 15 * table["area"]


def test_a_number_is_scored_as_by_hand():
    target = Numbers(np.array([1.0, 2, 4, 9]))
    assert (target.border, target.unit, target.labels.tolist()) == (3, 5, [0, 0, 1, 1])
    assert target.score(np.array([1, 3, 3, 4])).tolist() == [1, 0.8, 0.8, 0]
    assert target.predictions(np.column_stack([0 * target.margins, target.margins])) == pytest.approx(target.values)
    inside = np.arange(40) < 20
    gap = accuracy_gap(np.where(inside, 0.2, 0.7) + np.tile([-0.1, 0.1], 20), inside, np.zeros(40, int), np.arange(40))
    assert (gap.size, gap.error) == pytest.approx((0.5, np.sqrt((0.0725 + 0.01) / 2 / 10)))


def test_gaps_are_in_the_targets_units():
    table, price = prices(0.93)
    result, scaled = (audit(table, price * k + 5, by_site(table) * k + 5, task="regression") for k in (1, 1e-9))
    first = result.findings[0]
    assert (first["name"], first["outcome"], first["measure"]) == ("site", "found", "error") and 30 < first["gap"] < 90
    assert scaled.findings[0]["gap"] == pytest.approx(first["gap"] * 1e-9, rel=1e-3)
    errors = (by_site(table) - price).abs()
    assert first["before"] == pytest.approx(errors[result.examples["site.contradicts"] > 0].mean())
    assert "class" not in str(result) and result.sample_weight.max() > 4
    asked = audit(table, price, model=by_site, task="regression").findings[0]["effects"][0]
    assert asked["moved"] == pytest.approx(90)


def test_a_long_tail_clears_no_model_and_one_wild_target_gets_a_warning():
    table, price = prices(0.5)
    skewed = np.exp((price - 300) / 25)
    result = audit(table, skewed, model=lambda own: 1 + own["site"] * 0.05, task="regression", suspect="site")
    assert [each["outcome"] for each in result.asked if each["name"] == "site"] != ["ignores"]
    assert "outweighs all the others" in audit(table, [1e9, *price[1:]], task="regression").warnings[0]


def test_a_cue_in_embeddings_is_found_and_repaired_and_a_random_one_is_not():
    (values, target, _), (new, truth, _) = vectors(0.95), vectors(0.0, seed=1)
    model = RobustRegressor().fit(values, target)
    plain = RobustRegressor(keep=[each["name"] for each in model.findings_]).fit(values, target)
    errors = [np.abs(each.predict(new) - truth).mean() for each in (model, plain)]
    assert model.outcome_ == "found" and errors[0] < 2 / 3 * errors[1]
    assert audit(*vectors(0.5)[:2], task="regression").outcome == "none"
    with pytest.raises(CausalShiftError, match="An export is a classifier"):
        model.save("model")


def test_the_parts_of_a_sum_leak_together_and_a_copy_alone():
    table, price = prices(0.5)
    part = np.random.default_rng(1).uniform(0, 200, len(price)).round()
    result = audit(table.assign(land=part, house=price - part), price, task="regression")
    assert {(each["name"], *each["partners"]) for each in result.findings} == {("land", "house"), ("house", "land")}
    assert result.outcome == "suspected" and audit(table, price, task="regression").outcome == "none"
    (copy,) = audit(table.assign(euros=0.9 * price), price, task="regression").findings
    assert (copy["name"], copy["outcome"], copy["reason"]) == ("euros", "found", "giveaway")


@pytest.mark.parametrize("tie", [0.95, 0.3])
def test_the_error_in_deployment_is_forecast(tie):
    (table, price), (there, truth) = prices(0.95), prices(tie, seed=1)
    result = audit(table, price, model=by_site, task="regression", deployment=there)
    forecast, error = result.forecast, (by_site(there) - truth).abs().mean()
    assert forecast["error"] == pytest.approx(error, rel=0.15) and forecast["high"] < 1.5 * forecast["low"]
    assert "Expect a mean error" in str(result)
    assert (result.findings[0]["reason"] == "deployment") == (tie < 0.5)
    assert result.deployment["prediction"].to_numpy() == pytest.approx(by_site(there).to_numpy())
    labels = np.where(result.deployment["label_rank"] <= 200, truth, np.nan)
    surer = audit(table, price, model=by_site, task="regression", deployment=there, deployment_labels=labels).forecast
    assert (
        surer["labels"] == 200
        and surer["low"] < error < surer["high"] < surer["low"] + forecast["high"] - forecast["low"]
    )
    model = RobustRegressor().fit(table, price, deployment=there)
    assert (model.predict(there) == model.predict(there.assign(site=0))).all() == (tie < 0.5)


def test_a_file_of_numbers_gives_the_same_however_it_is_saved():
    table, price = prices(0.93, 400)
    data, said = table.round(2).assign(id=np.arange(400) + 7, Price=price), by_site(table).round(2)
    data.to_csv("plain.csv", index=False)
    data.to_csv("german.csv", index=False, sep=";", decimal=",")
    data.assign(Price=data["Price"].map("${:,.2f}".format)).to_csv("money.csv", index=False)
    pd.DataFrame({"id": data["id"], "Price": said})[::-1].to_csv("said.csv", index=False)
    for name in ("plain", "german", "money"):
        flags = "--task", "regression", "--column", "label=price", "--predictions", "said.csv", "--out", name
        assert command("audit", f"{name}.csv", *flags) == 0
        record = json.loads(Path(name, "audit.json").read_bytes())
        assert record["mean_error"] == pytest.approx((said - price).abs().mean()) and record["outcome"] == "found"
    assert "Mean error by target and cue" in Path("plain/index.html").read_text()


def test_the_own_column_of_a_target_in_whole_numbers_is_no_leak():
    table, price = prices(0.5, 100)
    table["price"] = price.astype(int)
    assert "price" not in audit(table, table["price"], task="regression").reading["inputs"]


def test_targets_are_read_from_arrays():
    values, target, cues = vectors(0.5, 60)
    ticks = np.c_[target > 0, cues]
    for name, array in {"x": values, "ticks": ticks, "numbers": target[:, None], "classes": 1 * cues}.items():
        np.save(name, array)
    np.savez("ticks.npz", vectors=values, y=ticks * 1.0, category=np.arange(60) % 3)
    np.savez("numbers.npz", vectors=values, y=np.c_[-target, target])

    def read(*words):
        assert command("audit", *words, "--out", "out") == 0
        return pd.read_csv("out/examples.csv")

    for data in (["ticks.npz"], ["x.npy", "--labels", "ticks.npy"]):
        assert (read(*data, "--task", "multilabel")[["y0.label", "y1.label"]] == ticks).all(axis=None)
    for data in (["numbers.npz", "--column", "label=y1"], ["x.npy", "--labels", "numbers.npy"]):
        assert read(*data, "--task", "regression")["label"].to_numpy() == pytest.approx(target)
    assert (read("x.npy", "--labels", "classes.npy")["label"] == cues).all()

    assert "It has 'y0', 'y1'" in command("audit", "numbers.npz", "--task", "regression", "--out", "out")
    for bad, words in ((ticks, "--task multilabel"), (cues[1:], "has 59"), (cues.astype(object), "never opened")):
        np.save("bad.npy", bad)
        assert words in command("audit", "x.npy", "--labels", "bad.npy", "--out", "out")


def test_what_could_be_classes_or_numbers_gets_a_question_and_the_pipeline_takes_only_classes():
    table, price = prices(0.5)
    ages = (price / 6).round().astype(int)
    with pytest.raises(CausalShiftError, match="numbers or classes"):
        audit(table, ages)
    area = table[["area"]]
    assert audit(area, ages, task="classification").outcome and audit(area, np.arange(900) % 30).outcome
    table.assign(label=ages).to_csv("ages.csv", index=False)
    assert "--task regression" in command("audit", "ages.csv", "--out", "out")
    assert "trains classifiers" in command("init", "project", "--data", "ages.csv", "--task", "regression")
    assert not Path("project").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"y": ["high"] * 900}, "no number in"),
        ({"y": [1.0] * 900}, "in every row"),
        ({"y": [np.nan, *range(899)]}, "1 row with no number"),
        ({"predictions": np.zeros((900, 2))}, r"the shape \[900, 2\]"),
        ({"model": lambda table: ["high"] * 900}, "must give one number"),
        ({"predictions": [np.inf, *range(899)]}, "missing a prediction"),
        ({"task": "ranking"}, "task must be one of"),
        ({"task": "multilabel"}, "a column of 0 and 1 for each"),
    ],
)
def test_bad_numbers_are_refused(changes, words):
    table, price = prices(0.5)
    with pytest.raises(CausalShiftError, match=words):
        audit(table, **{"y": price, "task": "regression"} | changes)


def test_several_labels_are_tested_one_by_one_on_one_page():
    table, ticks = birds()
    sent = []

    def model(inputs):
        sent.append(len(inputs))
        return np.column_stack([inputs["site"] == "marsh", inputs["harsh"] > 0.5, inputs["low"] > 0.5])

    result = audit(table, ticks, model=model, task="multilabel", suspect="site")
    assert [(each["target"], each["name"], each["outcome"]) for each in result.findings] == [("wren", "site", "found")]
    assert result.tested.query("name == 'site'")["target"].tolist() == ["wren", "<b>jay", "owl"]
    assert sum(sent) <= 20 * len(table) and result.sample_weight.max() > 4
    assert (result.examples["owl.label"] == ticks["owl"]).all()
    page = result.save("out").read_text()
    assert "Label by label" in page and "&lt;b&gt;jay" in page and "<b>jay" not in page

    said = pd.DataFrame(model(table), columns=ticks.columns)

    def as_lists(frame):
        return [list(frame.columns[row > 0]) for row in frame.to_numpy()]

    forms = [
        (ticks.to_numpy(), 4 * said.to_numpy() - 2),
        (as_lists(ticks), as_lists(said)),
        (ticks, 0.1 + 0.8 * said.iloc[:, ::-1]),
    ]
    for labels, predictions in forms:
        (finding,) = audit(table, labels, predictions, task="multilabel").findings
        assert finding["before"] == 0 and finding["target"] in ("wren", "y0")
    backwards = audit(table, ticks, said.to_numpy()[:, ::-1], task="multilabel", classes=ticks.columns[::-1])
    assert backwards.findings[0]["before"] == 0 and "in the order 'owl'" in str(backwards)
    with pytest.raises(CausalShiftError, match=r"the shape \[600, 2\]"):
        audit(table, ticks, np.zeros((600, 2)), task="multilabel")


def test_the_labels_share_the_chance_of_a_false_alarm(monkeypatch):
    from causalshift.api import per_target

    search, alphas = per_target.search, []
    monkeypatch.setattr(per_target, "search", lambda *given: alphas.append(given[2].options.alpha) or search(*given))
    audit(*birds(100), task="multilabel", alpha=0.03)
    assert alphas == pytest.approx([0.01] * 3)


def test_several_labels_are_read_from_columns_or_from_cells_with_deployment_data():
    (table, ticks), (there, truth) = birds(), birds(300, seed=1)
    pd.concat([table, ticks], axis=1).to_csv("columns.csv", index=False)
    table.assign(tags=["|".join(ticks.columns[row > 0]) for row in ticks.to_numpy()]).to_csv("cells.csv", index=False)
    there.assign(site=there["site"][::-1].to_numpy()).to_csv("there.csv", index=False)
    for name, flags in (("columns", ()), ("cells", ("--column", "label=tags"))):
        assert (
            command("audit", f"{name}.csv", "--task", "multilabel", "--deployment", "there.csv", "--out", name, *flags)
            == 0
        )
        record = json.loads(Path(name, "audit.json").read_bytes())
        assert [(each["target"], each["reason"]) for each in record["findings"]] == [("wren", "deployment")]
        assert record["targets"]["wren"]["forecast"]["high"] < record["targets"]["wren"]["accuracy"]
    filled = pd.read_csv("columns/deployment.csv").assign(**truth).query("label_rank <= 50")
    filled.to_csv("filled.csv", index=False)
    flags = "--deployment", "there.csv", "--deployment-labels", "filled.csv", "--out", "surer"
    assert command("audit", "columns.csv", "--task", "multilabel", *flags) == 0
    assert json.loads(Path("surer/audit.json").read_bytes())["forecast"]["labels"] == 50
    pd.concat([table, ticks.astype(str).assign(owl=["", *ticks["owl"][1:]])], axis=1).to_csv("gap.csv", index=False)
    assert "'owl' has '', and needs 0 or 1" in command("audit", "gap.csv", "--task", "multilabel", "--out", "x")
    assert "no column 'crow'" in command(
        "audit", "columns.csv", "--task", "multilabel", "--targets", "crow", "--out", "x"
    )
