"""`audit` and `RobustClassifier` with deployment data, on planted shifts."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from tiny_exports import command
from tiny_shifts import embeddings, loans, sentences
from tiny_texts import save_bert

from causalshift import CausalShiftError, RobustClassifier, audit


def changed(result):
    return [each["name"] for each in result.findings if each["reason"] == "deployment"]


def is_inside(result, labels, slack=0.01):
    accuracy = (result.deployment["prediction"].to_numpy() == labels).mean()
    return result.forecast["low"] - slack <= accuracy <= result.forecast["high"] + slack


@pytest.mark.parametrize(
    ("tie", "later", "classes"), [(0.95, 0.5, 2), (0.95, 0.05, 2), (0.9, 0.25, 4), (1, 0.5, 2), (1, 0, 2)]
)
def test_a_cue_that_stops_going_with_the_class_is_found_and_its_cost_foreseen(tie, later, classes):
    there, labels = embeddings(later, 600, 1, classes=classes)
    result = audit(*embeddings(tie, classes=classes), deployment=there)
    assert result.outcome == "found" and result.findings[0]["reason"] == "deployment"
    assert (changed(result) == ["parted-signals"]) == (tie == 1) == bool(result.warnings)
    assert is_inside(result, labels) and result.forecast["accuracy"] < result.forecast["validation"] - 0.1
    assert repr(result).startswith("Expect about") and sorted(result.deployment["label_rank"]) == list(range(1, 601))


@pytest.mark.parametrize("make", [embeddings, loans])
@pytest.mark.parametrize("share", [0.5, 0.85])
def test_the_same_data_and_new_class_shares_are_no_shortcut(make, share):
    there, labels = make(0.9, 800, 1, share)
    result = audit(*make(0.9), deployment=there)
    assert not changed(result) and is_inside(result, labels) and result.forecast["high"] - result.forecast["low"] < 0.07
    assert ("shares have changed" in repr(result)) == (share != 0.5) and not result.warnings
    assert [*result.findings, *result.relies_on][0]["deployment"]["status"] == "holds"


def test_a_drift_that_the_model_ignores_is_named_as_that():
    there, labels = loans(0.9, 800, 1)
    result = audit(*loans(0.9), deployment=there.assign(age=there["age"] + 25))
    assert not changed(result) and "drifted, most of all in 'age'" in repr(result)
    assert is_inside(result, labels) and result.forecast["high"] - result.forecast["low"] < 0.1


def test_less_signal_is_no_shortcut_and_is_warned_of():
    there = embeddings(0.5, 800, 1, signal=1.2)[0]
    result = audit(*embeddings(0.5), deployment=there)
    assert (
        not changed(result) and result.warnings and result.forecast["accuracy"] < result.forecast["validation"] - 0.05
    )


def test_of_a_table_only_the_column_that_changed_is_blamed_and_left_out():
    (table, labels), (there, truth) = loans(0.92), loans(0.5, 800, 1)
    result = audit(table, labels, deployment=there[there.columns[::-1]].assign(label="never read"))
    assert changed(result) == ["branch"] and is_inside(result, truth) and "never read" not in result._repr_html_()
    assert {each["name"]: each["deployment"]["status"] for each in result.relies_on}["income"] == "holds"
    assert not changed(audit(table, labels, keep=["branch"], deployment=there))
    plain, repaired = RobustClassifier().fit(table, labels), RobustClassifier().fit(table, labels, deployment=there)
    assert repaired.score(there, truth) > plain.score(there, truth) + 0.12
    assert repaired.forecast_["accuracy"] == pytest.approx(repaired.score(there, truth), abs=0.05)


def test_a_leak_that_is_empty_in_use_is_not_taken_for_new_class_shares():
    (table, labels), (there, truth) = loans(0.5), loans(0.5, 800, 1)
    table["paid"] = (labels == "yes") * np.random.default_rng(0).uniform(50, 90, len(labels)).round()
    result = audit(table, labels, deployment=there.assign(paid=0.0))
    assert changed(result) == ["paid"] and is_inside(result, truth) and result.forecast["accuracy"] < 0.7


def test_the_repair_keeps_a_link_that_holds_and_cuts_one_that_does_not():
    values, labels = embeddings(0.95, signal=2)
    same, other = embeddings(0.95, 800, 1, signal=2), embeddings(0.5, 800, 1, signal=2)
    blind, kept, cut = (RobustClassifier().fit(values, labels, deployment=each) for each in (None, same[0], other[0]))
    assert kept.score(*same) > blind.score(*same) + 0.05 and cut.score(*other) > kept.score(*other) + 0.15
    assert blind.forecast_ is None


def test_a_model_that_ignores_the_cue_is_not_accused():
    (table, labels), (there, truth) = loans(0.92), loans(0.5, 800, 1)
    (values, classes), (later, true) = embeddings(0.93), embeddings(0.5, 800, 1)
    fair = LogisticRegression().fit(*embeddings(0.5, seed=2))
    by_income = audit(table, labels, model=lambda rows: np.where(rows["income"] > 0.5, "yes", "no"), deployment=there)
    for result, answers in ((by_income, truth), (audit(values, classes, model=fair, deployment=later), true)):
        assert not changed(result) and is_inside(result, answers, 0.02)
        assert result.forecast["accuracy"] > result.forecast["validation"] - 0.06


def test_predictions_for_the_deployment_may_be_absent_scores_or_broken():
    (values, labels), (there, truth) = embeddings(0.9), embeddings(0.9, 600, 1)
    names, model = np.array(["b", "a"]), LogisticRegression().fit(values, labels)
    given = values, names[labels], names[cross_val_predict(model, values, labels)]
    assert is_inside(
        audit(*given, deployment=there, deployment_predictions=model.predict_proba(there)[:, ::-1]), names[truth]
    )
    assert audit(*given, deployment=there).forecast["accuracy"] == pytest.approx(model.score(there, truth), abs=0.03)
    broken = audit(*given, deployment=there, deployment_predictions=["a"] * 600)
    assert is_inside(broken, names[truth]) and broken.warnings


def test_labels_in_any_form_narrow_the_forecast_and_nothing_else():
    (values, labels), (there, truth) = embeddings(1), embeddings(0.5, 400, 1)
    before = audit(values, labels, deployment=there)
    first = (before.deployment["label_rank"] <= 50).to_numpy()
    forms = np.where(first, truth, np.nan), np.where(first, truth, -1), pd.Series(truth)[first]
    after, *others = (audit(values, labels, deployment=there, deployment_labels=each) for each in forms)
    assert all(each.forecast == after.forecast for each in others) and after.forecast["labels"] == 50
    assert is_inside(after, truth) and after.forecast["high"] - after.forecast["low"] < 0.18
    assert after.findings == before.findings and after.deployment.equals(before.deployment)


def test_a_word_is_named_with_examples_from_both_sides():
    there, truth = sentences(0.4, 500, 1)
    result = audit(*sentences(0.95), deployment=there, backbone=save_bert("bert", width=48))
    assert changed(result)[0] in ("indeed", "a") and is_inside(result, truth, 0.03)
    page = result.save("out").read_text()
    assert page.index("Expect about") < page.index("There is a shortcut") < page.index("In deployment, with")


def test_the_command_takes_its_own_table_back_with_labels():
    (table, labels), (there, truth) = loans(0.92), loans(0.5, 300, 1)
    table.assign(label=labels).to_csv("old.csv", index=False)
    there.rename(columns=str.upper).to_csv("new.csv", index=False, sep=";")
    words = "audit", "old.csv", "--deployment", "new.csv", "--fail-on", "found", "--out"
    assert command(*words, "out") == 3
    rows = pd.read_csv("out/deployment.csv").assign(label=truth)
    rows.sort_values("label_rank").head(50).to_csv("out/deployment.csv", index=False)
    assert "was changed since" in command(*words, "out")
    assert command(*words, "again", "--deployment-labels", "out/deployment.csv") == 3
    forecast = json.loads(Path("again/audit.json").read_bytes())["forecast"]
    assert (
        forecast["labels"] == 50
        and forecast["low"] - 0.02 <= (rows["prediction"] == truth).mean() <= forecast["high"] + 0.02
    )
    assert command("audit", "old.csv", "--out", "again") == 0 and not Path("again/deployment.csv").exists()
    assert json.loads(Path("again/audit.json").read_bytes())["forecast"] is None


def test_copies_of_labelled_rows_are_warned_of():
    for values, labels in (embeddings(0.5, 200), loans(0.5, 200)):
        assert "copies" in audit(values, labels, deployment=values[:60]).warnings[0]


TABLE, VALUES, TEXTS = loans(0.5, 100), embeddings(0.5, 100), sentences(0.5, 100)


@pytest.mark.parametrize(
    ("data", "given", "message"),
    [
        (VALUES, {"deployment": VALUES[0][:, :39]}, "40 columns"),
        (VALUES, {"deployment": VALUES[0][:5]}, "too few different rows: 5"),
        (VALUES, {"deployment": VALUES[0][[0] * 50]}, "too few different rows: 1"),
        (VALUES, {"deployment": np.where(np.eye(100, 40), np.nan, VALUES[0])}, "finite|NaN"),
        (VALUES, {"deployment": []}, "too few"),
        (VALUES, {"deployment": TEXTS[0]}, "It is text, and the labelled data is embeddings"),
        (VALUES, {"deployment": "absent.npy"}, "absent.npy"),
        (TEXTS, {"deployment": VALUES[0]}, "It is embeddings, and the labelled data is text"),
        (TEXTS, {"deployment": TABLE[0]}, "the data frame has 'income'"),
        (TEXTS, {"deployment": TEXTS[0][:9]}, "too few"),
        (TABLE, {"deployment": TABLE[0].drop(columns="years")}, "no column 'years'"),
        (TABLE, {"deployment": TABLE[0].assign(age="old")}, "'age' held plain numbers"),
        (TABLE, {"deployment_labels": TABLE[1]}, "need their data"),
        (TABLE, {"deployment": TABLE[0], "deployment_labels": TABLE[1][:9]}, "9 values"),
        (TABLE, {"deployment": TABLE[0], "deployment_labels": ["yess"] * 100}, "matches no class"),
        (TABLE, {"deployment": TABLE[0], "deployment_predictions": TABLE[1]}, "for the labelled data too"),
        (TABLE, {"deployment": TABLE[0], "predictions": TABLE[1], "deployment_labels": TABLE[1]}, "Give those too"),
        (TABLE, {"deployment": TABLE[0], "predictions": TABLE[1], "deployment_predictions": TABLE[1][:9]}, "9 rows"),
    ],
)
def test_bad_input_is_refused_before_anything_is_embedded(monkeypatch, data, given, message):
    monkeypatch.setattr("causalshift.api.running.frozen_features", lambda *_: pytest.fail("embedded"))
    with pytest.raises(CausalShiftError, match=message):
        audit(*data, **given)


@pytest.mark.parametrize("gone", [1, 0.7])
def test_columns_that_are_left_empty_get_no_other_blamed(gone):
    (table, labels), (there, truth) = loans(0.92, 500), loans(0.92, 300, 1)
    there.loc[: gone * len(there), ["income", "savings"]] = np.nan
    result = audit(table, labels, deployment=there)
    assert not {"branch", "years"} & set(changed(result)) and is_inside(result, truth, 0.03)
    assert RobustClassifier().fit(table, labels, deployment=there).score(there, truth) > 0.85


def test_a_column_that_has_moved_is_not_taken_for_new_class_shares():
    (table, labels), there = loans(0.92, 500), loans(0.92, 300, 1)[0]
    said = str(audit(table, labels, deployment=there.assign(income=there["income"] + 5)))
    assert "most of all in 'income'." in said.replace(", and ", ".") and "shares have changed" not in said


def test_sorted_labels_are_joined_by_id_or_refused():
    (table, labels), (there, truth) = loans(0.92, 150), loans(0.5, 100, 1)
    there.to_csv("new.csv", index=False)
    there.to_csv("renamed.csv", index=False)
    there.assign(ID=[f"b{row}" for row in there.index]).to_csv("named.csv", index=False)
    shuffled = there.set_axis(np.random.default_rng(0).permutation(100))
    expected = audit(table, labels, deployment=there, deployment_labels=truth).forecast

    def filled(data):
        rows = audit(table, labels, deployment=data).deployment.assign(label=truth).sort_values("label_rank")
        assert audit(table, labels, deployment=data, deployment_labels=rows.reset_index(drop=True)).forecast == expected
        return rows

    rows, named, _, by_index = map(filled, ("new.csv", "named.csv", there, shuffled))
    assert audit(table, labels, deployment=shuffled, deployment_labels=by_index["label"]).forecast == expected
    assert named["id"].str.startswith("b").all()
    for data, given in (("renamed.csv", rows), (there, rows), ("new.csv", rows.drop(columns="id"))):
        with pytest.raises(CausalShiftError, match="cannot be matched"):
            audit(table, labels, deployment=data, deployment_labels=given)
    Path("empty.csv").write_text("id,label\n")
    with pytest.raises(CausalShiftError, match="no rows"):
        audit(table, labels, deployment=there, deployment_labels="empty.csv")


def test_a_blurred_cue_that_seems_to_keep_half_of_its_link_may_have_lost_it_all():
    there, truth = embeddings(0.5, 600, 1, signal=2, cue=2.8)
    result = audit(*embeddings(0.99, 2000, signal=2, cue=2.8), deployment=there)
    assert "blurred" in result.forecast["causes"] and result.warnings and is_inside(result, truth)
