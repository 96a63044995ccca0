import csv
import gzip
import io
import json
import pickle

import pandas as pd
import pytest
from data.samples import AWKWARD, OUT, checked, listed, options, prepared, shard, tree, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tiny_texts import pairs, write_jsonl

from causalshift import CausalShiftError
from causalshift.data import examples
from causalshift.data.readers import text_files
from causalshift.data.store.prepared import read_splits, source_rows, test_rows
from causalshift.data.store.texts import TextStore
from causalshift.files import write_json
from causalshift.inputs.kinds.images import Images
from causalshift.inputs.kinds.registry import prepared_kind, recognise
from causalshift.inputs.kinds.text import Texts

TEXTS = [('She said "no", twice.', "Zoë refused; he left."), ("NA", "007"), ('"Well, he began', "=1+1")]
FRAME = pd.DataFrame(TEXTS, columns=["premise", "hypothesis"]).assign(label=["a", "b", "a"])
UNQUOTED = "premise\thypothesis\tgold_label\n" + "".join("\t".join(row) + "\n" for row in FRAME.values)
SAVED = {
    "t.csv": FRAME.to_csv(index=False),
    "t.CSV.GZ": gzip.compress(FRAME.to_csv(index=False, sep=";").encode("cp1252")),
    "quoted.tsv": FRAME.to_csv(index=False, sep="\t"),
    "glue.tsv": UNQUOTED,
    "hans.txt": UNQUOTED.replace("premise", "sentence1").replace("hypothesis", "sentence2"),
    "t.jsonl": FRAME.to_json(orient="records", lines=True),
    "t.jsonl.gz": gzip.compress(FRAME.iloc[:, ::-1].to_json(orient="records", lines=True).encode("utf-8-sig")),
    "t.parquet": FRAME.to_parquet(),
}


def texts(source, **more):
    return listed(source, kind="text", **more)


@pytest.mark.parametrize("name", SAVED)
def test_every_format_is_recognised_and_gives_the_same_pairs(name):
    assert recognise(options(write(f"folder/{name}", SAVED[name]))).name == "text"
    found = texts(f"folder/{name}")
    assert (list(found.items()), found.rows["label"].tolist(), found.unreadable) == (TEXTS, ["a", "b", "a"], {})
    assert found.rows["id"][1] == f"{name} " + ("row 1" if "parquet" in name else f"line {2 + ('json' not in name)}")


def test_images_with_captions_stay_images():
    tree()
    write("m.csv", "scan,text,label\ndata/a/cat/0.png,a cat,cat\n")
    shard("s.parquet", [0, 1], text=["a cat", "a dog"])
    assert {recognise(options(name)).name for name in ("data", "m.csv", "s.parquet", "absent")} == {"images"}


def test_a_text_that_mentions_an_image_stays_text():
    assert recognise(options(write("t.csv", "text,label\nsee cat.jpg,a\nhello,b\n"))).name == "text"


def test_stray_quotes_never_join_the_lines_of_a_tsv():
    lines = ['"Go on', "he said", 'and left."', '"Fine."']
    found = texts(write("t.tsv", "text\tlabel\n" + "".join(f"{line}\ta\n" for line in lines)))
    assert [text for (text,) in found.items()] == lines


@settings(max_examples=30, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    written=st.lists(
        st.sampled_from(AWKWARD) | st.text("a ,;|\"'é\n\u2028").map("x{}x".format), min_size=1, max_size=3
    ),
    separator=st.sampled_from(",;\t"),
)
def test_any_text_comes_back_as_it_was_written(written, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([("text", "label"), *((text, "a") for text in written)])
    lines = [json.dumps({"text": text, "label": 1}, ensure_ascii=False) for text in written]
    for file in (write("t.csv", stream.getvalue()), write("t.jsonl", "\n".join(lines))):
        assert [text for (text,) in texts(file).items()] == written


@pytest.mark.parametrize(
    ("header", "columns", "fields"),
    [
        ("claim,evidence_sentence", {}, ("evidence_sentence", "claim")),
        ("Hypothesis,Premise", {}, ("Premise", "Hypothesis")),
        ("sentence,note", {}, ("sentence",)),
        ("claim,evidence", {"text": "claim"}, ("claim",)),
        ("title,body", {"text": "body", "pair": "title"}, ("body", "title")),
    ],
)
def test_the_fields_are_found_in_their_order(header, columns, fields):
    assert texts(write("t.csv", f"{header},label\nx,y,a\n"), columns=columns).fields == fields


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "review,label\nGood,a\n", "no text column. It has 'review', 'label'"),
        ("t.tsv", "text\tstars\nwell, yes, no, maybe\t1\n", "no label column. It has 'text', 'stars'"),
        ("t.csv", "text,label\n", "no rows"),
        ("t.json", '[\n{"text": "x"}\n]', "one JSON array"),
        ("t.jsonl", "text,label", "not JSON Lines"),
        ("t.jsonl.gz", gzip.compress(b"{}" * 99)[:-9], "cut short"),
        ("t.jsonl", json.dumps(dict.fromkeys(range(201), 1)), "limit of 200 different keys"),
        ("t.jsonl", json.dumps({"text": "x" * 100_001, "label": 1}), "line 1: 'text' is longer than the limit"),
        ("t.xlsx", "PK", "Save the sheet as CSV"),
    ],
    ids=range(9),
)
def test_a_fault_is_named_with_its_file(name, content, message):
    with pytest.raises(CausalShiftError, match=message) as raised:
        texts(write(name, content))
    assert name in str(raised.value)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.jsonl.gz"])
