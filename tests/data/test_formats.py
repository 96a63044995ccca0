"""Encodings, workbooks, HEIC and DICOM; and names that are easily taken for something else."""

import importlib.util
import io
import os
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from data.samples import checked, images, listed, options, source_signature, write
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pillow_heif import from_pillow
from pydicom.dataset import Dataset

from causalshift import CausalShiftError
from causalshift.cli import main
from causalshift.config.params import load_params
from causalshift.data.readers.images import read_image
from causalshift.data.readers.text_files import read_text
from causalshift.inputs.kinds.text import Texts

TEXT = "text,label\nLe café,réussi\nUn thé,raté\n"


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.text("aé猫ßЖ€ ,\n", min_size=1, max_size=8), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_files_come_back_as_written_however_short(tmp_path_factory, text, encoding):
    path, notes = write(tmp_path_factory.getbasetemp() / "short.csv", text.encode(encoding)), []
    assert (read_text(path, None, notes), bool(notes)) == (text, encoding == "utf-16")


def test_check_names_an_encoding_that_is_not_utf_8_and_the_option_overrules_it(capsys):
    write("t.csv", TEXT.encode() + b"Un th\xe9,bof\n")
    said = checked(capsys, "t.csv", kind="text")[1]
    assert "read as windows-1252" in said and "cafÃ©" in said and "`--encoding utf-8`" in said
    assert "line 4 is not utf-8" in checked(capsys, "t.csv", kind="text", encoding="utf-8")[1]
    for name, content in (("t.csv", "text,label\nда,кот"), ("t.jsonl", '{"text": "да", "label": "кот"}')):
        examples = listed(write(name, content.encode("cp1251")), kind="text", encoding="cp1251")
        assert (examples.rows["label"].tolist(), examples.notes) == (["кот"], [])
    with pytest.raises(SystemExit, match="'base64' is not an encoding"):
        main(["check", "t.csv", "--encoding", "base64"])


def test_one_column_keeps_every_row():
    write("t.csv", "text\nfirst\n\nthird\ntext\nfifth\n\n")
    texts = Texts().listed(options("t.csv"), labelled=False).items()
    assert [text for (text,) in texts] == ["first", "", "third", "text", "fifth"]


def workbook():
    book = openpyxl.Workbook()
    book.create_sheet("Notes").append(["Read me first"])
    sheet = book.create_sheet("Reviews")
    for row in (["Reviews"], [], ["text", "label"], ["good, really", 1], ["bad", "007"], ["Total", 8]):
        sheet.append(row)
    book.save("t.xlsx")


def test_a_workbooks_longest_sheet_is_read_without_its_total():
    workbook()
    examples = listed("t.xlsx", kind="text")
    assert (list(examples.items()), examples.rows["label"].tolist()) == ([("good, really",), ("bad",)], ["1", "007"])
    assert examples.notes[0] == "Read the sheet 'Reviews' of t.xlsx, and not 'Notes'." and "totals" in examples.notes[1]
    with pytest.raises(CausalShiftError, match="as a workbook"):
        listed(write("t.xlsx", Path("t.xlsx").read_bytes()[:900]), kind="text")


def dicom(values, shown="MONOCHROME2", **tags):
    stored = Dataset()
    stored.set_pixel_data(values, shown, 12 if values.dtype != np.uint8 else 8)
    stored.update({"SOPClassUID": "1.2.840.10008.5.1.4.1.1.7", **tags})
    stored.save_as(stream := io.BytesIO(), enforce_file_format=True)
    return stream.getvalue()


def heic():
    from_pillow(Image.new("RGB", (64, 64), (200, 30, 60))).save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("shown", "tags", "expected"),
    [
        ("MONOCHROME2", {}, [0, 85, 170, 255]),
        ("MONOCHROME1", {}, [255, 170, 85, 0]),
        (
            "MONOCHROME2",
            {"RescaleSlope": 1, "RescaleIntercept": -1000, "WindowCenter": [400, 9], "WindowWidth": [1001, 9]},
            [0, 26, 255, 255],
        ),
    ],
)
def test_dicom_is_shown_as_a_viewer_shows_it(shown, tags, expected):
    values = np.array([[0, 1000], [2000, 3000]], np.uint16)
    assert read_image(dicom(values, shown, **tags), 2)[..., 0].ravel().tolist() == expected


def test_heic_and_colour_dicom_keep_their_colours():
    for content in (heic(), dicom(np.full((2, 2, 3), (200, 30, 60), np.uint8), "RGB")):
        assert read_image(write("photo.jpg", content), 2)[0, 0].tolist() == pytest.approx([200, 30, 60], abs=3)
    for content in (heic()[:300], dicom(np.ones((9, 9), np.uint16))[:-20], b"not a scan"):
        with pytest.raises(CausalShiftError, match=r"Cannot read scan\.dcm"):
            read_image(write("scan.dcm", content), 2)


def test_without_an_extra_the_message_names_it(monkeypatch):
    workbook()
    readers = {
        "heic": lambda content=heic(): read_image(content, 2),  # noqa: B008
        "dicom": lambda: read_image(dicom(np.ones((2, 2), np.uint16)), 2),
        "excel": lambda: listed("t.xlsx", kind="text"),
    }
    find = importlib.util.find_spec
    absent = ("pillow_heif", "pydicom", "openpyxl")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *more: None if name in absent else find(name, *more))
    for extra, reader in readers.items():
        with pytest.raises(CausalShiftError, match=rf"needs an extra: pip install 'causalshift\[{extra}\]'") as error:
            reader()
        assert "damaged" not in str(error.value)


def test_a_new_name_for_one_spelling_leaves_the_other_its_own():
    write("t.csv", "text,label\nx,a\ny,A\nz,b\nw,B")
    names = {"label": {"a": "small", "A": "capital", "b": "bee"}}
    assert listed("t.csv", kind="text", names=names).rows["label"].tolist() == ["small", "capital", "bee", "bee"]
    with pytest.raises(CausalShiftError, match="'AB' could become 'one', 'two'"):
        listed(write("t.csv", "text,label\nx,AB"), kind="text", names={"label": {"ab": "one", "Ab": "two"}})


def test_names_that_look_like_numbers_keep_their_spelling():
    text = "data: {holdout: [01, 2020-01-02], size: 032, names: {label: {1.1: 1e3, 1.10: 0x1F}}}\nseeds: [01]\n"
    params = load_params(write("params.yaml", text + "train: {learning_rate: 1e-3}\nfindings: {keep: 1.50}"))
    assert params.data.holdout == ("01", "2020-01-02") and params.findings.keep == ("1.50",)
    assert params.data.names == {"label": {"1.1": "1e3", "1.10": "0x1F"}}
    assert (params.data.size, params.seeds, params.train.learning_rate) == (32, (1,), 0.001)
    images(*(f"d/{domain}/{label}/1.png" for domain in ("01", "1") for label in ("1.1", "1.10")))
    main(["init", "p", "--data", "d", "-S", "data.holdout=[01]", "-S", "data.names={label: {1.1: a, 1.10: b}}"])
    data = load_params(Path("p/params.yaml")).data
    assert (data.holdout, data.names) == (("01",), {"label": {"1.1": "a", "1.10": "b"}})


def test_the_signature_sees_two_like_files_swapped():
    cat, dog = write("data/cat/1.png", b"a"), write("data/dog/1.png", b"b")
    for file in (cat, dog):
        os.utime(file, ns=(1, 1))
    before = source_signature(options())
    cat.rename("aside"), dog.rename(cat), Path("aside").rename(dog)
    assert source_signature(options()) != before
