"""Texts that each have a file, in folders that give their class, and perhaps their domain and part."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from causalshift.config.data import Columns, DataOptions
from causalshift.data.examples import Examples, Table
from causalshift.data.names import encodable, fold, part_of
from causalshift.data.readers.class_folders import MOST_STRAYS, level_columns
from causalshift.data.readers.corpora import read_corpus
from causalshift.data.readers.folders import Relative, visible_files
from causalshift.data.readers.levels import NO_CLASS, guess_levels, split_level, usable_parts, with_stems
from causalshift.data.readers.tables import TABLES, suffix_of
from causalshift.data.readers.text_files import read_text
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

# Newsgroups and mail corpora number their files, and give them no suffix.
_DOCUMENT = re.compile(r".*\.(txt|text|md|eml)|\d+(\.[\da-f]{16,})?", re.IGNORECASE)
# A few text files side by side are more likely tables.
FEWEST_LOOSE = 10


def documents_in(source: Path) -> list[Relative]:
    """The files that each hold one text, if the source is a folder of mostly those."""
    files = visible_files(source) if source.is_dir() else []
    found = [file for file in files if _DOCUMENT.fullmatch(file[-1])]
    if len(nested := [file for file in found if len(file) > 1]) > 1:
        found = nested
    elif len(found) < FEWEST_LOOSE:
        return []
    tabled = any(len(file) == 1 and suffix_of(Path(file[0])) in TABLES for file in files)
    if tabled and len({file[:-1] for file in found}) == 1:
        return []
    named_for_parts = all(part_of(file[-1])[1] for file in found) and len(found) < 10 * FEWEST_LOOSE
    return found if 2 * len(found) > len(files) and not named_for_parts else []


def read_documents(folder: Path, documents: list[Relative], options: DataOptions, labelled: bool) -> Examples:
    """data.levels says what each level means; empty, it is worked out as for images."""
    notes: list[str] = []
    levels, placed = _placed(folder, documents, options.levels, notes) if labelled else ((), {x: x for x in documents})
    ids = [encodable("/".join(file)) for file in placed]
    texts, faults, recoded = [], {}, list[str]()
    for name, file in zip(ids, placed, strict=True):
        try:
            texts.append(read_text(folder.joinpath(*file), options.encoding, recoded).replace("\r\n", "\n").strip())
        except (CausalShiftError, OSError) as error:
            texts.append("")
            faults[name] = str(error).rstrip(".")
    notes += [f"{note} In all, {counted(len(recoded), 'file')} had another encoding." for note in recoded[:1]]
    if others := sorted("/".join(file) for file in set(visible_files(folder)) - set(documents)):
        notes.append(f"Left out {counted(len(others), 'other file')}: {some(others, 3)}.")
    cells = pd.DataFrame(level_columns(list(placed.values()), levels) | {"text": texts}, ids, dtype=str)
    columns = options.columns.model_copy(update=Columns().model_dump(include={"text", "pair"}))
    table = Table(folder, cells, notes, faults)
    examples = read_corpus(table, options.model_copy(update={"columns": columns}), labelled, "")
    layout = "".join(f"<{'class' if level == 'label' else level}>/" for level in levels)
    files = [folder.joinpath(*file) for file in documents]
    return replace(examples, files=files, layout=f"folders, as {layout}<text>", roles={})


def _placed(
    folder: Path, documents: list[Relative], levels: tuple[str, ...], notes: list[str]
) -> tuple[tuple[str, ...], dict[Relative, Relative]]:
    """The levels, and each labelled file with the folders that it has at them."""
    files = [file for file in documents if levels or len(file) < 2 or fold(file[-2]) not in (*NO_CLASS[1:], "unsup")]
    if levels:
        split = levels.index("split") if "split" in levels else None
    else:
        split = split_level({file[:-1] for file in files})
    if unlabelled := sorted("/".join(file) for file in set(documents) - set(files)):
        notes.append(f"Left out {counted(len(unlabelled), 'text')} filed as unlabelled: {some(unlabelled, 3)}.")
    seen = files = files if split is None else usable_parts(folder, files, split, notes, "text")
    if not levels:
        seen = files if split is None else with_stems(files, split)
        levels = guess_levels(folder, seen, split, ["domain", "label"], set(), notes, "text")
    placed = {file: at for file, at in zip(files, seen, strict=True) if len(at) > len(levels)}
    if strays := ["/".join(file) for file in files if file not in placed]:
        found = f"{counted(len(strays), 'text')} in no class folder: {some(strays, 3)}."
        if not placed or len(strays) > max(10, MOST_STRAYS * len(files)):
            raise CausalShiftError(f"{folder} has {found} Move them, or name the levels with --levels (data.levels).")
        notes.append(f"Left out {found}")
    return levels, placed
