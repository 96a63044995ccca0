"""`audit` on planted data: what it finds, for each form of data and of model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import roc_auc_score
from tiny_exports import command
from tiny_vectors import WIDTH, records, tied

import causalshift
from causalshift import CausalShiftError, audit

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
    monkeypatch.setattr("causalshift.api.running.subject_of", lambda *_: pytest.fail("it got as far as embedding"))


def save_onnx(width=WIDTH, classes=2, batch="n"):
    """Logits that follow column 2."""
    weight, bias = np.zeros((width, classes), np.float32), np.zeros(classes, np.float32)
    weight[2, 1], bias[1] = 1, -3.5
    tensor, stored = onnx.helper.make_tensor_value_info, map(onnx.numpy_helper.from_array, (weight, bias), "wb")
    node = onnx.helper.make_node("Gemm", ["x", "w", "b"], ["y"])
    graph = onnx.helper.make_graph([node], "g", [tensor("x", 1, [batch, width])], [tensor("y", 1, None)], list(stored))
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=9), "m.onnx")
    return "m.onnx"


def test_with_no_model_a_head_stands_in_and_the_cue_is_ranked():
    result = audit(X, Y)
    (finding,) = result.findings
    assert result.outcome == finding["outcome"] == "found" and auc(result, CUE) > 0.99
    assert "a linear model stands in" in str(result) and "No name fits" in str(result) and not finding["words"]
    of_finding = [finding["name"], f"{finding['name']}.contradicts"]
    assert list(result.examples) == ["id", "label", "prediction", *of_finding]
    assert (result.examples["label"] == Y).all() and ((result.examples.iloc[:, 4] > 0.5) == (CUE != Y)).mean() > 0.99
    assert "&lt;h2&gt;There is a shortcut." in result._repr_html_()


def test_the_answer_is_about_the_given_model():
    result = audit(X, Y, leaning(X), {"sky": np.array(["dark", "blue"])[CUE]})
    first = result.findings[0]
    assert (result.outcome, first["name"], set(first["words"])) == ("found", "sky", {"sky=dark", "sky=blue"})
    assert first["rare"]["right"] == 0 and first["rare"]["examples"] == ((CUE != Y) & (int(first["class"]) == Y)).sum()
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


def test_a_finding_that_explains_why_a_model_makes_no_mistakes_gets_no_such_warning():
    result = audit(X, Y, Y, metadata={"scanner": np.array(["old", "new"])[Y]}, suspect=["scanner"])
    assert "scanner" in [each["name"] for each in result.findings] and not result.warnings


@pytest.mark.parametrize("metadata", [None, {"sky": CUE}, {"glare": X[:, 2]}])
def test_rows_beyond_those_that_are_fitted_on_get_values_too(monkeypatch, metadata):
    monkeypatch.setattr("causalshift.detect.latent.MAX_ROWS", 800)
    monkeypatch.setattr("causalshift.api.subject.HELD_BYTES", 0)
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
    record, examples = json.loads(Path("out/audit.json").read_bytes()), pd.read_csv("out/examples.csv")
    assert (record["format"], record["outcome"]) == (1, "found") and record["headline"] in capsys.readouterr().out
    assert (pd.read_csv("out/examples.csv")["prediction"] == NAMES[leaning(X)]).all()
    Path("out/mine.txt").write_text("kept")
    assert command(*files, "--model", save_onnx(batch=7)) == 0
    assert pd.read_csv("out/examples.csv").drop(columns="confidence").equals(examples) and Path("out/mine.txt").exists()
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
    assert "predicts '3', which matches no label" in refusal(prediction=0 * Y + 3)
    assert "no column 'prediction'" in refusal(one=NAMES[Y], other=NAMES[Y])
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
        ((X, X[:, 0]), "numbers or classes"),
        ((X, 0 * Y), "one class"),
        ((X, [None, *Y[1:]]), "no label"),
        ((X, "cat"), "y is str"),
        ((X,), "needs the labels"),
        ((X, Y, X), "gives 32 scores"),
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


def test_a_gate_that_could_not_test_does_not_pass(files):
    pd.DataFrame({"prediction": NAMES[Y]}).to_csv("p.csv", index=False)
    assert command(*files, "--predictions", "p.csv") == 0
    assert command(*files, "--predictions", "p.csv", "--fail-on", "found") == 4


def test_the_command_takes_suspects_and_the_last_word(capsys):
    records(500).rename(columns={"site": "ward"}).to_csv("t.csv", index=False)
    words = "audit", "t.csv", "--out", "out", "--fail-on", "found"
    assert command(*words) == 0 and "Relies on: ward" in capsys.readouterr().out
    assert command(*words, "--suspect", "ward") == command(*words, "--force-finding", "noise") == 3
    assert command(*words, "--suspect", "ward", "--keep-finding", "ward") == 0
    assert command(*words, "--suspect", "ward", "--min-gap", 100) == 0
    assert "alpha: input should be less than 1" in command(*words, "--alpha", 5)


def test_a_narrow_array_is_a_table_unless_it_is_said_to_be_embeddings(files):
    assert audit(X[:, :8], Y).outcome == "none" and audit(X[:, :8], Y, kind="embeddings").outcome == "found"
    assert command(*files, "--kind", "table", "--fail-on", "suspected") == 0
    assert json.loads(Path("out/audit.json").read_bytes())["relies_on"][0]["name"] in ("x2", "x3")


def test_the_page_shows_all_that_was_tested_and_a_tables_rows_with_the_cue_marked():
    table = records().assign(**{"<i>": "same"}).drop(columns="split")
    result = audit(table.drop(columns="label"), table["label"], metadata={"note": [f"n{at}" for at in range(900)]})
    assert set(result.tested["name"]) == {"ID", "dose", "no dose", "site", "noise", "<i>", "note"}
    page = BeautifulSoup(result._page, "html.parser")
    assert [row.th.text for row in page.select("#tested tbody tr")] == list(result.tested["name"])
    assert {cell.text for cell in page.select("#finding-1 td.marked")} == {"North", "South"}
    assert len(page.select("#finding-1 .bars rect")) == 4 and not page.select("i")


def test_an_audit_of_an_array_or_a_table_and_the_estimator_import_no_torch(files):
    records().to_csv("t.csv", index=False)
    code = f"""if True:
        import sys, numpy, causalshift
        from causalshift.cli import main
        assert main({list(files)}) == main(["audit", "t.csv", "--out", "table"]) == 0
        causalshift.RobustClassifier().fit(numpy.load("x.npy"), numpy.arange({len(Y)}) % 2).predict(numpy.load("x.npy"))
        sys.exit("torch" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
