"""Merged cells, formulas and escapes in workbooks."""

import csv
import io
import zipfile

import openpyxl
import pytest

from causalshift import CausalShiftError
from causalshift.data.readers.text_files import read_start, read_text

STRINGS = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"


@pytest.fixture
def read(tmp_path):
    """The rows and notes of a workbook. `edits` change its XML into what other programs write."""

    def read(rows, merged=(), edits=(), strings=""):
        book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
        for row in rows:
            book.active.append(row)
        for area in merged:
            book.active.merge_cells(area)
        book.save(stream := io.BytesIO())
        with zipfile.ZipFile(stream) as before, zipfile.ZipFile(path, "w") as after:
            for name in before.namelist():
                text = before.read(name).decode().replace("<v></v>", "<v />").replace("<v/>", "<v />")
                for old, new in edits:
                    text = text.replace(old, new)
                after.writestr(name, text)
            after.writestr("xl/own.xml", f'<sst xmlns="{openpyxl.xml.constants.SHEET_MAIN_NS}">{strings}</sst>')
        assert read_start(path)
        text = read_text(path, None, notes := [])
        return ["|".join(row).rstrip("|") for row in csv.reader(io.StringIO(text, newline=""))], notes

    return read


def test_a_merged_cell_fills_its_rows_and_columns(read):
    rows = [["text", "label", "a", "b"], ["x", "cat", 0, 2], ["y", None, "none"], ["z", "dog", None, 3]]
    found, (note,) = read(rows, ["B2:B3", "C3:D3"])
    assert found[1:] == ["x|cat|0|2", "y|cat|none|none", "z|dog||3"]
    assert "t.xlsx has merged cells" in note and "'B2:B3', 'C3:D3'" in note


def test_but_makes_no_header_of_a_title_and_no_copy_of_a_tall_row(read):
    rows = [["Survey"], ["In", None, "Out"], ["text", "age", "label"], ["x", 1, "cat"], [], ["Part two"]]
    found, notes = read(rows, ["A1:C1", "A2:B2", "A4:A5", "B4:B5", "C4:C5", "A6:C6"])
    assert (found, notes) == (["Survey", "In||Out", "text|age|label", "x|1|cat", "", "Part two"], [])


def test_a_formula_with_no_saved_value_is_noted_and_a_column_of_them_refused(read):
    found, (note,) = read([["a", "b"], [1, 2], [3, "=A3"]])
    assert found[2] == "3" and "1 formula with no saved value, read as empty: 'B3'" in note
    with pytest.raises(CausalShiftError, match=r"t\.xlsx: column B has 2 formulas with no saved value\. Open it"):
        read([["a", "b"], [1, "=A2"], [3, "=A3"]])


def test_saved_values_are_read_but_not_xlsxwriters_zeros(read):
    rows, zeros = [["a", "b"], [1, "=A2"], [3, "=A3"]], ("<v />", "<v>0</v>")
    assert read(rows, edits=[zeros, ('fullCalcOnLoad="1"', "")]) == (["a|b", "1|0", "3|0"], [])
    assert read(rows, edits=[('"><f>', '" t="str"><f>')]) == (["a|b", "1", "3"], [])
    with pytest.raises(CausalShiftError, match="no saved value"):
        read(rows, edits=[zeros])


def test_escapes_are_undone_once(read):
    assert read([["a_x000D_\nb", "_xD83D__xDE00_", "_x005F_x000D_"]])[0] == ["a\r\nb|😀|_x000D_"]
    edits = [
        ('t="n"', 't="s"'),
        ("<Override", f'<Override PartName="/xl/own.xml" ContentType="{STRINGS}"/><Override'),
    ]
    strings = "<si><t>a_x000D_b</t></si><si><t>pos_x005F_x0041_</t></si>"
    assert read([[0, 1]], edits=edits, strings=strings)[0] == ["a\rb|pos_x0041_"]
