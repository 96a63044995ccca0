import csv
import io
from pathlib import Path

import pytest
from data.samples import AWKWARD, OUT, images, listed, options, prepared, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from causalshift import CausalShiftError
from causalshift.data import examples
from causalshift.data.listing import list_examples
from causalshift.data.readers.images import read_image
from causalshift.data.readers.text_files import read_text
from causalshift.data.store.pixels import PixelStore
from causalshift.data.store.prepared import read_splits, source_rows, test_rows
from causalshift.inputs.kinds.registry import kind_of
from causalshift.project.init import PRESETS

CLEAN = "path,label,domain,age\nim/a.png,café,x,3\nim/b.png,dog,y,\nim/c.png,NA,y,5\n"
ROWS = [["im/a.png", "café", "x", "3"], ["im/b.png", "dog", "y", ""], ["im/c.png", "NA", "y", "5"]]


@pytest.fixture(autouse=True)
def files(in_scratch):
    images("im/a.png", "im/b.png", "im/c.png")


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "letter case": CLEAN.replace("path,label,domain", "File Name, LABEL ,Domain"),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Image,,,\nScans, 2024\n\n" + CLEAN,
    "backslashes": CLEAN.replace("im/", ".\\im\\"),
    "case of paths": CLEAN.replace("im/a.png", "IM\\A.PNG"),
    "spaces": CLEAN.replace(",", " , "),
    "short row": CLEAN.replace("y,\n", "y\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "unnamed index": "".join(f"{number or ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    "column twice": "".join(f"{line},{line.split(',')[1]}\n" for line in CLEAN.splitlines()),
    "joined files": CLEAN + CLEAN,
    "own name for the path": CLEAN.replace("path", "scan"),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_is_saved_a_manifest_gives_the_same_rows(way):
    found = listed(write("m.csv", SAVED[way]))
    assert list(found.rows) == ["id", "label", "domain", "meta.age"]
    assert found.rows.values.tolist() == ROWS
    assert list(found.items()) == [Path(row[0]) for row in ROWS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("path,label\n", "lists no images"),
        ("im/a.png,cat\nim/b.png,dog\n", "has no header"),
        ("path,finding\nim/a.png,cat\n", "no label column. It has 'path', 'finding'"),
        ("number,label\n1,cat\n", "no path column"),
        ("path,label\nim/a.png,cat\nim/b.png,big, dog\n", "line 3 has 3 cells"),
        ('path,label,note\nim/a.png,cat,"5 inch\nim/b.png,dog,x\n', "line 2: a value opens with a double quote"),
        ("path,label,Label\nim/a.png,cat,dog\n", "two different columns called 'Label'"),
        ("path,label\nim/a.png,cat\n\nim/b.png, \nim/c.png\n", r"2 rows with no label .*\(line 4, line 5\)"),
        ("path,label\nim/a.png,cat\n,dog\n", r"no path .*line 3"),
        ("path,label,domain\nim/a.png,cat,\n", "no domain"),
        ("path,label,split\nim/a.png,cat,train\nim/b.png,cat,\n", "no split"),
        ("path,label,split\nim/a.png,cat,train\nim/b.png,cat,eval\n", r"'eval' \(first at line 3\).*data\.names"),
        ("path,label\nim/a.png,cat\nim\\a.png,dog\n", r"'im/a.png' with the label 'cat' \(line 2\) and 'dog' \(line 3"),
        ("path,label,split\nim/a.png,cat,train\nim/a.png,cat,test\n", "with the split 'train'"),
        ("path,label\nz.png,cat\n", r"Set data\.root"),
        ("path,label\nC:\\scans\\a.png,cat\n", "another machine"),
        (b"\x81\x8d\x8f\x90\x9d", "not text"),
    ],
)
def test_a_fault_is_named_with_its_file(content, message):
    with pytest.raises(CausalShiftError, match=message) as raised:
        listed(write("m.csv", content))
    assert "m.csv" in str(raised.value)


@pytest.mark.parametrize(("name", "message"), [("m.XLSX", "Save the sheet as CSV"), ("m.zip", "Unpack")])
def test_other_kinds_of_file_say_what_to_do(name, message):
    with pytest.raises(CausalShiftError, match=message):
        listed(write(name, b"PK\x03\x04"))


def test_a_short_utf_8_file_is_not_taken_for_windows_1252(tmp_path):
    (tmp_path / "short.txt").write_text(text := "# by eye\na -> b b\n\nb b→=c", encoding="utf-8")
    assert read_text(tmp_path / "short.txt", None, []) == text


def test_a_repeated_row_is_left_out_with_a_note_unless_it_is_to_be_predicted():
    write("m.csv", "path,label\nim/a.png,cat\nim/b.png,dog\n./im/a.png,Cat\n")
    assert listed("m.csv").notes == ["Left out 1 row whose image is listed already: 'im/a.png'."]
    assert (
        list_examples(kind_of(options("m.csv")), options("m.csv"), labelled=False).rows["id"].tolist()[2]
        == "./im/a.png"
    )


def test_columns_and_values_go_by_the_users_names():
    write("lists/m.tsv", "Scan\tlabel\tFinding\tSite\tFold\tPatient\na.png\tx\t0\tA\tFit\tp1\nb.png\ty\t1\ta\tTEST\tP1")
    columns = {"path": "scan", "label": "finding", "domain": "site", "split": "fold", "together": "patient"}
    names = {"Finding": {0: "clear", 1: "mass"}, "split": {"fit": "train"}}
    assert listed("lists/m.tsv", root="im", columns=columns, names=names).rows.to_dict("list") == {
        "id": ["a.png", "b.png"],
        "label": ["clear", "mass"],
        "domain": ["a", "a"],
        "split": ["train", "test"],
        "together": ["p1", "p1"],
        "meta.label": ["x", "y"],
    }


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"columns": {"together": "agee"}}, "no column 'agee' to use as the together. Did you mean 'age'"),
        ({"names": {"lable": {"a": "b"}}}, "key 'lable'.* Did you mean 'label'"),
        ({"root": "imm"}, "data.root.* Did you mean 'im'"),
    ],
)
def test_a_misspelt_name_is_refused_with_the_nearest(setting, message):
    with pytest.raises(CausalShiftError, match=message):
        prepared(write("m.csv", CLEAN), **setting)


