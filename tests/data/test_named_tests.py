from pathlib import Path

import pytest
from data.samples import OUT, contents, options, prepared, source_signature, tree
from tiny_texts import write_jsonl

from causalshift import CausalShiftError
from causalshift.cli import main
from causalshift.config.params import load_params
from causalshift.data.store.pixels import PixelStore
from causalshift.data.store.prepared import read_splits, source_rows, test_rows

CLASSES = ("entailment", "neutral", "contradiction")
TRAIN = [{"premise": f"p {n}", "hypothesis": f"h {n}", "label": CLASSES[n % 3], "genre": "news"} for n in range(30)]
HANS = [
    {"sentence1": f"s {n}", "sentence2": "t", "gold_label": ("Entailment", "non-entailment")[n % 2], "heuristic": "sub"}
    for n in range(4)
]
MERGED = {"source": "hans.jsonl", "merge": {"non-entailment": ["neutral", "contradiction"]}}


@pytest.fixture(autouse=True)
def files(in_scratch):
    write_jsonl("train.jsonl", TRAIN)
    write_jsonl("hans.jsonl", HANS)


def with_tests(tests, **more):
    described = prepared("train.jsonl", kind="text", tests=tests, **more)
    (split,) = read_splits(OUT)
    return source_rows(OUT, split), test_rows(OUT, split), " ".join(described["notes"])


def test_a_set_joins_the_test_rows_with_its_columns_and_leaves_the_source_alone():
    with_tests({})
    alone = contents(OUT / "source")
    write_jsonl("copy.jsonl", [row | {"label": row["label"].upper()} for row in TRAIN])
    own = {"columns": {"text": "premise", "pair": "hypothesis", "label": "label"}}
    source, test, notes = with_tests({"hans": MERGED | {"groups": ["heuristic", "label"]}, "copy": "copy.jsonl"}, **own)
    assert contents(OUT / "source") == alone
    assert test["test_set"].value_counts().to_dict() == {"copy": 30, "test": 30 - len(source), "hans": 4}
    assert set(test["label"]) == {*CLASSES, "non-entailment"}
    row = test.set_index("id").loc["hans: hans.jsonl line 1"]
    assert row[["label", "domain", "meta.genre", "meta.heuristic"]].tolist() == ["entailment", "hans", "", "sub"]
    assert f"'copy' has {len(source)} duplicates of training or validation examples" in notes


def test_a_set_in_distribution_replaces_the_drawn_one():
    source, test, _ = with_tests({"test": MERGED | {"in_distribution": True}})
    assert (len(source), len(test)) == (30, 4)


def test_a_label_that_training_lacks_is_counted_and_named():
    assert "2 examples wrong for every model ('hans: hans.jsonl line 2'," in with_tests({"hans": "hans.jsonl"})[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"merge": {"non-entailment": ["nuetral"]}}, r"merge.non-entailment: 'nuetral' is not a class. Did you mean"),
        ({"merge": {"nonentailment": ["neutral"]}}, "no row has the label 'nonentailment'. Did you mean"),
        ({"merge": {"non-entailment": ["neutral", "entailment"]}}, "which the set has as a label too"),
        ({"groups": ["heuristics"]}, r"tests.hans.groups: .* Did you mean 'heuristic'"),
        ({"columns": {"text": "sentence2"}}, "is read by 'sentence2', and training is on 'premise' and 'hypothesis'"),
        ({"columns": {"label": "heuristic"}}, r"none of its labels \('sub'\) is a class"),
        ({"columns": {"label": "gold"}}, r"data.tests.hans.columns.label"),
        ({"names": {"lable": {}}}, "tests.hans.names has the key 'lable'"),
        ({"source": "hens.jsonl"}, r"\(data.tests.hans\). Did you mean 'hans.jsonl'"),
    ],
)
def test_a_mistake_is_refused_by_its_key(change, message):
    with pytest.raises(CausalShiftError, match=message):
        with_tests({"hans": MERGED | change})


def test_fields_in_the_other_order_and_a_taken_name_are_refused():
    write_jsonl("fever.jsonl", [{"claim": f"c {n}", "evidence": "e", "label": n % 2} for n in range(20)])
    write_jsonl("other.jsonl", [{"claim": "c", "evidence_sentence": "e", "label": 0}])
    with pytest.raises(CausalShiftError, match="training is on 'claim' and 'evidence'"):
        prepared("fever.jsonl", kind="text", columns={"text": "claim", "pair": "evidence"}, tests={"x": "other.jsonl"})
    with pytest.raises(CausalShiftError, match="has that name"):
        with_tests({"Test": MERGED})


def test_the_signature_follows_the_test_files():
    given = options("train.jsonl", kind="text", tests={"hans": MERGED})
    before = source_signature(given)
    write_jsonl("hans.jsonl", HANS[:2])
    assert source_signature(given) != before


def test_images_take_test_sets_in_every_split():
    tree()
    site = tree(["."], root="site")
    before = source_signature(options(tests={"site": "site"}))
    prepared(holdout="all", tests={"site": "site"})
    for split in read_splits(OUT):
        test = test_rows(OUT, split)
        assert test["test_set"].value_counts().to_dict() == {split.name: 8, "site": 8}
        assert len(PixelStore(OUT).take(test["key"])) == 16
    site[0].unlink()
    assert source_signature(options(tests={"site": "site"})) != before


def test_init_gives_a_presets_test_set_its_scoring_and_leaves_out_the_others(capsys):
    tests = ["--test", "hans=hans.jsonl", "--test", "mine=train.jsonl"]
    assert main(["init", "new", "--preset", "mnli", "--data", "train.jsonl", *tests]) == 0
    found = load_params(Path("new/params.yaml")).data.tests
    assert list(found) == ["hans", "mine"]
    assert found["hans"].source == str(Path("hans.jsonl").resolve())
    assert found["hans"].merge == {"non-entailment": ("neutral", "contradiction")}
    assert found["hans"].groups == ("heuristic", "label")
    assert "left out: matched, mismatched" in capsys.readouterr().err


def test_init_and_check_recognise_text(capsys):
    write_jsonl("reviews.jsonl", [{"review": "good", "label": 1}])
    for number, words in enumerate((["train.jsonl"], ["reviews.jsonl", "-S", "data.columns.text=review"])):
        assert main(["init", str(number), "--data", *words]) == 0
        assert load_params(Path(f"{number}/params.yaml")).data.kind == "text"
    assert main(["check", "train.jsonl", "--test", "hans=hans.jsonl"]) == 0
    assert "Test set 'hans'. Read as JSON Lines, with pairs from 'sentence1'" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="--test takes NAME=PATH"):
        main(["init", "new", "--data", "train.jsonl", "--test", "hans.jsonl"])


def test_the_symmetric_files_are_read_whole(real_data):
    first, second = (str(real_data / "fever" / f"symmetric-{name}.jsonl") for name in ("v0.2-dev", "v0.1"))
    described = prepared(first, kind="text", columns={"together": "claim"}, tests={"symmetric": second})
    assert (described["examples"], described["fields"]) == (708, ["evidence", "claim"])
    assert described["tests"]["symmetric"]["examples"] == 717
