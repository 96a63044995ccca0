"""Embeddings as people save them."""

import pickle
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data.samples import checked, listed, write
from tiny_vectors import save_vectors, vectors

from causalshift import CausalShiftError
from causalshift.cli import main
from causalshift.config.data import DataOptions
from causalshift.data.readers import vectors as reader
from causalshift.inputs.kinds.registry import recognise

X, TABLE = vectors()


def parquet(name, lists, **columns):
    pq.write_table(pa.table({"embedding": lists, **columns}), name)


def saved_as(form):
    """The source and its settings."""
    save_vectors()
    if form == "npz":
        np.savez_compressed("x.npz", X=X, y=TABLE["label"].to_numpy(str), classes=["no", "yes"])
    elif form == "two arrays":
        np.savez("x.npz", raw=np.zeros((3, 3)), pooled=X)
        return "x.npz", {"labels": "labels.csv", "columns": {"vector": "pooled"}}
    elif form in ("lists", "fixed lists"):
        lists = pa.FixedSizeListArray.from_arrays(X.ravel(), 6) if form == "fixed lists" else X.tolist()
        parquet("x.parquet", lists, label=TABLE["label"], file=[f"{row}.jpg" for row in TABLE.index])
        return "x.parquet", {}
    elif form == "fortran float64":
        np.save("x.npy", np.asfortranarray(X.astype(">f8")))
    elif form == "spreadsheet":
        write("labels.csv", "Faces\n\n" + TABLE.rename(columns=str.title).to_csv(sep=";", index=False) + ";;\n\n")
    elif form == "jsonl":
        TABLE.to_json("labels.jsonl", orient="records", lines=True)
        return "x.npy", {"labels": "labels.jsonl"}
    return ("x.npz", {}) if form == "npz" else ("x.npy", {"labels": "labels.csv"})


@pytest.mark.parametrize(
    "form", ["npy", "npz", "two arrays", "lists", "fixed lists", "fortran float64", "spreadsheet", "jsonl"]
)
def test_every_form_is_recognised_and_gives_the_same_rows(form):
    source, settings = saved_as(form)
    assert recognise(DataOptions(source=source, **settings)).name == "embeddings"
    found = listed(source, kind="embeddings", **settings)
    np.testing.assert_array_equal(list(found.items()), X)
    assert found.rows["label"].tolist() == TABLE["label"].tolist()


def test_parquet_of_texts_stays_text_beside_its_vectors():
    parquet("t.parquet", [[1.0], [2.0]], text=["a", "b"], label=[0, 1])
    assert recognise(DataOptions(source="t.parquet")).name == "text"


def with_value(value):
    changed = X.astype(float)
    changed[4, 2] = value
    return changed


@pytest.mark.parametrize(
    ("array", "said"),
    [
        (X[:-1], r"x.npy has 479 rows, and .*labels.csv has 480"),
        (with_value(np.nan), "NaN at row 5, column 3"),
        (with_value(-np.inf), "infinity at row 5, column 3"),
        (with_value(1e300), "in size at row 5"),
        (X[:, 0], r"the shape \[480\]"),
        (X.reshape(480, 2, 3), r"the shape \[480, 2, 3\]"),
        (X[:, :0], r"the shape \[480, 0\]"),
        (X.astype(object), "pickled array"),
        (X.astype(str), "real numbers"),
        (X.astype(complex), "real numbers"),
        (pickle.dumps(X), "A pickled one is never opened"),
        (b"", "cut short"),
    ],
    ids=range(12),
)
def test_check_and_init_refuse_a_fault_by_name(array, said, capsys):
    save_vectors()
    write("x.npy", array) if isinstance(array, bytes) else np.save("x.npy", array)
    assert main(["check", "x.npy", "--labels", "labels.csv"]) == 1
    assert re.search(said, capsys.readouterr().err)
    with pytest.raises(SystemExit, match=said):
        main(["init", "project", "--data", "x.npy", "--labels", "labels.csv"])
    assert not Path("project").exists()


@pytest.mark.parametrize(
    ("make", "source", "said"),
    [
        (lambda: None, "x.npy", "holds no labels"),
        (lambda: np.savez("x.npz", x=X, y=TABLE["label"].to_numpy(object)), "x.npz", "'y' in x.npz is a pickled"),
        (lambda: np.savez("x.npz", x=X, y=[0, 1]), "x.npz", "480 rows, and x.npz has 2"),
        (lambda: np.savez("x.npz", a=X, b=X), "x.npz", "--column vector=NAME"),
        (lambda: parquet("x.parquet", [[1.0, 2], [3.0]], label=[0, 1]), "x.parquet", "row 2: 'embedding' has 1 value"),
        (lambda: parquet("x.parquet", [[1.0], None], label=[0, 1]), "x.parquet", "row 2: 'embedding' has 0 values"),
        (lambda: parquet("x.parquet", [[1.0], [None]], label=[0, 1]), "x.parquet", "NaN at row 2"),
    ],
    ids=range(7),
)
def test_a_fault_in_a_file_with_its_own_table_is_named(make, source, said):
    save_vectors()
    make()
    with pytest.raises(CausalShiftError, match=said):
        listed(source, kind="embeddings")


@pytest.mark.parametrize("form", ["npy", "npz", "lists"])
def test_past_the_limit_nothing_is_read(form, monkeypatch):
    source, settings = saved_as(form)
    monkeypatch.setattr(reader, "MAX_VALUES", X.size - 1)
    monkeypatch.setattr(reader, "vector_examples", None)
    with pytest.raises(CausalShiftError, match="limit of"):
        listed(source, kind="embeddings", **settings)


def test_a_test_set_of_another_width_is_refused(capsys):
    save_vectors()
    np.save("other.npy", X[:, :5])
    tests = {"other": {"source": "other.npy", "labels": "labels.csv"}}
    status, said = checked(capsys, "x.npy", kind="embeddings", labels="labels.csv", tests=tests)
    assert status == 1 and "data.tests.other" in said and "training is on 6 columns" in said


@pytest.mark.parametrize(
    ("name", "content"), [("a/cat/1.png", "not a picture"), ("a/notes.txt", "hello"), ("a/t.csv", "text,stars\nx,1\n")]
)
def test_init_refuses_any_kind_of_data_that_it_cannot_read(name, content):
    write(name, content)
    with pytest.raises(SystemExit, match="No project was made"):
        main(["init", "project", "--data", "a"])
    assert not Path("project").exists()
