"""Predictions as tools give them: each is read rightly, or refused with advice that works."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from scipy import sparse
from tiny_exports import command
from tiny_loans import CHANCE, NAMES, ROWS, SAID, SCORES, TABLE, Y, accuracy, read_rightly

from causalshift import CausalShiftError, audit
from causalshift.api.answers import Answers
from causalshift.api.class_order import as_classes

IDS = np.random.default_rng(2).permutation(ROWS) + 5000
ANIMALS = np.array(["cat", "dog"])


def from_files(data, predictions, *flags, **saving):
    """audit.json, or the error."""
    data.to_csv("data.csv", index=False)
    predictions.to_csv("p.csv", **{"index": False} | saving)
    status = command("audit", "data.csv", "--predictions", "p.csv", "--out", "out", *flags)
    return status or json.loads(Path("out/audit.json").read_bytes())


@pytest.mark.parametrize(
    ("labels", "predictions", "classes"),
    [
        (Y, SAID > 0.5, ()),
        (Y == 1, SAID, ()),
        (NAMES[Y], SAID > 0.5, ()),
        (ANIMALS[Y], SAID, ()),
        (ANIMALS[Y], SAID + 1.0, ()),
        (Y + 1, SAID, ()),
        (Y + 1, pd.DataFrame(SCORES), ()),
        (Y + 1, SimpleNamespace(predict=lambda _: SAID, classes_=[0, 1]), ()),
        (Y + 1, SAID, (1, 2)),
        (ANIMALS[Y], 1 - SAID, ("dog", "cat")),
        (ANIMALS[Y], [f"LABEL_{each}" for each in SAID], ("cat", "dog")),
        (ANIMALS[Y], [f"LABEL_{each}" for each in SAID], ("LABEL_0", "LABEL_1")),
        (Y, np.array(["BAD", "GOOD"])[SAID], ("BAD", "GOOD")),
        (ANIMALS[Y], [{"label": name.upper(), "score": 0.9} for name in ANIMALS[SAID]], ()),
        (ANIMALS[Y], [[{"label": "dog", "score": p}, {"label": "cat", "score": 1 - p}] for p in CHANCE], ()),
        (ANIMALS[Y], [{"dog": p, "cat": 1 - p} for p in CHANCE], ()),
        (ANIMALS[Y], pd.DataFrame({"dog": CHANCE, "cat": 1 - CHANCE}), ()),
        (ANIMALS[Y], pd.DataFrame(SCORES), ()),
        (ANIMALS[Y], torch.tensor(SCORES).bfloat16(), ()),
        (ANIMALS[Y], SimpleNamespace(logits=torch.tensor(SCORES).log()), ()),
        (Y, CHANCE, ()),
        (Y, 2 * SAID - 1, ()),
        (Y, (SCORES, Y), ()),
        (Y, SCORES.astype(object), ()),
        (Y, pd.DataFrame(SCORES, columns=["X0", "X1"]), ()),
        (Y, pd.DataFrame({"pred": 0.4 * CHANCE, "predicted_class": SAID}), ()),
        (NAMES[Y], pd.DataFrame({"label": Y, "proba": CHANCE}), ()),
        (NAMES[Y], pd.DataFrame({"predict": NAMES[SAID], "no": 1 - 0.4 * CHANCE, "yes": 0.4 * CHANCE}), ()),
        (NAMES[Y], [{"label": NAMES[y], "prediction": NAMES[said]} for y, said in zip(Y, SAID, strict=True)], ()),
        (Y, np.log(CHANCE / (1 - CHANCE))[:, None], ()),
        (Y, np.where(SAID, 1.0000001, 0.2), ()),
        (np.eye(2)[Y], SAID, ()),
        (pd.get_dummies(ANIMALS[Y]), ANIMALS[SAID], ()),
        (pl.Series(Y), pa.array(SAID), ()),
    ],
)
def test_answers_in_memory(labels, predictions, classes):
    assert read_rightly(audit(TABLE, labels, predictions, classes=classes))


@pytest.mark.parametrize(
    "columns",
    [
        {"prediction": CHANCE},
        {"Repaid": NAMES[SAID]},
        {"Repaid": CHANCE},
        {"Repaid": NAMES[Y], "probability": CHANCE},
        {"y_true": NAMES[Y], "y_pred": NAMES[SAID]},
        {"p(yes)": CHANCE, "p(no)": 1 - CHANCE},
        {"prob_no": 1 - CHANCE},
        {"label": [f"LABEL_{each}" for each in SAID], "confidence": 0.9},
        {".pred_no": 1 - CHANCE, ".pred_yes": CHANCE},
        {"guess": SAID == 1},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_columns_of_answers_are_joined_by_id(columns):
    predictions = pd.DataFrame({"loan_id": IDS * 1.0, **columns}).sort_values("loan_id")
    data = TABLE.assign(LoanId=IDS, Repaid=NAMES[Y])
    record = from_files(data, predictions, "--column", "label=Repaid", sep=";", decimal=",")
    assert (record["accuracy"], record["relies_on"][0]["name"]) == (0.8, "branch")
    assert record["reading"]["predictions"].count("by 'loan_id'") and record["reading"]["inputs"] == ["score", "branch"]


def test_files_with_no_header_and_arrays():
    TABLE.assign(label=ANIMALS[Y]).to_csv("data.csv", index=False)
    np.savetxt("scores.csv", SCORES, delimiter=",")
    np.savetxt("codes.txt", SAID, "%d")
    np.savetxt("names.txt", ANIMALS[SAID], "%s")
    np.save("scores.npy", SCORES)
    pd.DataFrame(SCORES).to_csv("numbered.csv", index=False)
    pd.Series(ANIMALS[SAID]).to_csv("series.csv")
    for name in ("series.csv", "scores.csv", "codes.txt", "names.txt", "scores.npy", "numbered.csv"):
        assert read_rightly(audit("data.csv", predictions=name)), name


def test_scores_are_kept_and_the_reading_is_said_everywhere():
    result = audit(TABLE.assign(id=IDS), pd.Series(Y, name="repaid"), CHANCE)
    np.testing.assert_allclose(result.examples["confidence"], SCORES.max(1))
    assert result.reading["roles"] == {"label": "repaid"} and result.reading["other_columns"] == ["id"]
    for shown in (str(result), result._page.replace("&#39;", "'")):
        assert "label is 'repaid'" in shown and "'id' only numbers the rows" in shown and "cut at 0.5" in shown


def test_tables_that_disagree_on_the_order_are_refused():
    data, said = TABLE.assign(label=Y, ward=IDS % 9), pd.DataFrame({"prediction": SAID})
    shuffled = said.assign(ward=IDS % 9, label=Y).sample(frac=1, random_state=0)
    assert "both have the column 'ward'" in from_files(data, shuffled)
    assert "are not the data's" in from_files(data, shuffled.drop(columns="ward"))
    assert "call it 'row'" in from_files(data, shuffled[["prediction"]], index=True, index_label="id")
    assert from_files(data, shuffled[["prediction"]], index=True, index_label="row")["accuracy"] == 0.8
    assert "missing a prediction for 1 example" in from_files(data.assign(id=IDS), said.assign(id=IDS)[1:])
    assert "missing a prediction for 200" in from_files(data.assign(id=IDS), said.assign(id=IDS + ROWS))


def test_pandas_indexes_pair_the_rows_or_are_refused():
    whole = TABLE.assign(y=Y, said=SAID)
    rows, keyed = whole.sample(frac=1, random_state=0), whole.set_axis(IDS)
    with pytest.raises(CausalShiftError, match=r"predictions\.loc\[X\.index\]"):
        audit(rows[["score", "branch"]], rows["y"], whole["said"])
    assert read_rightly(audit(rows[["score", "branch"]], rows["y"], whole["said"].loc[rows.index]))
    assert read_rightly(audit(keyed[["score"]].sort_index(), keyed["y"], keyed["said"], keyed[["branch"]]))
    assert read_rightly(audit(keyed[["score", "branch"]], keyed["y"], whole["said"]))
    assert accuracy(audit(rows[["score"]][:150], whole["y"], whole["said"])) == (rows.y == rows.said)[:150].mean()
    with pytest.raises(CausalShiftError, match="lacks 200 rows"):
        audit(keyed[["score"]], keyed["y"], keyed["said"].set_axis(IDS + ROWS))


def test_a_column_of_predictions_is_no_input_and_no_cue():
    data = TABLE[["score"]].assign(
        target=Y, churn_pred=(TABLE["score"] > 0.5) * 1, confidence=CHANCE, probability=CHANCE
    )
    record = from_files(data, data, "--fail-on", "suspected")
    assert [each["name"] for each in record["tested"]] == record["reading"]["inputs"] == ["score"]
    assert list(audit(TABLE.assign(prediction=SAID), Y).tested["name"]) == ["score", "branch"]


def test_a_model_is_measured_on_the_rows_that_it_has_not_seen():
    tested, expected = np.arange(ROWS) >= 80, (SAID == Y)[80:].mean()
    data = TABLE.assign(label=Y, split=np.where(tested, "test", "train"))
    for said in (np.where(tested, SAID, Y), SAID[tested]):
        record = from_files(data, pd.DataFrame({"prediction": said}))
        assert (record["examples"], record["accuracy"]) == (120, expected)
    assert from_files(data, pd.DataFrame({"prediction": SAID[:80]}))["examples"] == 80
    assert "alike" in from_files(data[:160], pd.DataFrame({"prediction": SAID[:80]}))


def test_the_order_of_numerals_is_the_one_that_clearly_fits_or_a_question():
    names, truth = sorted(map(str, range(12))), np.arange(240) % 12
    places = np.where(np.arange(240) % 5, truth, (truth + 1) % 12)
    for order in (names, sorted(names, key=int)):
        labels = pd.Series(np.array(order)[truth])
        for width in (0, 12):
            said, how = as_classes(Answers(places.astype(str).astype(object), "", width), labels, names, (), (), "It")
            assert (said == labels).mean() == 0.8 and ("as text" in how) == (order is names)
    noise = np.random.default_rng(0).permutation(places).astype(str).astype(object)
    with pytest.raises(CausalShiftError, match="--classes"):
        as_classes(Answers(noise, "", 12), labels, names, (), (), "It")


def test_a_model_that_may_be_inverted_gets_a_question_and_is_never_flipped():
    with pytest.raises(CausalShiftError, match=r"20% right .* 80% if"):
        audit(TABLE, ANIMALS[Y], SCORES[:, ::-1])
    assert read_rightly(audit(TABLE, ANIMALS[Y], SCORES[:, ::-1], classes=["dog", "cat"]))
    assert accuracy(audit(TABLE, ANIMALS[Y], SCORES[:, ::-1], classes=["cat", "dog"])) == 0.2
    assert accuracy(audit(TABLE, Y, SCORES[:, ::-1])) == 0.2


def test_a_models_own_names_give_the_order():
    by_scores = SimpleNamespace(predict=lambda _: SCORES[:, ::-1], classes_=np.array(["dog", "cat"]))
    assert read_rightly(audit(TABLE, ANIMALS[Y], model=by_scores))
    config = SimpleNamespace(id2label={1: "POSITIVE", 0: "NEGATIVE"})
    by_names = SimpleNamespace(predict=lambda _: [{"label": config.id2label[each]} for each in SAID], config=config)
    assert read_rightly(audit(TABLE, Y, model=by_names))


def test_a_torch_module_is_run_without_dropout_and_left_as_it_was():
    module = torch.nn.Sequential(torch.nn.Dropout(0.9), torch.nn.Linear(2, 1).double())
    module[1].weight.data, module[1].bias.data = torch.tensor([[0.0, 4]]).double(), torch.tensor([-2.0]).double()
    values = np.c_[TABLE["score"], SAID]
    for inputs in (values, torch.tensor(values).bfloat16(), sparse.csr_matrix(values), pl.from_numpy(values)):
        assert accuracy(audit(inputs, Y, model=module)) == 0.8
    assert module.training and module[0].training


@pytest.mark.parametrize("form", [pl.from_pandas, lambda frame: pl.from_pandas(frame).lazy(), pa.table])
def test_other_libraries_frames(form):
    assert read_rightly(audit(form(TABLE[["score"]]), Y, form(pd.DataFrame({"pred": SAID})), form(TABLE[["branch"]])))


def test_any_sequence_is_a_list_and_several_labels_a_row_are_refused():
    class Column:
        __len__, __getitem__ = Y.__len__, Y.tolist().__getitem__

    assert read_rightly(audit(TABLE, Column(), SAID))
    with pytest.raises(CausalShiftError, match="not one-hot"):
        audit(TABLE, np.c_[Y, SAID])


def test_a_series_of_the_test_rows_alone_is_paired_by_its_index():
    split = np.where(np.arange(ROWS) % 2, "test", "train")
    said = pd.Series(SAID)[split == "test"].sample(frac=1, random_state=0)
    assert accuracy(audit(TABLE, Y, said, {"split": split})) == (SAID == Y)[1::2].mean()


def test_the_audited_rows_may_lack_a_class_and_near_twins_get_a_warning():
    labels, split = np.r_[["cat."] * 10, ANIMALS[Y][10:]], np.where(np.arange(ROWS) < 10, "train", "test")
    result = audit(TABLE, labels, np.c_[SCORES[:, 0], 0 * CHANCE, CHANCE], {"split": split})
    assert accuracy(result) == (SAID == Y)[10:].mean() and "'cat', 'cat.'" in result.warnings[0]


def test_an_id_joins_whether_it_is_a_column_an_index_or_a_key():
    ids = IDS + 10**18
    said = pd.DataFrame({"id": ids, "prediction": SAID}).sort_values("id", ignore_index=True)
    series = said.set_index("id")["prediction"]
    for inputs in (TABLE.assign(id=ids), TABLE.assign(id=ids).set_index("id")):
        for predictions in (said, series, series.to_dict()):
            assert accuracy(audit(inputs, Y, predictions)) == 0.8


@pytest.mark.parametrize(
    ("predictions", "said"),
    [
        (pd.DataFrame({"label": Y, "xgb": SAID, "rf": SAID}), "Call the column"),
        (pd.DataFrame({"y_test": Y[::-1], "0": 1 - CHANCE, "1": CHANCE}), "are not the data's"),
        (np.r_[-1, SAID[1:]], "matches no label"),
        (np.log(CHANCE), "nothing says where one class ends"),
    ],
)
def test_answers_in_doubt_get_a_question(predictions, said):
    with pytest.raises(CausalShiftError, match=said):
        audit(TABLE, Y, predictions)
