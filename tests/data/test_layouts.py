"""Data sets shaped as public ones are, through `check`, and every piece of advice that it gives on them."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from data.samples import images, write

from causalshift import CausalShiftError
from causalshift.cli import _parser, main
from causalshift.cli.flags import data_of
from causalshift.config.params import load_params
from causalshift.data.listing import list_examples
from causalshift.inputs.kinds.registry import kind_of

ABC = {"a": 2, "b": 2, "c": 2}


def read(words):
    options = data_of(_parser().parse_args(["check", *shlex.split(words)]), holdout=())
    return list_examples(kind_of(options), options)


def counts(examples, column="label"):
    return dict(Counter(examples.rows[column]))


def refusal(words):
    with pytest.raises(CausalShiftError) as error:
        read(words)
    return str(error.value)


def advice(message):
    return re.findall(r"`(--[^`]+)`", message)


def numbered(*folders, count=6, start=0):
    return images(*(f"d/{folder}/{n}.png" for folder in folders for n in range(start, start + count)))


def labels(path, name="{}.png", header="image_id,label", count=6, more=""):
    write(path, "\n".join([header, *(f"{name.format(n)},{'abc'[n % 3]}{more}" for n in range(count))]))


@pytest.mark.parametrize("name", ["{}.png", "{}", "00{}", "train_images/{}.png", "/kaggle/input/train_images/{}.png"])
@pytest.mark.parametrize("source", ["d", "d/train.csv", "d/train_images", "d/train_images --labels d/train.csv"])
def test_a_competitions_table_labels_its_training_images_alone(source, name):
    numbered("train_images", "test_images")
    labels("d/train.csv", name, "image_id,label,age", more=",50")
    labels("d/sample_submission.csv")
    write("d/test.csv", "image_id\n0.png\n1.png\n2.png")
    examples = read(source)
    assert counts(examples) == ABC
    assert {Path(place).parent.name for place in examples.locations} == {"train_images"}


@pytest.mark.parametrize("table", ["metadata.jsonl", "labels.parquet", "meta/labels.xlsx", "labels.txt", "l.csv.gz"])
def test_a_table_in_any_format_overrules_batches(table):
    frame = pd.DataFrame({"file_name": [f"batch{n // 3}/{n}.png" for n in range(6)], "label": list("abcabc")})
    images(*("d/" + frame["file_name"]))
    path = write(f"d/{table}", "")
    {
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".parquet": lambda: frame.to_parquet(path),
        ".xlsx": lambda: frame.to_excel(path, index=False, startrow=2),
        ".txt": lambda: frame.to_csv(path, sep=" ", index=False, header=False),
        ".gz": lambda: frame.to_csv(path, index=False),
    }[path.suffix]()
    assert counts(read("d")) == counts(read(str(path) + " --root d")) == ABC
    assert path in read("d").files


def test_a_table_for_each_part_with_a_column_for_each_class():
    for part, count in (("train", 6), ("valid", 3), ("test", 3)):
        numbered(part, count=count)
        rows = (f"{n}.png, {int(n % 3 == 0)}, {int(n % 3 == 1)}, {int(n % 3 == 2)}" for n in range(count))
        write(f"d/{part}/_classes.csv", "\n".join(["filename, a, b, c", *rows]))
    assert counts(read("d")) == {"a": 4, "b": 4, "c": 4}
    assert counts(read("d"), "split") == {"train": 6, "val": 3, "test": 3}
    assert counts(read("d/train")) == ABC
    write("d/train/_classes.csv", "filename,a,b\n0.png,1,1\n1.png,0,1\n2.png,0,0")
    (flag,) = advice(refusal("d/train"))
    assert counts(read(f"d/train {flag}")) == {"1": 2, "0": 1}


def test_tables_in_folders_of_their_own_are_domains():
    for site in ("leeds", "york"):
        numbered(f"{site}/images")
        labels(f"d/{site}/labels.csv", "{}")
    assert counts(read("d --labels d"), "domain") == {"leeds": 6, "york": 6}
    assert counts(read(f"d {advice(refusal('d'))[0]}"), "domain") == {"leeds": 6, "york": 6}


def test_in_a_table_of_inputs_only_columns_with_the_labels_name_are_one_hot():
    write("t.csv", "age,sex_f,sex_m,pay_low,pay_high\n30,1,0,1,0\n41,0,1,1,0\n57,0,1,0,1")
    assert "no label column" in refusal("t.csv")
    examples = read("t.csv --column label=pay")
    assert (examples.rows["label"].tolist(), examples.fields) == (["low", "low", "high"], ("age", "sex_f", "sex_m"))


def test_spaced_text_whose_header_does_not_name_the_files():
    numbered("faces", count=4)
    write("d/attributes.txt", "4\nBlond Male Young \n0.png -1  1  1\n1.png  1 -1  1\n2.png -1 -1  1\n3.png -1  1 -1\n")
    for source in ("d/attributes.txt --root d/faces", "d"):
        assert read(f"{source} --column label=Blond").rows["label"].tolist() == ["-1", "1", "-1", "-1"]


def test_paths_are_built_from_columns_by_a_pattern_that_is_given_or_plain_to_see():
    rows = [(n // 2, 96 * n, "ab"[n % 2]) for n in range(6)]
    files = images(*(f"d/patches/patient_{patient:03}/patch_x_{x}.png" for patient, x, _ in rows))
    write("d/metadata.csv", "\n".join(["patient,x,label", *(",".join(map(str, row)) for row in rows)]))
    for flags in ("", "--path-pattern 'patches/patient_{patient:03}/patch_x_{X}.png'"):
        assert read(f"d {flags}").locations == list(map(str, files))
    assert "no column 'y'" in refusal("d --path-pattern {y}.png")


def test_two_ways_to_build_paths_are_both_shown():
    images(*(f"d/tile_{x}_{y}.png" for x in range(2) for y in range(2)))
    write("d/metadata.csv", "x,y,label\n0,0,a\n0,1,b\n1,0,a\n1,1,a")
    rows = [read(f"d {flag}").rows for flag in advice(refusal("d"))]
    assert [each["id"][each["label"] == "b"].item() for each in rows] == ["tile_0_1.png", "tile_1_0.png"]


def test_labels_in_file_names():
    images(*(f"d/train/{name}_{n}.png" for name in ("great_dane", "pug") for n in range(3)), "d/test/1.png")
    (flag,) = advice(refusal("d"))
    examples = read(f"d {flag}")
    assert counts(examples) == {"great_dane": 3, "pug": 3} and "'test/1.png'" in examples.notes[0]
    assert "'great_dane' or as 'great'" in refusal("d --name-pattern {label}_{_}")
    assert "fits no image" in refusal("d --name-pattern {label}-{#}")
    images("e/cat/north-1.png", "e/dog/south-1.png")
    assert read("e --name-pattern {domain}-{#}").rows[["label", "domain"]].values.tolist()[1] == ["dog", "south"]


@pytest.mark.parametrize(
    ("folders", "parts", "domains", "noted"),
    [
        ("seg_train/{} seg_test/{}", "train test", "all", None),
        ("seg_train/seg_train/{} seg_test/seg_test/{} seg_pred/seg_pred", "train test", "all", "seg_pred"),
        ("TrainSet/images/{} valid2017/images/{}", "train val", "all", None),
        ("train/{} test", "train", "all", "'test'"),
        ("train/{}/images val/{}/images test/images", "train val", "all", "'test'"),
        ("train/{} test/unknown", "train", "all", "'test'"),
        ("sun_train/{} sun_test/{} rain_train/{} rain_test/{}", "train test", "sun rain", None),
        ("{}_train {}_test", "train test", "all", None),
        ("{}/train {}/test", "train test", "all", None),
        ("{}/images {}/masks", "", "all", "masks"),
        ("{}/CT {}/Mask", "", "all", "masks"),
        ("trainval/{} test/{}", "train test", "all", None),
        ("images/{} labels/{}", "", "all", "masks"),
        ("x/train/{} x/test/{} x/ground_truth/{}", "train test", "x", "masks"),
        ("{}/batch1 {}/batch2", "", "all", "further down"),
        ("batch1/{} batch2/{}", "", "batch1 batch2", "read as domains"),
        ("east/{} west/{} test/{}", "", "east west test", "read as domains"),
    ],
)
def test_parts_containers_and_masks_are_neither_classes_nor_domains(folders, parts, domains, noted):
    numbered(*{folder.format(label) for folder in folders.split() for label in ("cat", "dog")}, count=2)
    examples = read("d")
    assert set(counts(examples)) == {"cat", "dog"}
    assert (set(examples.rows.get("split", ())), set(examples.rows["domain"])) == (
        set(parts.split()),
        set(domains.split()),
    )
    assert noted in examples.notes[0] if noted else not examples.notes
    for flag in advice(" ".join(examples.notes)):
        assert (set(counts(again := read(f"d {flag}"))), set(again.rows["domain"])) == ({"cat", "dog"}, {"all"})


@pytest.mark.parametrize(
    "classes", ["bus train", "mask no_mask", "masks no_masks", "bullet_train test_tube cat dog owl"]
)
@pytest.mark.parametrize("above", ["", "train/", "east/"])
def test_classes_may_have_such_names(classes, above):
    numbered(*(above + name for name in classes.split()), count=2)
    assert counts(read("d")) == dict.fromkeys(classes.split(), 2)


def test_masks_beside_their_images_and_a_folder_that_repeats_the_parts():
    for file in images(*(f"d/x/{part}/{label}/{part}.png" for part in ("train", "crossval", "test") for label in "ab")):
        write(f"d/x/full/{file.parent.name}/{file.name}", file.read_bytes())
    assert counts(read("d"), "split") == {"train": 2, "val": 2, "test": 2}
    images("d/x/train/a/train_mask.png")
    assert counts(read("d")) == counts(read("d --levels domain split label")) == {"a": 3, "b": 3}


@pytest.mark.parametrize(
    ("folders", "readings"),
    [
        ("train/a train/b test/a test/b extra/a extra/b", [("a b", "all"), ("a b", "train test extra")]),
        ("a/p1 a/p2 b/p3 b/p4", [("a b", "all"), ("p1 p2 p3 p4", "a b")]),
        ("part1 part2", [("part1 part2", "all")]),
        ("train test", []),
        ("images masks", []),
    ],
)
def test_where_folders_are_unclear_each_flag_gives_its_reading(folders, readings):
    numbered(*folders.split(), count=2)
    found = [read(f"d {flag}").rows for flag in advice(refusal("d"))]
    assert [(set(rows["label"]), set(rows["domain"])) for rows in found] == [
        (set(classes.split()), set(domains.split())) for classes, domains in readings
    ]


@pytest.mark.parametrize("table", ["d/labels.csv", "labels.csv"])
def test_a_table_and_class_folders_must_agree(table):
    numbered("x", count=3)
    numbered("y", count=3, start=3)
    write(table, "file,label\n" + "".join(f"{n}.png,{n // 3}\n" for n in range(6)))
    assert counts(examples := read("d")) == {"x": 3, "y": 3}
    assert counts(read(f"d {advice(examples.notes[-1])[0]}")) == {"0": 3, "1": 3}
    labels(table)
    assert [counts(read(f"d {flag}")) for flag in advice(refusal("d"))] == [ABC, {"x": 3, "y": 3}]


def test_a_label_column_of_another_name_is_taken_or_asked_about():
    numbered("x", count=3)
    numbered("y", count=3, start=3)
    labels("d/info.csv", header="file,diagnosis")
    assert [counts(read(f"d {flag}")) for flag in advice(refusal("d"))] == [ABC, {"x": 3, "y": 3}]
    labels("d/info.csv", header="file,scanner")
    assert counts(read("d")) == {"x": 3, "y": 3}
    images(*(f"e/train/{n}.png" for n in range(6)))
    labels("e/labels.csv", "{}", "id,breed")
    assert counts(read("e")) == ABC


@pytest.mark.parametrize("header", ["", "id label\n"])
def test_spaced_lists_of_bare_ids_and_one_that_repeats_them(header):
    numbered("images")
    for name, numbers in (("train", range(4)), ("val", range(4, 6)), ("all", range(6))):
        write(f"d/{name}.txt", header + "".join(f"{n} {'abc'[n % 3]}\n" for n in numbers))
    assert (counts(read("d")), counts(read("d"), "split")) == (ABC, {"train": 4, "val": 2})


def test_an_archive_that_holds_itself_again():
    for file in numbered("train/a", "train/b", "test/a", "test/b", count=1):
        write(Path("d/d", *file.parts[1:]), file.read_bytes())
    assert counts(read("d"), "split") == {"train": 2, "test": 2}


def test_two_tables_or_two_folders_for_one_image_are_both_shown():
    numbered("small", "large")
    labels("d/labels.csv")
    roots = advice(refusal("d/labels.csv"))
    assert [Path(read(f"d/labels.csv {flag}").locations[0]).parent.name for flag in roots] == ["large", "small"]
    labels("d/small/first.csv")
    labels("d/small/second.csv", count=3)
    assert [len(read(f"d/small {flag}")) for flag in advice(refusal("d/small"))] == [6, 3]


def test_tables_that_label_no_images_leave_class_folders_alone():
    numbered("cat", "dog")
    write("d/classes.csv", "id,label\n0,cat\n1,dog")
    write("d/README.txt", "Pets.\nSee cat/1.png for one.\nThanks.")
    write(
        "predictions.csv",
        "path,prediction\n" + "".join(f"d/{pet}/{n}.png,cat\n" for pet in ("cat", "dog") for n in range(6)),
    )
    assert len(read("d").notes) == 1 and Path("predictions.csv") not in read("d").files
    write("d/metadata.jsonl", json.dumps({"file_name": "cat/0.png", "text": "a cat"}))
    assert counts(read("d")) == {"cat": 6, "dog": 6}


@pytest.mark.parametrize(
    ("cells", "after"),
    [
        (["None", "Mass", "Fluid|Mass", "Mass|Node"], {"Mass": 3, "not Mass": 1}),
        (["haze", "road", "haze road", "clear"], {"haze": 2, "not haze": 2}),
        (["['a']", "['a', 'b']", "['b']"], {"a": 2, "not a": 1}),
        (["0.0", "0.1", "0.1667", "0.5", "1"], {"0": 3, "1": 2}),
        (["0", "0,25", "0,75", "1"], {"0": 2, "1": 2}),
        (["hot dog", "dog", "red car", "red bus", "blue bus"], None),
        (["1", "2", "3", "4", "5"], None),
    ],
)
def test_several_labels_and_scores_get_their_remedy(cells, after):
    pd.DataFrame({"text": "words", "label": cells}).to_csv("t.csv", index=False)
    flags = advice(" ".join(read("t.csv").notes))
    assert [counts(read(f"t.csv {flag}")) for flag in flags] == [after] * bool(after)


def test_a_remedy_that_does_not_fit_is_refused():
    write("t.csv", "text,label\nx,cat\ny,dog")
    assert "line 2: the label 'cat' is not a number" in refusal("t.csv --threshold 1")
    assert "Did you mean 'cat'" in refusal("t.csv --positive cats")
    write("t.jsonl", json.dumps({"text": "x", "labels": ["a", "b"]}))
    assert "'labels' holds lists" in refusal("t.jsonl")


def test_init_takes_the_flags_that_check_advises():
    images(*(f"d/{name}.{n}.png" for name in ("cat", "dog") for n in range(4)))
    assert main(["init", "project", "--data", "d", *shlex.split(advice(refusal("d"))[0])]) == 0
    options = load_params(Path("project/params.yaml")).data
    assert counts(list_examples(kind_of(options), options)) == {"cat": 4, "dog": 4}
