"""Tables: fair evidence is relied on and never accused, and leaks, sites and codes for "missing" are named."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from causalshift import CausalShiftError, RobustClassifier, audit

ORDINARY = ("credit", "churn", "telco", "attrition", "oj", "hmda", "titanic", "pima")


def causes(count=2000, seed=0):
    """A table of independent true causes, its labels, and the Bayes-optimal predictions."""
    rng = np.random.default_rng(seed)
    contract = rng.choice(["monthly", "one year", "two years"], count, p=[0.5, 0.25, 0.25])
    table = pd.DataFrame({"contract": contract, "smokes": rng.integers(2, size=count)})
    table = table.assign(level=rng.normal(200, 30, count).round(), noise=rng.normal(size=count).round(2))
    odds = table["contract"].map({"monthly": 1, "one year": -1, "two years": -2.5}) + 2 * table["smokes"] - 1
    odds = (odds + (table["level"] - 200) / 30).to_numpy()
    return table, (rng.logistic(size=count) < odds).astype(int), (odds > 0).astype(int)


def summary(result):
    return [(each["name"], each["outcome"], each["reason"]) for each in result.findings]


@pytest.mark.parametrize("seed", range(3))
def test_true_causes_are_relied_on_and_are_no_shortcut(seed):
    table, labels, best = causes(seed=seed)
    for result in (audit(table, labels), audit(table, labels, best)):
        assert result.outcome == "none" and {each["name"] for each in result.relies_on} == {
            "contract",
            "smokes",
            "level",
        }
        assert result.tested.set_index("name")["outcome"]["noise"] == "no reliance shown"
    assert audit(pd.get_dummies(table, dtype=float).to_numpy(), labels, best).outcome == "none"


def test_a_column_that_only_goes_with_a_cause_is_not_relied_on():
    table, labels, best = causes(4000)
    table["proxy"] = (table["level"] + np.random.default_rng(1).normal(0, 35, len(table))).round()
    assert "proxy" not in {each["name"] for each in audit(table, labels, best).relies_on}


def test_a_suspect_is_found_counted_exactly_and_left_out():
    table, labels, best = causes()
    result = audit(table, labels, best, suspect="contract")
    assert summary(result) == [("contract", "found", "metadata")] and "collect" not in str(result)
    finding = result.findings[0]
    for end in (finding["usual"], finding["rare"]):
        values = [word.removeprefix("contract=") for word in end["state"].split(" or ")]
        rows = table["contract"].isin(values) & (labels == int(finding["class"]))
        assert (end["examples"], end["right"]) == (rows.sum(), (best == labels)[rows].sum())
    model = RobustClassifier(suspect="contract").fit(table, labels)
    assert model.predict_proba(table) == pytest.approx(model.predict_proba(table.assign(contract="monthly")))


def test_keep_and_force_overrule_the_test_and_an_unknown_name_is_refused():
    table, labels, _ = causes(400)
    assert summary(audit(table, labels, force="noise")) == [("noise", "found", "forced")]
    assert audit(table.assign(copy=labels), labels, keep=["Copy"]).outcome == "none"
    for name in ("suspect", "keep", "force"):
        with pytest.raises(CausalShiftError, match=f"{name}: nothing is called 'smoke'. Did you mean 'smokes'"):
            audit(table, labels, **{name: "smoke"})


@pytest.mark.parametrize(
    "leak", [lambda y: y, lambda y: np.array(["stayed", "left"])[y], lambda y: np.where(y, "x", None)]
)
def test_the_label_under_another_name_is_found_and_left_out(leak):
    table, labels, _ = causes(700)
    result = audit(table.assign(status=leak(labels)), labels)
    assert summary(result) == [("status", "found", "giveaway")] and "label under another name" in str(result)
    model = RobustClassifier().fit(table.assign(status=leak(labels)), labels)
    assert model.score(table.assign(status=leak(1 - labels)), labels) > 0.75


def test_the_labels_own_column_is_no_leak():
    table, labels, _ = causes(400)
    table["churn"] = labels
    assert audit(table, table["churn"]).outcome == "none"


def test_an_amount_that_follows_from_the_label_is_suspected():
    table, labels, _ = causes()
    rng = np.random.default_rng(1)
    table["refund"] = np.where(labels & (rng.random(len(labels)) < 0.97), rng.exponential(50, len(labels)).round(2), 0)
    result = audit(table, labels)
    assert summary(result) == [("refund", "suspected", "giveaway")] and result.findings[0]["marks"]["outside"] <= 40


@pytest.mark.parametrize("code", [0, -999, np.nan])
def test_a_code_for_missing_is_a_finding_only_if_it_goes_with_the_class(code):
    table, labels, _ = causes()
    chance = np.random.default_rng(1).random(len(labels))
    tied = audit(table.assign(level=table["level"].mask(chance < np.where(labels, 0.4, 0.03), code)), labels)
    assert (tied.findings[0]["column"], tied.findings[0]["reason"]) == ("level", "provenance")
    assert audit(table.assign(level=table["level"].mask(chance < 0.2, code)), labels).outcome == "none"


def test_an_id_in_the_order_of_the_classes_is_suspected():
    table, labels, _ = causes(600)
    assert audit(table.assign(ID=np.arange(len(labels))), labels).outcome == "none"
    result = audit(table.assign(ID=labels.argsort().argsort()), labels)
    assert [each[:2] for each in summary(result)] == [("ID", "suspected")]


def test_a_watermark_that_is_given_as_a_column_is_found_among_thirty_of_noise():
    rng = np.random.default_rng(0)
    labels, against = np.arange(398) % 2, np.arange(398) < 43
    wrong = (np.arange(398) < 13) | (np.arange(398) >= 387)  # 30 of 43 right against it, and 344 of 355 with it
    metadata = {f"c{at}": rng.integers(3, size=398) for at in range(30)} | {"watermark": labels ^ against}
    values = rng.normal(size=(398, 40)) + 0.4 * labels[:, None]
    assert summary(audit(values, labels, labels ^ wrong, metadata)) == [("watermark", "found", "metadata")]


@pytest.mark.parametrize("by", ["domain", "date"])
def test_a_link_that_turns_between_domains_is_found_and_one_that_holds_is_not(by):
    table, labels, _ = causes(3000)
    rng, period = np.random.default_rng(1), np.arange(3000) // 750
    when = {"domain": period} if by == "domain" else {"date": pd.date_range("2020", periods=3000).astype(str)}
    for ties, expected in (([0.95, 0.95, 0.9, 0.1], [("promo", "found", "domains")]), ([0.75] * 4, [])):
        promo = labels ^ (rng.random(3000) > np.array(ties)[period])
        assert summary(audit(table.assign(promo=promo), labels, metadata=when)) == expected


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_with_nothing_to_repair_the_estimator_is_a_good_logistic_regression(load):
    values, labels = load(return_X_y=True)
    assert audit(values, labels).outcome == "none"
    peer = cross_val_score(make_pipeline(StandardScaler(), LogisticRegression()), values, labels, cv=3).mean()
    assert cross_val_score(RobustClassifier(), values, labels, cv=3).mean() > peer - 0.015


def test_classes_are_unweighted_unless_asked():
    table, labels, _ = causes()
    rare = labels * (np.arange(len(labels)) % 4 == 0)
    shares = [
        RobustClassifier(class_weight=each).fit(table, rare).predict_proba(table)[:, 1] for each in (None, "balanced")
    ]
    assert shares[0].mean() == pytest.approx(rare.mean(), abs=0.005) and shares[1].mean() > 0.3


@pytest.mark.parametrize("name", ORDINARY)
def test_real_ordinary_tables_have_no_shortcut(real_data, name):
    table = pd.read_csv(real_data / "suite" / f"{name}.csv.gz")
    labels, values = table.pop("label"), pd.get_dummies(table, dtype=float).fillna(0)
    said = cross_val_predict(make_pipeline(StandardScaler(), LogisticRegression()), values, labels)
    result = audit(table, labels, said)
    assert result.outcome == "none" and result.relies_on


@pytest.mark.parametrize(("name", "cue"), [("credit-card", "expenditure"), ("heart", "chol=0")])
def test_real_known_cues_are_named(real_data, name, cue):
    assert cue in [each["name"] for each in audit(real_data / "suite" / f"{name}.csv.gz").findings[:3]]


def test_gaps_are_never_repaired_by_default_and_a_code_costs_no_column():
    table, labels, _ = causes(3000)
    missing = np.random.default_rng(1).random(3000) < np.where(labels, 0.03, 0.4)
    gaps = RobustClassifier().fit(table.assign(level=table["level"].mask(missing)), labels)
    assert [(each["name"], each["outcome"]) for each in gaps.findings_] == [("no level", "suspected")]
    coded = RobustClassifier().fit(table.assign(level=table["level"].mask(missing, 0)), labels)
    assert (coded.outcome_, coded.findings_[0]["remedy"]) == ("found", "repair")


@pytest.mark.parametrize("name", ["body mass index", "party_id"])
def test_a_name_alone_makes_no_id(name):
    table, labels, _ = causes()
    table[name] = (labels * 3 + np.random.default_rng(1).normal(0, 1.5, len(labels))).round()
    assert audit(table, labels).outcome == "none"


def test_a_model_that_reads_the_site_is_found_and_one_whose_site_has_other_patients_is_not():
    table, labels, _ = causes(3000)
    rng = np.random.default_rng(1)
    site = 2 * (labels ^ (rng.random(3000) < 0.25)) + rng.integers(2, size=3000)
    assert summary(audit(table, labels, site // 2, {"domain": site})) == [("domain", "found", "metadata")]
    level = rng.normal(size=3000)
    ill, clinic = (level + rng.normal(0, 0.6, (2, 3000)) > 0).astype(int)
    assert (
        audit(table[["noise"]].assign(level=level), ill, (level > 0).astype(int), {"clinic": clinic}).outcome != "found"
    )


def test_leaks_are_named_in_pairs_as_dates_as_ids_and_beside_a_class_of_one():
    table, labels, _ = causes(1000)
    rng, rows = np.random.default_rng(1), np.arange(1000)
    days = pd.Timestamp("2020") + pd.to_timedelta(300 * (labels + rng.random(1000)), "D")
    leaks = [
        {name: labels ^ (rng.random(1000) < 0.02) for name in "uv"},
        {"seen": days},
        {"patient_id": np.char.add(np.array(["C", "P"])[labels], rows.astype(str))},
    ]
    for columns in leaks:
        assert {each["name"] for each in audit(table.assign(**columns), labels).findings} == set(columns)
    three = np.where(rows, labels, 2)
    assert summary(audit(table.assign(code=three + 10), three)) == [("code", "found", "giveaway")]


def test_with_several_classes_what_nothing_contradicts_is_still_listed():
    table, labels = causes(1000)[0], np.arange(1000) % 4
    assert summary(audit(table.assign(site=labels // 2), labels)) == [("site", "suspected", "provenance")]
    assert [each["name"] for each in audit(table.assign(has_wings=labels == 3), labels).relies_on] == ["has_wings"]


def test_a_wide_frame_keeps_its_names():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    frame = pd.DataFrame(rng.normal(size=(400, 70))).add_prefix("f").assign(z=labels * 1.0)
    result = audit(frame, labels)
    assert summary(result) == [("z", "found", "giveaway")] and '<td class="marked">1</td>' in result._page
    assert "Your suspects: f3: no reliance shown" in str(audit(frame.drop(columns="z"), labels, suspect="f3"))


def test_too_few_rows_are_no_clean_bill_and_the_estimator_refuses_an_unknown_name():
    table, labels, _ = causes(400)
    assert audit(table[:25], labels[:25]).outcome == audit(table, np.arange(400) == 0).outcome == "untestable"
    for name in ("zzz", "factor-1", "contract=monthly"):
        with pytest.raises(CausalShiftError, match="nothing is called"):
            RobustClassifier(force=[name]).fit(table, labels)
