"""`audit` on planted data: what it finds, for each form of data and of model."""

import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from causalshift.evaluation.slices import Answers
from sklearn.metrics import roc_auc_score
from tiny_exports import command
from tiny_vectors import records, tied

import causalshift
from causalshift import CausalShiftError, audit
from causalshift.api import searching

X, Y, CUE = tied()
NAMES = np.array(["cat", "dog"])


def leaning(values):
    return (values[:, 2] > 3.5).astype(int)


def fair(values):
    return (values[:, :2].sum(1) > 1.8).astype(int)


def auc(result, cues):
    return abs(roc_auc_score(cues, result.examples[result.findings[0]["name"]]) - 0.5) + 0.5


@pytest.fixture
def files():
    np.save("x.npy", X)
    pd.DataFrame({"label": NAMES[Y]}).to_csv("labels.csv", index=False)
    return "audit", "x.npy", "--labels", "labels.csv", "--out", "out"


@pytest.fixture
def unembedded(monkeypatch):
    monkeypatch.setattr("causalshift.api.auditing.source_of", lambda *_: pytest.fail("it got as far as embedding"))


def save_onnx(width=8, classes=2, batch="n"):
    """Logits that follow column 2."""
    weight, bias = np.zeros((width, classes), np.float32), np.zeros(classes, np.float32)
    weight[2, 1], bias[1] = 1, -3.5
    tensor, stored = onnx.helper.make_tensor_value_info, map(onnx.numpy_helper.from_array, (weight, bias), "wb")
    node = onnx.helper.make_node("Gemm", ["x", "w", "b"], ["y"])
    graph = onnx.helper.make_graph([node], "g", [tensor("x", 1, [batch, width])], [tensor("y", 1, None)], list(stored))
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=9), "m.onnx")
    return "m.onnx"


def test_a_gap_is_taken_within_classes():
    # Class 0: 6 of 6 against 3 of 6. Class 1: 3 of 6 against 3 of 6. Class 2 has one side, and counts for nothing.
    right = np.array([1] * 9 + [0] * 3 + [1, 0] * 6 + [0] * 6, bool)
    against, labels = np.tile(np.arange(12) >= 6, 3)[:30], np.repeat([0, 1, 2], [12, 12, 6])
    gap, error = Answers(right, labels, np.arange(30)).gap(against, labels)
    assert (gap, error) == pytest.approx((0.25, np.sqrt(12 * (3 / 16 + 1 / 4)) / 12))


def test_with_no_model_a_head_stands_in_and_the_cue_is_ranked():
    result = audit(X, Y)
    (finding,) = result.findings
    assert result.outcome == finding["outcome"] == "found" and auc(result, CUE) > 0.99
    assert "a linear head stands in" in str(result) and "No name fits" in str(result) and not finding["words"]
    assert list(result.examples) == ["id", "label", "prediction", finding["name"], f"{finding['name']}.contradicts"]
    assert (result.examples["label"] == Y).all() and ((result.examples.iloc[:, 4] > 0.5) == (CUE != Y)).mean() > 0.99
    assert "&lt;h2&gt;There is a shortcut." in result._repr_html_()


def test_the_answer_is_about_the_given_model():
    result = audit(X, Y, leaning(X), {"sky": np.array(["dark", "blue"])[CUE]})
    first = result.findings[0]
    assert (result.outcome, first["name"], set(first["words"])) == ("found", "sky", {"sky=dark", "sky=blue"})
    assert first["rare"]["right"] == 0 < first["rare"]["examples"] < 0.8 * first["contradicting_in_class"]
    result = audit(X, Y, model=fair)
    assert result.outcome == "none" and "do not follow it" in result._page


@pytest.mark.parametrize("seed", range(3))
def test_a_shortcut_that_was_learnt_elsewhere_shows_on_balanced_data(seed):
    values, labels, cues = tied(0.5, seed=seed)
    result = audit(values, labels, (values[:, :3] @ [1, 1, 0.5] > 3.5).astype(int))
    assert result.outcome == "found" and auc(result, cues) > 0.99
    noise = {f"c{at}": each for at, each in enumerate(np.random.default_rng(seed).integers(3, size=(20, len(labels))))}
    assert audit(values, labels, (values[:, 0] > 1.5).astype(int), noise).outcome == "none"


def test_predictions_on_training_rows_get_a_warning_and_no_clean_bill():
    result = audit(X, Y, Y)
    assert result.outcome == "untestable" and "own training rows" in result.warnings[0]
    assert "no better than guessing" in audit(X, Y, 1 - fair(X)).warnings[0]
    assert audit(X[:12], Y[:12]).outcome == "untestable"


