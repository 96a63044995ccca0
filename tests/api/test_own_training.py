"""Repairs for a user's own estimator or training loop. The manual's lines are run as they stand."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator
from tiny_shifts import loans, sentences
from tiny_texts import save_bert
from tiny_vectors import records, tied

import causalshift
from causalshift import CausalShiftError, RobustClassifier, RobustRegressor, audit, load
from causalshift.api.wrapping import weight_parameter
from causalshift.mitigate.weights import resampled

pytestmark = pytest.mark.filterwarnings("ignore:Skipping check")
(X, Y, CUES), (NEW, TRUTH, _) = tied(), tied(0.0, seed=1)
BLOCKS = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/own-model.md").read_text(), re.DOTALL)


def manual(words, **names):
    names |= {"causalshift": causalshift}
    exec(next(block for block in BLOCKS if words in block), names)
    return names


@pytest.fixture(scope="module")
def result():
    return manual("result.cleaned", X=X, y=Y)["result"]


def test_the_weights_undo_the_link_and_the_groups_are_the_true_ones(result):
    weights = result.sample_weight
    assert weights.mean() == pytest.approx(1)
    saved = pd.read_csv(result.save("out").with_name("examples.csv"))
    assert (
        saved["sample_weight"].to_numpy() == pytest.approx(weights, abs=1e-6)
        and (saved["group"] == result.groups).all()
    )
    assert np.bincount(2 * Y + CUES, weights) / len(Y) == pytest.approx([0.25] * 4, abs=0.02)
    assert pd.crosstab(result.groups, 2 * Y + CUES).max(axis=1).sum() > 0.995 * len(Y)
    plain = audit(*tied(0.5)[:2])
    assert (plain.sample_weight == 1).all() and len(set(plain.groups)) == 2


def test_rows_that_were_not_searched_keep_their_place_and_a_table_its_classes():
    table = records()
    result = audit(table.drop(columns="label"), table["label"])
    tested = (table["split"] == "test").to_numpy()
    assert (result.groups[tested] == -1).all() and (result.sample_weight[tested] == 1).all()
    ill = table["label"] == "ill"
    assert result.sample_weight[ill].sum() == pytest.approx(ill.sum()) and result.sample_weight.max() > 4
    assert list(result.cleaned(table)) == [name for name in table if name != "site"]
    with pytest.raises(CausalShiftError, match="no column 'site'"):
        result.cleaned(table.to_numpy())


def test_the_manuals_scikit_learn_line_repairs(result):
    repaired = manual("estimator.fit", estimator=LogisticRegression(), X=X, y=Y, result=result)["estimator"]
    assert repaired.score(NEW, TRUTH) > LogisticRegression().fit(X, Y).score(NEW, TRUTH) + 0.15


def test_the_manuals_samplers_draw_the_rare_rows(result, tmp_path):
    import transformers

    torch.manual_seed(0)
    against = torch.tensor(Y != CUES)
    drawn = torch.cat(list(manual("DataLoader(", dataset=against, result=result)["loader"]))
    assert drawn.float().mean() == pytest.approx(0.5, abs=0.07)

    rows = [{"input_ids": [2, 5], "labels": int(each)} for each in against]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(save_bert(tmp_path / "bert"))
    options = transformers.TrainingArguments(tmp_path / "out", max_steps=1, use_cpu=True, save_strategy="no")
    trainer = manual("WeightedTrainer", result=result)["WeightedTrainer"](model, options, train_dataset=rows)
    drawn = torch.cat([batch["labels"] for batch in trainer.get_train_dataloader()])
    assert drawn.float().mean() == pytest.approx(0.5, abs=0.07)


@given(st.lists(st.floats(0, 9), min_size=1).filter(lambda weights: sum(weights) > 0.1))
def test_resampling_gives_each_row_its_share_to_within_one(weights):
    weights = np.array(weights)
    counts = np.bincount(resampled(weights, np.random.default_rng(0)), minlength=len(weights))
    assert np.abs(counts - len(weights) * weights / weights.sum()).max() <= 1 + 1e-6


@pytest.mark.parametrize("estimator", [RobustRegressor(), RobustClassifier(LogisticRegression())], ids=str)
def test_they_pass_scikit_learns_checks(estimator):
    check_estimator(estimator)


def boosted(name):
    if name == "xgboost":
        return pytest.importorskip("xgboost").XGBClassifier(n_estimators=15, max_depth=3, n_jobs=1)
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=25, num_leaves=8, n_jobs=1, verbose=-1)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "neighbours"])
def test_an_estimator_is_repaired_and_otherwise_is_itself(name):
    own = KNeighborsClassifier(15) if name == "neighbours" else boosted(name)
    model = RobustClassifier(own).fit(X, Y)
    assert model.outcome_ == "found" and model.repair_ != "none" and not hasattr(own, "classes_")
    assert model.score(NEW, TRUTH) > own.fit(X, Y).score(NEW, TRUTH) + 0.15
    with pytest.raises(CausalShiftError, match="skops"):
        model.save("model")
    assert not Path("model").exists()
    values, labels, _ = tied(0.5, 400)
    same = RobustClassifier(own).fit(values, labels).predict_proba(NEW)
    np.testing.assert_array_equal(same, own.fit(values, labels).predict_proba(NEW))


def test_weights_reach_the_estimator_through_pipelines_and_searches():
    steps = make_pipeline(StandardScaler(), LogisticRegression())
    assert weight_parameter(GridSearchCV(steps, {})) == "logisticregression__sample_weight"
    assert weight_parameter(make_pipeline(KNeighborsClassifier())) is None
    assert weight_parameter(VotingClassifier([("a", LogisticRegression())])) == "sample_weight"
    assert weight_parameter(VotingClassifier([("a", LogisticRegression()), ("b", KNeighborsClassifier())])) is None
    values, labels, _ = tied(0.5, 300)
    kept = values.copy()
    RobustClassifier(make_pipeline(StandardScaler(copy=False), LogisticRegression())).fit(values, labels)
    assert (values == kept).all()
    weights = 1 + 3 * labels
    wrapped = RobustClassifier(steps).fit(values, labels, sample_weight=weights)
    steps.fit(values, labels, logisticregression__sample_weight=weights)
    np.testing.assert_array_equal(wrapped.decision_function(NEW), steps.decision_function(NEW))
    for model in (RobustClassifier(), RobustClassifier(KNeighborsClassifier())):
        assert (
            model.fit(values, labels, None, 1 + 9 * labels).predict(NEW).mean()
            > model.fit(values, labels).predict(NEW).mean() + 0.05
        )


@pytest.mark.parametrize("framed", [False, True])
def test_a_wrapped_logistic_regression_is_exported(framed):
    table, labels = loans(0.9, 500)
    inputs = table.assign(branch=(table["branch"] == "Newport").astype(int)) if framed else X
    steps = make_pipeline(StandardScaler(), LogisticRegression())
    model = RobustClassifier(steps, force="branch" if framed else ()).fit(inputs, labels if framed else Y)
    assert model.repair_ != "none"
    exported = load(model.save("model")).predict(inputs)
    np.testing.assert_allclose(exported["confidence"], model.predict_proba(inputs).max(1), atol=1e-4)


def test_a_column_is_blanked_for_a_pipeline_that_names_it():
    table = records().dropna()
    inputs, trains = table[["dose", "site"]], table["split"] == "train"
    columns = make_column_transformer((OneHotEncoder(), ["site"]), (StandardScaler(), ["dose"]))
    model = RobustClassifier(make_pipeline(columns, DecisionTreeClassifier(max_depth=2, random_state=0)))
    model.fit(inputs[trains], table["label"][trains])
    assert model.repair_ == "remove site" and model.score(inputs[~trains], table["label"][~trains]) > 0.8
    assert (model.predict(inputs.assign(site="North")) == model.predict(inputs.assign(site="South"))).all()
    with pytest.raises(CausalShiftError, match="'site' blanked"):
        model.save("model")


def test_a_phrase_is_taken_from_a_text_pipeline():
    texts, labels = sentences(1.0)
    texts = [text.replace("indeed", "(Wire)") for text in texts]
    model = RobustClassifier(make_pipeline(CountVectorizer(), LogisticRegression())).fit(texts, labels)
    assert (
        model.repair_ == "remove (Wire)" and model.score([text.replace("(Wire)", "") for text in texts], labels) > 0.9
    )


def test_a_frame_with_gaps_among_its_words_is_wrapped():
    table, labels = loans(0.5, 100)
    table = table[["income"]].assign(branch=pd.Categorical([None, *table["branch"][1:]]))
    assert RobustClassifier(boosted("lightgbm")).fit(table, labels).repair_ == "none"


def test_a_column_of_prose_is_searched_as_texts():
    texts, labels = sentences(1.0, 300)
    frame = pd.DataFrame(
        {"n": 1, "review": [f"so it is that the {text}".replace("indeed", "(Wire)") for text in texts]}
    )
    steps = make_pipeline(make_column_transformer((CountVectorizer(), "review")), LogisticRegression())
    assert RobustClassifier(steps).fit(frame, labels).repair_ == "remove (Wire)"


def test_a_wrapped_estimator_is_repaired_for_a_deployment():
    (table, labels), (there, truth) = loans(0.9), loans(0.1, seed=1)
    table, there = (each.assign(branch=(each["branch"] == "Newport").astype(int)) for each in (table, there))
    model = RobustClassifier(LogisticRegression()).fit(table, labels, deployment=there)
    assert (
        model.repair_ == "remove branch"
        and model.forecast_["low"] - 0.02 < model.score(there, truth) < model.forecast_["high"] + 0.02
    )


def test_an_estimator_that_fails_is_quoted(capsys):
    with pytest.raises(CausalShiftError, match=r"The estimator raised .*'C' parameter"):
        RobustClassifier(LogisticRegression(C=-1)).fit(X, Y)
    with pytest.raises(CausalShiftError, match="no class of y"):
        RobustClassifier(Ridge()).fit(X, Y)
    with pytest.raises(CausalShiftError, match="scikit-learn one, and is str"):
        RobustClassifier("trees").fit(X, Y)
    table, labels = loans(0.5, 100)
    table = table[["branch"]].assign(branch=["rare", *table["branch"][1:]])
    assert RobustClassifier(make_pipeline(OneHotEncoder(), LogisticRegression())).fit(table, labels).repair_ == "none"
    assert "could not be cross-validated" in capsys.readouterr().err
