"""Text files of `path label` lines, as PACS, DomainNet and Office-Home publish their splits."""

import re
from pathlib import Path

import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.examples import Table, refuse_many_rows
from causalshift.data.names import PARTS, encodable, fold, part_of
from causalshift.data.readers.class_folders import level_columns
from causalshift.data.readers.columns import USUAL, column_key
from causalshift.data.readers.folders import IMAGE_SUFFIXES, is_container
from causalshift.data.readers.text_files import read_text
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

# The path ends at the last image suffix, so that both it and the label may hold spaces.
_LINE = re.compile(
    rf'"?(?P<path>.*(?:{"|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))}))"?(?:[\s,;]+"?(?P<label>.*?)"?)?', re.I
)
_SEVERAL_VALUES = re.compile(r".*\t.*|[-\d.]+([\s,;]+[-\d.]+)+")


def part_in_name(name: str) -> tuple[str, str | None]:
    """What comes before a word such as train in a file's name, and that word: ("art_painting", "train")."""
    for word in re.finditer(r"[^\W_]+", name):
        if fold(word[0]) in PARTS:
            return name[: word.start()].rstrip("_-. "), PARTS[fold(word[0])]
    return name, None


def read_lists(source: Path, files: list[Path], options: DataOptions) -> Table:
    """One list, or a folder of them. A label is a name, even when it is a number."""
    found: dict[Path, pd.DataFrame] = {}
    notes: list[str] = []
    for file in files:
        text = read_text(file, options.encoding, notes)
        if not (lines := _read_list(file, text, f"{encodable(file.name)} " if file != source else "")).empty:
            found[file] = lines
            refuse_many_rows(sum(map(len, found.values())), source)
    if not found:
        raise CausalShiftError(
            f"There are no images in {source}, no header with a path column, and no lines such as `dog/1.jpg dog`."
        )
    named = {file: part_in_name(encodable(file.stem)) for file in found}
    if any(part for _, part in named.values()):
        found = {file: lines.assign(split=named[file][1] or named[file][0]) for file, lines in found.items()}
    if len({fold(prefix) for prefix, _ in named.values()}) > 1 and all(prefix for prefix, _ in named.values()):
        found = {file: lines.assign(domain=named[file][0]) for file, lines in found.items()}
    table = Table(source, pd.concat(found.values()), notes)
    if others := [file.name for file in files if file not in found]:
        table.notes.append(f"Left out {counted(len(others), 'text file')} with no list of images: {some(others, 3)}.")
    _drop_whole_domain_tests(table)
    _add_folders(table, options.levels)
    return table


def _read_list(file: Path, text: str, where: str) -> pd.DataFrame:
    lines = text.splitlines()
    refuse_many_rows(len(lines), file)
    rows: dict[str, tuple[str, str]] = {}
    faults = []
    for number, line in enumerate(map(str.strip, lines), 1):
        match = _LINE.fullmatch(line)
        if match and not line.startswith("# "):
            label = match["label"] or ""
            if _SEVERAL_VALUES.fullmatch(label):
                raise CausalShiftError(
                    f"{file}, line {number} has several values after the path: {label!r}. Keep one label, or add a "
                    "first line that names the columns."
                )
            rows[f"{where}line {number}"] = (match["path"], label)
        elif line and not line.startswith("#") and column_key(line.split()[0]) not in map(column_key, USUAL["path"]):
            faults.append(f"line {number} is not an image's path and a label: {line[:80]!r}")
    if rows and faults:
        raise CausalShiftError(f"{file}, {faults[0]}. Mend it, or start it with #.")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=["path", "label"], dtype=str)


def _drop_whole_domain_tests(table: Table) -> None:
    """PACS's test lists repeat all of a domain, for when it is held out. A partial overlap is left to be refused."""
    cells = table.cells
    if "split" not in cells:
        return
    is_test = cells["split"] == "test"
    pairs = cells["path"] + "\n" + cells["label"]
    if not is_test.all() and pairs[~is_test].isin(pairs[is_test]).all():
        table.cells = cells[~(is_test & pairs.isin(pairs[~is_test]))]
        table.notes.append(
            "The test lists repeat every image of the other lists. Those images keep their place in training or "
            "validation, and are tested when their domain is held out."
        )


def _add_folders(table: Table, levels: tuple[str, ...]) -> None:
    """Columns from the paths' folders: those that data.levels names, or else <domain>/<class>/<image>."""
    paths = [tuple(part for part in re.split(r"[/\\]", path) if part not in ("", ".")) for path in table.cells["path"]]
    depth = min(map(len, paths)) - 1
    if levels:
        if depth < len(levels):
            shallowest = next("/".join(path) for path in paths if len(path) == depth + 1)
            raise CausalShiftError(
                f"data.levels names {counted(len(levels), 'level')}, and {table.source} has a path with only "
                f"{counted(depth, 'folder')}: {shallowest!r}."
            )
        named = level_columns(paths, levels)
        table.cells = table.cells.assign(**{name: named[name] for name in named if name not in ("path", "label")})
    elif "domain" not in table.cells and depth >= 2:
        domains = [path[-3] for path in paths]
        if not any(name == ".." or part_of(name)[1] or is_container(name) for name in set(domains)):
            table.cells = table.cells.assign(domain=domains)