@pytest.mark.parametrize("metadata", [None, {"sky": CUE}, {"glare": X[:, 2]}])
def test_rows_beyond_the_sample_get_values_too(monkeypatch, metadata):
    monkeypatch.setattr(searching, "MOST_ROWS", 800)
    result = audit(X, Y, metadata=metadata)
    assert len(result.examples) == len(X) and auc(result, CUE) > 0.99
    assert ((result.examples.iloc[:, 4] > 0) == (CUE != Y)).mean() > 0.95


def test_a_table_is_named_by_its_columns_and_test_rows_are_left_out():
    table = records()
    result = audit(table.drop(columns="label"), table["label"])
    assert result.findings[0]["name"] == "site" and list(result.examples.index) == list(range(750))


def test_the_command_writes_three_files_and_gates(files, capsys):
    shuffled = pd.DataFrame({"Row": np.arange(len(Y)) + 1, "Prediction": np.char.upper(NAMES[leaning(X)])})
    shuffled.sample(frac=1, random_state=0).to_csv("p.csv", sep=";", index=False)
    assert command(*files, "--predictions", "p.csv", "--fail-on", "suspected") == 3
    record, examples = json.loads(Path("out/audit.json").read_bytes()), Path("out/examples.csv").read_bytes()
    assert (record["format"], record["outcome"]) == (1, "found") and record["headline"] in capsys.readouterr().out
    assert (pd.read_csv("out/examples.csv")["prediction"] == NAMES[leaning(X)]).all()
    Path("out/mine.txt").write_text("kept")
    assert command(*files, "--model", save_onnx(batch=7)) == 0
    assert Path("out/examples.csv").read_bytes() == examples and Path("out/mine.txt").exists()
    advice = record["answer"]["Next"].split("`")[1].split()[1:]
    assert command(*advice) == 0 and Path("project/params.yaml").exists()


@pytest.mark.parametrize("name", ["index.html", "audit.json", "examples.csv"])
def test_it_writes_over_nothing_else(files, unembedded, name):
    Path("out").mkdir()
    Path("out", name).write_text('{"format": 1}')
    assert f"{name} was not written by an audit" in command(*files)


def test_bad_files_are_refused_before_embedding(files, unembedded):
    def refusal(**columns):
        pd.DataFrame(columns).to_csv("p.csv", index=False)
        return command(*files, "--predictions", "p.csv")

    rows = np.arange(len(Y)) + 1
    assert "has 1,199 rows, and the data has 1,200" in refusal(prediction=NAMES[Y][1:])
    assert "repeats 1 example, first 'row 2'" in refusal(prediction=NAMES[Y], row=rows.clip(2))
    assert "missing a prediction for 1 example: 'row 5'" in refusal(
        prediction=np.where(rows == 5, "", NAMES[Y]), n=rows
    )
    assert "predicts '0', '1', which matches no label" in refusal(prediction=Y)
    assert "no column 'prediction'" in refusal(guess=NAMES[Y])
    assert "takes an input of the shape ['n', 9]" in command(*files, "--model", save_onnx(width=9))
    assert "gives 3 scores" in command(*files, "--model", save_onnx(classes=3))
    assert "not an ONNX model" in command(*files, "--model", "labels.csv")
    Path("m.pkl").touch()
    assert "never opened" in command(*files, "--model", "m.pkl")
    assert "needs none" in command(*files, "--backbone", "resnet18")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((3, Y), "X is int"),
        (({"a": 1}, Y), "X is dict"),
        ((X[:, 0], Y), "has the shape"),
        (([], []), "no examples"),
        ((X, Y[1:]), "y has 1,199 labels"),
        ((X, X[:, 0]), "look like scores"),
        ((X, 0 * Y), "one class"),
        ((X, [None, *Y[1:]]), "no label"),
        ((X, "cat"), "y is str"),
        ((X,), "needs the labels"),
        ((X, Y, X), "gives 8 scores"),
        ((X, Y, 7), "predictions is int"),
        ((X, Y, lambda values: Y[:3]), "has 3 rows"),
        ((X, Y, None, [1]), "metadata is list"),
        ((X, Y, None, {"a": [1]}), "has 1"),
        ((["a text", 3], [0, 1]), "mixes kinds"),
        ((["gone.png", "lost.png"], [0, 1]), "gone.png"),
    ],
)
def test_bad_arguments_are_refused_before_embedding(unembedded, arguments, said):
    with pytest.raises(CausalShiftError, match=said):
        causalshift.audit(*arguments)
