"""A table's dates, amounts, ids and equal rows, in training and at prediction."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.exceptions import NotFittedError
from tiny_exports import command, make_export, save_square
from tiny_loans import ROWS, SAID, TABLE, Y, read_rightly

from causalshift import CausalShiftError, RobustClassifier, audit, load
from causalshift.config.data import DataOptions, Hints
from causalshift.data.readers.measures import forms_of, measured
from causalshift.data.splits import divide
from causalshift.data.survey import open_listing, survey
from causalshift.inputs.kinds.table import Tables
from causalshift.shipping.folder import parse_header, write_header

DAYS = pd.to_timedelta(400 * SAID + np.random.default_rng(3).integers(0, 300, ROWS), "D")
DATES = pd.Series(pd.Timestamp("2020-01-01") + DAYS)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$5,123", "-$2.50", "($7)"], [5123, -2.5, -7]),
        (["$3.459", "$2.999"], [3.459, 2.999]),
        (["36:00", "1:12:00"], [0.025, 0.05]),
        (["5.123,50 €", "7 €"], [5123.5, 7]),
        (["EUR 5.123", "EUR 6.000"], [5123, 6000]),
        (["1970-01-02", "1970-01-03t12:00:00", "1970-01-03 12:00:00+12:00"], [1, 2.5, 2]),
        (["02/01/1970", "13/01/1970"], [1, 12]),
        (["1/2/70", "1/13/70"], [1, 12]),
        (["jan 2, 1970", "feb 1, 1970"], [1, 31]),
        (["3 days 12:00:00", "6:00", "90 min", "PT3H"], [3.5, 0.25, 1 / 16, 1 / 8]),
    ],
)
def test_forms_by_hand(cells, values):
    (form,) = forms_of(cells)
    np.testing.assert_allclose(measured([*cells, "", "soon"], form), [*values, np.nan, np.nan])


@pytest.mark.parametrize("cells", [["10-19", "20-29"], ["$5", "€5"], ["may", "june"], ["1st", "2nd"], ["a1", "5"]])
def test_categories_have_no_form(cells):
    assert not forms_of(cells)


@pytest.mark.parametrize(
    "cue", [DATES, DATES.dt.tz_localize("UTC"), DATES.dt.strftime("%d.%m.%Y"), DAYS, [f"${d:,}" for d in 9 * DAYS.days]]
)
def test_dates_durations_and_amounts_are_inputs(cue):
    assert read_rightly(audit(TABLE.assign(branch=cue), Y, SAID))
    model = RobustClassifier().fit(inputs := TABLE.assign(branch=cue)[["branch"]], SAID)
    assert model.score(inputs, SAID) > 0.95 and model.predict(inputs[:1]) == SAID[0]


def test_dates_that_could_start_with_either_get_a_question():
    with pytest.raises(CausalShiftError, match="could start with the day or with the month"):
        audit(TABLE.assign(opened=[f"01/{1 + at % 12:02}/2020" for at in range(ROWS)]), Y)


def test_negatives_as_accounts_write_them_and_numbers_among_many_words():
    model = RobustClassifier().fit(TABLE, Y)
    for form in ("({})", "{}-"):
        spelt = [form.format(-each) if each < 0 else str(each) for each in TABLE["score"]]
        assert (model.predict_proba(TABLE.assign(score=spelt)) == model.predict_proba(TABLE)).all()
    result = audit(TABLE.assign(score=TABLE["score"].mask(TABLE["score"] < 0, "low")), Y)
    assert "'score' is read as categories" in str(result)


def test_an_array_that_is_too_wide_for_a_table_is_refused():
    with pytest.raises(CausalShiftError, match="2,001 columns"):
        audit(np.random.default_rng(0).normal(size=(ROWS, 2001)), Y, kind="table")


def test_a_frames_categories_stay_categories():
    codes = pd.DataFrame({"code": pd.Categorical(np.arange(ROWS) % 4)})
    assert RobustClassifier().fit(codes, labels := np.arange(ROWS) % 2).score(codes, labels) == 1


@pytest.mark.parametrize("name", ["LoanId", "n"])
def test_an_id_is_no_input_in_any_order(name):
    model = RobustClassifier().fit(pl.from_pandas(TABLE.assign(**{name: Y.argsort().argsort() + 1})), Y)
    assert model._kind.inputs == ("score", "branch")


def test_equal_rows_are_split_like_any_others():
    flags = pd.DataFrame({"a": np.arange(ROWS) % 2, "b": np.arange(ROWS) // 2 % 2, "label": np.arange(ROWS) % 4 > 0})
    flags.to_csv("t.csv", index=False)
    options = DataOptions(source="t.csv", kind="table", holdout=())
    (division,) = divide(survey(open_listing(Tables(), options), options).rows, options)
    assert (division.source.groupby("part")[["meta.a", "meta.b"]].value_counts().groupby("part").size() == 4).all()
    assert not division.leaks


def test_a_column_that_no_longer_parses_is_an_error_and_a_stray_cell_a_note(capsys):
    inputs = TABLE.assign(insured=SAID == 1)
    model = RobustClassifier().fit(inputs, Y)
    later = {"score": "$5", "insured": "sure", "branch": 3}
    for predict in (model.predict, load(model.save("model")).predict):
        for name, value in later.items():
            with pytest.raises(CausalShiftError, match=f"column '{name}' held"):
                predict(inputs.assign(**{name: value}))
        predict(inputs.assign(score=["soon", *inputs["score"][1:]], branch="north"))
        notes = capsys.readouterr().err
        assert "'soon' at row 1" in notes and "'branch', 200 cells will count for nothing" in notes
        predict(inputs.assign(score=np.nan))
        assert "'score' is empty" in capsys.readouterr().err
    twice = inputs.assign(region=inputs["branch"])
    RobustClassifier().fit(twice, Y).predict(twice.assign(branch="north", region="south"))
    assert capsys.readouterr().err.count("In 'branch', 'region', 400 cells will count for nothing") == 1
    inputs.assign(score="$5").to_csv("new.csv", index=False)
    assert "column 'score' held plain numbers" in command("predict", "model", "new.csv", "--out", "p.csv")


def test_an_export_holds_no_cell_and_audit_reads_what_predict_wrote():
    inputs, labels = TABLE.assign(email=[f"p{at % 30}@example.org" for at in range(ROWS)]), np.array(["-ve", "+ve"])[Y]
    model = RobustClassifier().fit(inputs, labels)
    model.save("model")
    assert not any(b"example.org" in file.read_bytes() for file in Path("model").rglob("*.*"))
    inputs.assign(label=labels).to_csv("t.csv", index=False)
    assert command("predict", "model", "t.csv", "--out", "p.csv", "--probabilities") == 0
    pd.read_csv("p.csv").drop(columns="prediction").to_csv("scores.csv", index=False)
    for flags in (("--predictions", "p.csv"), ("--predictions", "scores.csv"), ("--model", "model")):
        assert command("audit", "t.csv", *flags, "--out", "out") == 0
        assert json.loads(Path("out/audit.json").read_bytes())["accuracy"] == model.score(inputs, labels)


def test_an_export_remembers_its_threshold_for_labels_that_are_not_its_classes():
    model = RobustClassifier().fit(TABLE, Y)
    header = parse_header(folder := model.save("model"))[0]
    write_header(folder, header.model_copy(update={"hints": Hints(threshold=3)}))
    for labels in (Y, 2 + 2 * Y):
        TABLE.assign(label=labels).to_csv("t.csv", index=False)
        assert load("model").evaluate("t.csv")["accuracy"] == model.score(TABLE, Y)


def test_an_export_remembers_its_name_pattern():
    make_export(Path("model"), hints=Hints(name_pattern="{label}_{#}"))
    for at, name in enumerate(("red", "green", "blue") * 2):
        save_square(Path("flat", f"{name}_{at}.png"), at % 3, at)
        save_square(Path("nested", name, f"{at}.png"), at % 3, at)
    assert load("model").evaluate("flat")["accuracy"] == load("model").evaluate("nested")["accuracy"] == 1


def test_a_wide_frame_with_a_gap_a_failed_fit_and_torchs_default_type():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 70)) + Y[:, None]).add_prefix("f")
    wide.iloc[0, 0] = np.nan
    torch.set_default_dtype(torch.float64)
    try:
        model = RobustClassifier().fit(wide, Y)
        assert (load(model.save("model")).predict(wide)["prediction"].astype(int) == Y).all()
    finally:
        torch.set_default_dtype(torch.float32)
    with pytest.raises(ValueError, match="one class"):
        model.fit(wide, 0 * Y)
    with pytest.raises(NotFittedError):
        model.predict(wide)
