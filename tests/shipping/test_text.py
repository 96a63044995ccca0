import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from tiny_exports import command
from tiny_texts import pairs, save_bert, write_jsonl

import causalshift
from causalshift import CausalShiftError
from causalshift.inputs.kinds.text import Texts
from causalshift.networks.model import Model, ModelSpec, save_model
from causalshift.networks.text import open_text_backbone
from causalshift.shipping.folder import BACKBONE, MODEL, Header, Origin, write_header

CLASSES = ("contradiction", "entailment", "neutral")
ROWS = pairs(12)
PAIRS = [(row["evidence"], row["claim"]) for row in ROWS]


def make_export(folder, fields):
    """A random head on a random encoder."""
    encoder = open_text_backbone("tiny", str(save_bert(folder / "bert")), 24)
    encoder.save(folder / BACKBONE)
    torch.manual_seed(0)
    (folder / MODEL).mkdir()
    save_model(Model(ModelSpec("features", (encoder.width,), CLASSES, 8, 0, 0.0)), folder / MODEL)
    header = Header(
        causalshift="0",
        classes=CLASSES,
        kind=Texts(fields=fields, max_tokens=24),
        backbone="tiny",
        origin=Origin(method="erm", holdout="none", seed=0, selection="source", refit=False),
        merge={"non-entailment": ("neutral", "contradiction")},
    )
    write_header(folder, header)
    return folder


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return make_export(tmp_path_factory.mktemp("pairs"), ("evidence", "claim"))


@pytest.fixture(scope="module")
def model(export):
    return causalshift.load(export)


def test_pairs_frames_and_tables_give_the_same_predictions(model):
    expected = model.predict(PAIRS, probabilities=True)
    assert list(expected)[:3] == ["row", "prediction", "confidence"]
    assert expected["row"].tolist() == list(range(1, 13))
    frame = pd.DataFrame(PAIRS, columns=["premise", "hypothesis"]).iloc[:, ::-1]
    frame.to_csv("pairs.csv.gz", index=False)
    for inputs in (frame, np.array(PAIRS), Path("pairs.csv.gz"), write_jsonl("pairs.jsonl", ROWS)):
        pd.testing.assert_frame_equal(model.predict(inputs, probabilities=True), expected)
    assert len(model.predict(PAIRS[0])) == 1
    assert model.predict([]).shape == (0, 3)
    with pytest.raises(CausalShiftError, match=r"reads pairs \(evidence, claim\), and row 1 is 'a'"):
        model.predict(["a", "b"])


def test_a_string_is_a_text_even_when_it_names_a_file(capsys):
    model = causalshift.load(make_export(Path("single").resolve(), ("review",)))
    Path("t.tsv").write_text('review\nthe cat, a dog\n""\n')
    found = model.predict(["t.tsv", "cat " * 100, None, Path("t.tsv")])
    assert found["prediction"].notna().tolist() == [True, True, False, True, False]
    printed = capsys.readouterr().err
    assert "pass Path('t.tsv')" in printed
    assert "Cut 1 text to the encoder's 24 tokens: 'row 2'" in printed
    assert "2 rows with an empty text: 'row 3', 't.tsv line 3'" in printed


def test_every_line_keeps_its_row_and_each_fault_is_named(export, capsys):
    Path("t.csv").write_text(f"claim,evidence\na cat,the dog\na,b,c\n,\n{'cat ' * 50},the dog\n")
    assert command("predict", export, "t.csv", "--out", "out.csv") == 1
    printed = capsys.readouterr().err
    for part in ("t.csv line 3: it has 3 cells", "empty text: 't.csv line 4'", "24 tokens: 't.csv line 5'"):
        assert part in printed
    assert pd.read_csv("out.csv")["prediction"].notna().tolist() == [True, False, False, True]
    assert command("predict", export, "t.csv", "--out", "out.csv", "--force", "--skip-unreadable") == 0


def test_what_cannot_work_is_refused_before_any_work(export):
    write_jsonl("t.jsonl", [{"text": "a cat"}])
    assert "--cam draws on images" in command("predict", export, "t.jsonl", "--out", "out.csv", "--cam", "maps")
    assert "training is on 'evidence' and 'claim'" in command("predict", export, "t.jsonl", "--out", "out.csv")
    assert list(Path().iterdir()) == [Path("t.jsonl")]


def test_a_merged_label_has_the_sum_of_its_classes(model, export, capsys):
    labels = ["entailment", "Non-Entailment"] * 6
    rows = [row | {"label": label} for row, label in zip(ROWS, labels, strict=True)]
    write_jsonl("t.jsonl", [*rows, ROWS[0] | {"label": "-"}, rows[0] | {"claim": ""}])
    entailed = model.predict(PAIRS, probabilities=True)["p(entailment)"]
    scores = model.evaluate("t.jsonl", by=["cue", "label"])
    assert scores["accuracy"] == ((entailed > 0.5) == (np.array(labels) == "entailment")).mean()
    assert scores["classes"] == ["entailment", "Non-Entailment"]
    assert (scores["unlabelled"], scores["empty"]) == (["t.jsonl line 13"], ["t.jsonl line 14"])

    write_jsonl("own.jsonl", [row | {"label": row["label"].replace("Non-Entailment", "no")} for row in rows])
    merge = ["--merge", "no=neutral", "--merge", "no=contradiction"]
    assert command("evaluate", export, "own.jsonl", *merge, "--out", "out.json") == 0
    assert json.loads(Path("out.json").read_bytes())["accuracy"] == scores["accuracy"]
    assert "on 12 pairs" in capsys.readouterr().out
    assert "both stand for the class" in command("evaluate", export, "own.jsonl", "--merge", "no=entailment")


def test_the_tokenizer_is_checked_with_the_weights_whatever_its_line_endings(export):
    tokenizer = Path(shutil.copytree(export, "copy"), BACKBONE, "tokenizer.json")
    tokenizer.write_bytes(tokenizer.read_bytes().replace(b"\n", b"\r\n"))
    causalshift.load("copy")
    tokenizer.unlink()
    with pytest.raises(CausalShiftError, match=r"tokenizer\.json' is missing"):
        causalshift.load("copy")