def test_some_of_the_split_numbers_are_read_with_a_note():
    found = listed(write("m.csv", "path,label,split\nim/a.png,cat,0\nim/b.png,cat,1\n"))
    assert "0 as train, 1 as val" in found.notes[0]


@pytest.mark.parametrize("name", ["Metadata.csv", "labels.tsv"])
def test_a_folder_is_read_by_its_table(name):
    write(name, CLEAN)
    assert listed(".").rows.values.tolist() == ROWS


def test_too_many_rows_are_refused_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr(examples, "MAX_ROWS", 50)
    with pytest.raises(CausalShiftError, match="limit of 50 examples"):
        listed(write("m.csv", "path,label\n" + '"unclosed\n' * 100))


@settings(max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    labels=st.lists(st.sampled_from(AWKWARD) | st.text("ab1 ,;|\t\"'é猫\n").map("x{}x".format), min_size=3, max_size=3),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_label_comes_back_as_it_was_written(labels, separator, encoding):
    text = io.StringIO()
    paths = [row[0] for row in ROWS]
    csv.writer(text, delimiter=separator).writerows([("label", "path"), *zip(labels, paths, strict=True)])
    assert listed(write("m.csv", text.getvalue().encode(encoding))).rows["label"].tolist() == labels


def test_waterbirds_with_its_preset():
    files = images(*(f"birds/001.Albatross/{number}.jpg" for number in range(12)))
    lines = [f"{n + 1},001.Albatross/{n}.jpg,{n % 2},{n // 4},{n // 2 % 2},/o/ocean/{n}.jpg" for n in range(12)]
    write("birds/metadata.csv", "\n".join(["img_id,img_filename,y,split,place,place_filename", *lines]))
    described = prepared(**YAML(typ="safe").load(PRESETS["waterbirds"])["data"] | {"source": "birds", "size": 16})
    assert described["classes"] == ["landbird", "waterbird"]
    (split,) = read_splits(OUT)
    source, test = source_rows(OUT, split).set_index("id"), test_rows(OUT, split)
    assert (source["part"].value_counts().to_dict(), len(test)) == ({"train": 4, "val": 4}, 4)
    row = source.loc["001.Albatross/6.jpg"]
    assert row[["label", "part", "meta.place"]].tolist() == ["landbird", "val", "water"]
    assert (PixelStore(OUT).take([row["key"]])[0] == read_image(files[6], 16, "crop")).all()
