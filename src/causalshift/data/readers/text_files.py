"""A user's file as text: unpacked, decoded, or a workbook's sheet as CSV."""

import csv
import gzip
import importlib.util
import io
import re
import warnings
import zipfile
import zlib
from pathlib import Path

from causalshift.errors import CausalShiftError

MAX_TEXT_BYTES = 2**29
START = 2**16
WORKBOOKS = (".xlsx", ".xlsm")


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz. No more than the limit is ever unpacked."""
    if path.stat().st_size > MAX_TEXT_BYTES or len(content := _first(path, MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise _too_large(path)
    return content


def _too_large(path: Path) -> CausalShiftError:
    return CausalShiftError(f"{path} holds more than the limit of {MAX_TEXT_BYTES // 2**20} MB. Use Parquet.")


def _first(path: Path, count: int) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            return stream.read(count)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CausalShiftError(f"{path} is cut short, damaged or not gzip: {error}.") from error


def read_start(path: Path) -> str:
    """Enough of a file to see its header. The usual column names are ASCII, so all else is dropped undecoded."""
    if path.suffix.lower() in WORKBOOKS:
        return _sheet(path, [], START)
    return _first(path, START).decode("ascii", "ignore").replace("\0", "")


def read_text(path: Path, encoding: str | None, notes: list[str]) -> str:
    """By its byte order mark, or as UTF-8, or else as Windows-1252. `notes` gains one unless it was UTF-8."""
    if path.suffix.lower() in WORKBOOKS:
        return _sheet(path, notes, MAX_TEXT_BYTES)
    content = read_bytes(path)
    if encoding or not content:
        try:
            return content.decode(encoding or "utf-8").removeprefix("\ufeff")
        except UnicodeError as error:
            line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise CausalShiftError(f"{path}, line {line} is not {encoding}. Mend it, or name another.") from error
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text, found = decoded.unicode_markup or "", decoded.original_encoding or ""
    if decoded.contains_replacement_characters or not found.startswith(("utf", "windows-1252")):
        raise CausalShiftError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8, or name its encoding with "
            "--encoding (data.encoding)."
        )
    if text and found != "utf-8":
        odd = re.search(r"[^\0-\x7f]", text)
        seen = f", which gives {text[max(odd.start() - 8, 0) : odd.end() + 8]!r}" if odd else ""
        notes.append(
            f"{path.name} is not UTF-8, and was read as {found}{seen}. If that is wrong, name its "
            "encoding with --encoding (data.encoding). If it should be UTF-8, `--encoding utf-8` finds the faulty line."
        )
    return text


def _sheet(path: Path, notes: list[str], most: int) -> str:
    """A workbook's table as CSV, up to about `most` letters."""
    if not importlib.util.find_spec("openpyxl"):
        raise CausalShiftError(f"{path} is a workbook, which needs an extra: pip install 'causalshift[excel]'")
    from causalshift.data.readers.workbooks import sheet_rows

    text = io.StringIO()
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
                raise _too_large(path)
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            for row in sheet_rows(stream, path, notes, glance=most == START):
                csv.writer(text).writerow(row)
                if text.tell() > most:
                    break
    except (CausalShiftError, PermissionError):
        raise
    except Exception as error:  # a damaged workbook raises whatever its zip or XML parser does
        raise CausalShiftError(f"Cannot read {path} as a workbook ({error}). Save the sheet as CSV UTF-8.") from error
    if text.tell() > MAX_TEXT_BYTES:
        raise _too_large(path)
    return text.getvalue()
