"""Tables and texts as people hold them, through `check`'s flags, and every piece of advice that is given on them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data.samples import checked, images, listed, options, prepared, source_signature, write
from data.test_layouts import advice, counts, read, refusal

from causalshift.data.names import near_twins
from causalshift.inputs.kinds.table import Tables
from causalshift.inputs.kinds.text import Texts

N = np.arange(40)
INPUTS = pd.DataFrame({"score": (N * 37 % 41) / 8, "years": N * 7 % 9 + 2, "branch": np.where(N % 3, "east", "west")})
LABELS = np.where(N % 2, ">9K", "<=9K").tolist()
TEXTS = [f"Show {n} was {'warm, and very funny' if n % 2 else 'dull and far too long'}" for n in N]
FIELDS = tuple(INPUTS)


def save(path, frame, **more):
    return write(path, frame.to_csv(**{"index": False} | more))


def labels(examples):
    return examples.rows["label"].tolist()


def texts(examples):
    return [text for (text,) in examples.items()]


@pytest.mark.parametrize(
    ("name", "separator", "above"),
    [
        ("t.csv", ",", ""),
        ("t.data", ", ", "|made up\n"),
        ("t.csv", ";", "Loans;;;\n\n"),
        ("t.txt", "\t", ""),
        ("t.dat", "  ", ""),
    ],
)
def test_a_table_with_no_header_keeps_its_first_row_under_numbered_columns(name, separator, above):
    write(name, above + "".join(separator.join(row) + "\n" for row in INPUTS.assign(y=LABELS).astype(str).to_numpy()))
    assert "no header" in refusal(name) and "no header" in refusal(f"{name} --column 'label=<=9K'")
    examples = read(f"{name} {advice(refusal(name))[0]}")
    assert (labels(examples), examples.fields) == (LABELS, ("column_1", "column_2", "column_3"))
    assert "has no header" in examples.notes[0] and examples.roles == {"label": "column_4"}


def test_one_odd_cell_makes_no_header_and_repeats_make_no_data():
    rows = INPUTS.assign(label=LABELS)
    write("t.csv", "#DIV/0!,3,east,>9K\n" + rows.to_csv(index=False, header=False))
    assert labels(read("t.csv --column label=column_4")) == [">9K", *LABELS]
    assert labels(read(str(write("t.csv", rows[:4].to_csv(index=False) * 3)))) == LABELS[:4] * 3


def test_values_that_are_usual_names_make_no_header():
    votes = pd.DataFrame({"party": LABELS, "one": np.where(N % 3, "y", "n"), "two": np.where(N % 5, "n", "y")})
    save("t.data", votes, header=False)
    assert labels(read("t.data --column label=column_1")) == LABELS
    save("t.csv", votes, index=True)
    assert labels(read(f"t.csv {advice(refusal('t.csv'))[1]}")) == LABELS


@pytest.mark.parametrize("header", ["0,1,2", "400.5,401,kind", "2019,2020,kind"])
def test_a_header_of_numbers_is_a_header(header):
    write(
        "t.csv",
        f"{header}\n"
        + INPUTS.assign(branch=N % 2 if header[0] == "0" else LABELS).to_csv(None, index=False, header=False),
    )
    assert len(examples := read(f"t.csv {advice(refusal('t.csv'))[0]}")) == 40
    assert examples.fields == tuple(header.split(",")[:2])


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx"])
def test_a_column_called_hash_moves_no_heading(name):
    frame = pd.concat([pd.Series(N + 1, name="#"), INPUTS], axis=1).assign(label=LABELS, notes=None)
    frame.to_excel(name, index=False) if "xlsx" in name else save(name, frame, sep="\t" if "tsv" in name else ",")
    assert labels(read(name)) == LABELS


REVIEWS = pd.DataFrame({"review": TEXTS, "sentiment": LABELS})
ARFF = "% made up\n@RELATION r\n@attribute 'the review' string\n@attribute class {<=9K,>9K}\n\n@data\n"
PROSE = {
    "r.csv": REVIEWS.to_csv(index=False),
    "ids.csv": REVIEWS.to_csv(index_label="id"),
    "r.jsonl": REVIEWS.to_json(orient="records", lines=True),
    "r.parquet": REVIEWS.to_parquet(),
    "bare.csv": REVIEWS.to_csv(index=False, header=False),
    "Collection": "".join(f"{label}\t{text}\n" for text, label in REVIEWS.to_numpy()),
    "fast.train": "".join(f"__label__{label} {text}\n" for text, label in REVIEWS.to_numpy()),
    "last.txt": "".join(f"{text}\t__label__{label}\r\n" for text, label in REVIEWS.to_numpy()),
    "r.arff": ARFF + "".join(f"'{text}',{label}\n" for text, label in REVIEWS.to_numpy()),
}


@pytest.mark.parametrize("name", PROSE)
def test_prose_beside_classes_is_text_whatever_the_names(name):
    examples = read(str(write(name, PROSE[name])))
    assert (texts(examples), labels(examples)) == (TEXTS, LABELS)


def test_prose_needs_neither_latin_letters_nor_spaces():
    for words in ("очень хороший фильм", "这部电影非常好看"):
        save("r.csv", REVIEWS.assign(review=[f"{words} {n}" for n in N]))
        assert read("r.csv").roles == {"label": "sentiment", "text": "review"}


def test_two_columns_of_prose_or_of_classes_are_asked_about():
    save("r.csv", REVIEWS.assign(title=TEXTS[::-1]))
    assert [texts(read(f"r.csv {flag}")) for flag in advice(refusal("r.csv"))] == [TEXTS, TEXTS[::-1]]
    save("r.csv", REVIEWS.assign(shop=INPUTS["branch"]))
    assert labels(read(f"r.csv --column text=review {advice(refusal('r.csv --column text=review'))[1]}")) == LABELS


def test_lines_with_only_a_space_after_the_label_have_a_way_in():
    lines = [f"{label} {text}\n" for text, label in REVIEWS.to_numpy()]
    assert "with a tab" in refusal(str(write("t.txt", "".join(lines))))
    assert texts(read(str(write("t.tsv", "".join(line.replace(" ", "\t", 1) for line in lines))))) == TEXTS


def test_several_fasttext_labels_on_a_line_have_a_way_in():
    write("t.txt", "__label__a one\n__label__b __label__a two\n__label__b three\n")
    assert labels(read(f"t.txt {advice(read('t.txt').notes[0])[0]}")) == ["a", "a", "not a"]


def test_arff_with_quotes_gaps_and_faults():
    head = "@relation r\n@attribute a numeric\n@attribute b{'x, y',é}\n@attribute class {0,1}\n@data\n"
    examples = read(str(write("t.arff", head + "1.5, é ,0\n% aside\n?,'x, y',1\n2,\"it's\",1\n")))
    assert (list(examples.items()), labels(examples)) == ([("1.5", "é"), ("", "x, y"), ("2", "it's")], ["0", "1", "1"])
    assert "line 6: it has 2 values for 3 attributes" in refusal(str(write("t.arff", head + "1,é\n")))
    assert "sparse" in refusal(str(write("t.arff", head + "{0 1, 2 1}\n")))


def test_two_columns_json_lines_and_a_folder_with_a_figure_are_tables():
    save("t.csv", INPUTS[["score"]].assign(label=LABELS))
    write("t.jsonl", INPUTS.assign(label=LABELS).to_json(orient="records", lines=True))
    save("d/t.csv", INPUTS.assign(label=LABELS)), images("d/figure.png")
    assert [read(name).fields for name in ("t.csv", "t.jsonl", "d")] == [("score",), FIELDS, FIELDS]


def test_a_table_with_a_column_called_file_has_a_way_in():
    save("t.csv", INPUTS.assign(file=N % 4, label=LABELS))
    assert "--kind table" in refusal("t.csv") and labels(read("t.csv --kind table")) == LABELS


@pytest.mark.parametrize(("parts", "layout"), [(("train/", "test/"), "<split>/<class>/"), (("", ""), "<class>/")])
def test_texts_in_class_folders(parts, layout):
    for n in N:
        write(f"d/{parts[int(n >= 30)]}{'pos' if n % 2 else 'neg'}/{n:02}.txt", TEXTS[n] + "\r\n")
    write("d/README", "About"), write(f"d/{parts[0]}unsup/0.txt", "No label"), write(f"d/{parts[0]}urls.txt", "x")
    examples = read("d")
    assert examples.layout == f"folders, as {layout}<text>" and counts(examples) == {"neg": 20, "pos": 20}
    assert all(
        ("warm" in text) == (label == "pos") for text, label in zip(texts(examples), labels(examples), strict=True)
    )
    assert sorted(texts(examples)) == sorted(TEXTS)
    assert not parts[0] or counts(examples, "split") == {"train": 30, "test": 10}
    assert len(Texts().listed(options(f"d/{parts[0]}"), labelled=False)) == (31 if parts[0] else 41)
    before = source_signature(options("d", kind="text"))
    write(f"d/{parts[0]}pos/01.txt", b"\x81\x8d\x8f")
    assert source_signature(options("d", kind="text")) != before
    assert list(read("d").unreadable) == [f"{parts[0]}pos/01.txt"]


def test_texts_in_no_class_folders_get_advice_on_texts():
    files = [write(f"d/{n}.txt", TEXTS[n]) for n in range(12)]
    assert "a folder for each class, or save them as a table" in refusal("d") and "image" not in refusal("d")
    for n, file in enumerate(files):
        write(f"d/{'ab'[n % 2]}/{n}.txt", file.read_text()), file.unlink()
    assert counts(read("d")) == {"a": 6, "b": 6}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("inputs", [INPUTS, pd.DataFrame({"review": TEXTS})], ids=["table", "text"])
def test_a_test_table_is_a_part_if_it_has_labels(inputs, suffix):
    def parts(train, test):
        for part, frame in (("train", train[:30]), ("test", test[30:])):
            write(f"d/{part}.{suffix}", frame.to_csv(index=False) if suffix == "csv" else frame.to_parquet())
        return read("d")

    write("d/sample_submission.csv", "id,target\n1,0\n")
    whole = inputs.assign(target=LABELS)
    examples = parts(whole, whole.iloc[:, ::-1] if suffix == "csv" else whole)
    assert counts(examples, "split") == {"train": 30, "test": 10} and examples.rows["id"].is_unique
    assert sorted(zip(examples.items(), labels(examples), strict=True)) == sorted(
        zip(read(str(save("t.csv", whole))).items(), LABELS, strict=True)
    )
    for train in (whole, inputs.assign(Repaid=LABELS)):
        examples = parts(train, inputs)
        assert labels(examples) == LABELS[:30]
        assert any("(10 rows), which has no labels" in note for note in examples.notes)


def test_parts_that_differ_are_asked_about():
    whole = INPUTS.assign(Class=N % 3, Repaid=LABELS)
    save("d/train.csv", whole), save("d/test.csv", whole.drop(columns="Repaid"))
    assert labels(read(f"d {advice(refusal('d'))[0]}")) == LABELS
    save("d/test.csv", whole.assign(Repaid="?"))
    assert labels(read("d --column label=Repaid")) == LABELS
    save("d/train_2.csv", whole)
    assert "Name one of them" in refusal("d") and len(read("d/train.csv")) == 40


def test_two_plausible_labels_are_asked_about_and_a_project_keeps_the_first():
    save("t.csv", INPUTS.rename(columns={"branch": "Class"}).assign(target=LABELS))
    assert [read(f"t.csv {flag}").roles["label"] for flag in advice(refusal("t.csv"))] == ["Class", "target"]
    described = prepared("t.csv", kind="table")
    assert described["classes"] == ["east", "west"] and described["notes"][0].startswith("Warning: ")
    assert Tables().files(options("t.csv")) == [Path("t.csv")]


@pytest.mark.parametrize("other", [{"category": N % 3}, {"class_name": LABELS}, {"y": N / 3}, {"x": N % 4, "y": N % 3}])
def test_a_column_that_is_no_rival_to_the_label_raises_no_question(other):
    examples = read(str(save("t.csv", INPUTS.assign(label=N % 2, **other))))
    assert examples.roles == {"label": "label"} and not examples.questions


def test_near_twin_classes_get_a_warning_whose_advice_joins_them(capsys):
    save("t.csv", INPUTS.assign(label=[name + "." * (n > 25) for n, name in enumerate(LABELS)]))
    assert "\nWarning: These are separate classes" in checked(capsys, "t.csv", kind="table")[1]
    names = json.loads(read("t.csv").notes[-1].partition("data.names to ")[2].rstrip("."))
    examples = listed("t.csv", kind="table", names=names)
    assert (labels(examples), examples.notes) == (LABELS, [])
    assert near_twins(["not spam", "not_spam", "'a'", "a", "01", "1"]) == [
        ["01", "1"],
        ["'a'", "a"],
        ["not spam", "not_spam"],
    ]
    assert not near_twins(
        ["A+", "A-", "A", "-1", "1", "1.5", "15", "1-5", "C", "C#", ">5", "<5", ".", "!", "a", "0.5", "5"]
    )