def test_limits_hold_for_what_a_file_unpacks_to(name, monkeypatch):
    write(name, gzip.compress(b"x\n" * 10**5))
    monkeypatch.setattr(examples, "MAX_ROWS", 50)
    with pytest.raises(CausalShiftError, match="limit of 50 examples"):
        texts(name)
    monkeypatch.setattr(text_files, "MAX_TEXT_BYTES", 10**4)
    with pytest.raises(CausalShiftError, match=r"more than the limit of \d+ MB"):
        texts(name)


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("t.jsonl", [b'{"evidence": "cut', b"[1]", b'{"claim": "\xff"}', b'{"claim": ["a"]}', b"[" * 10**5]),
        ("t.csv", [b'"open,b,refutes,agrees', b"a,b,c,refutes,agrees", b"a,b"]),
    ],
    ids=["jsonl", "csv"],
)
def test_malformed_lines_stop_it_unless_they_are_to_be_skipped(capsys, name, bad):
    frame = pd.DataFrame(pairs(20))
    lines = (frame.to_csv(index=False) if "csv" in name else frame.to_json(orient="records", lines=True)).splitlines()
    write(name, b"\n".join([*map(str.encode, lines[:3]), *bad, *map(str.encode, lines[3:])]))
    places = [f"{name} line {4 + number}" for number in range(len(bad))]
    status, printed = checked(capsys, name, kind="text")
    assert status == 1
    assert all(f"{place}: " in printed for place in places)
    with pytest.raises(CausalShiftError, match=f"Cannot read {len(bad)} lines"):
        prepared(name, kind="text")
    described = prepared(name, kind="text", skip_unreadable=True)
    assert (described["examples"], described["left_out"]["unreadable"]) == (20, places)


def test_empty_texts_and_missing_labels_are_left_out_by_name(capsys):
    odd = [{"claim": " \u200b"}, {"evidence": None}, {"label": "-"}, {"label": -1}, {"label": None}]
    write_jsonl("t.jsonl", [pairs(1)[0] | change for change in odd] + pairs(20))
    described = prepared("t.jsonl", kind="text")
    assert (described["examples"], described["classes"]) == (20, ["refutes", "supports"])
    assert described["left_out"]["empty"] == ["t.jsonl line 1", "t.jsonl line 2"]
    assert described["left_out"]["unlabelled"] == [f"t.jsonl line {number}" for number in (3, 4, 5)]
    assert "Left out 3 rows with no label (written as '', '-', '-1')" in capsys.readouterr().err


def test_minus_one_on_a_scale_is_a_class():
    write_jsonl("t.jsonl", [{"text": f"x {number}", "label": number % 3 - 1} for number in range(30)])
    assert set(prepared("t.jsonl", kind="text")["classes"]) == {"-1", "0", "1"}
    assert prepared("t.jsonl", kind="text", names={"label": {"-1": "-"}})["classes"] == ["0", "1"]


def test_the_store_gives_each_rows_texts_and_a_claim_stays_on_one_side():
    rows = [row | {"claim": f"claim {number // 3}"} for number, row in enumerate(pairs(90))]
    prepared(write_jsonl("t.jsonl", rows), kind="text", columns={"together": "claim"})
    (split,) = read_splits(OUT)
    table = pd.concat([source_rows(OUT, split), test_rows(OUT, split).assign(part="test")], ignore_index=True)
    store = pickle.loads(pickle.dumps(TextStore(OUT)))
    taken = store.take(table["key"])
    wanted = [rows[int(name.split()[-1]) - 1] for name in table["id"]]
    assert taken == [(row["evidence"], row["claim"]) for row in wanted]
    assert (store.fields, store.keys()) == (("evidence", "claim"), sorted(set(table["key"])))
    assert table.groupby(pd.Series([claim for _, claim in taken]))["part"].nunique().max() == 1
    assert prepared_kind(OUT) == Texts(fields=("evidence", "claim"))


def test_the_kind_of_prepared_data_is_known_from_an_earlier_releases_record_too():
    tree()
    prepared()
    assert prepared_kind(OUT) == Images(size=8, resize="stretch")
    write_json(OUT / "source/splits.json", {"format": 1, "size": 8})
    assert prepared_kind(OUT) == Images(size=8, resize="stretch")
    prepared(write_jsonl("t.jsonl", pairs(40)), kind="text")
    write_json(OUT / "source/splits.json", {"format": 1, "size": 0})
    assert prepared_kind(OUT) == Texts(fields=("evidence", "claim"))


def test_a_sample_is_of_whole_units_and_leaves_the_other_parts_alone():
    write_jsonl("t.jsonl", [row | {"together": number // 2} for number, row in enumerate(pairs(200))])

    def parts(**more):
        prepared("t.jsonl", kind="text", **more)
        (split,) = read_splits(OUT)
        source = source_rows(OUT, split)
        return source[source["part"] == "train"], set(source["id"][source["part"] == "val"]), test_rows(OUT, split)

    (whole, *others), (train, val, test) = parts(), parts(sample=21)
    assert (len(train), set(train["unit"].value_counts())) == (20, {2})
    assert set(train["id"]) < set(whole["id"])
    assert val == others[0]
    assert test.equals(others[1])
    assert set(TextStore(OUT).keys()) & set(whole["key"]) == set(train["key"])
