"""Every candidate that has a name: columns, codes for "missing", an image's file, phrases and named biases."""

import re
from collections.abc import Sequence
from dataclasses import replace

from causalshift.core.dataset import Dataset
from causalshift.data.readers.provenance import PROPERTIES
from causalshift.detect import columns
from causalshift.detect.biases import NamedBias, bias_candidate
from causalshift.detect.candidate import Candidate
from causalshift.detect.phrases import phrase_candidates
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import some


def named_candidates(
    data: Dataset,
    suspects: Sequence[Sequence[str]],
    asked: Sequence[str] = (),
    biases: Sequence[NamedBias] = (),
    other_columns: bool = True,
) -> list[Candidate]:
    """The user's `suspects` come first, each one column or several together, and then the most exact.

    Those `asked` for by name are kept without `other_columns` too, and in texts a name may be any phrase.
    """
    metadata = list(columns.metadata_columns(data))
    found = [*columns.input_columns(data), *columns.missing_values(data), *metadata, *columns.file_properties(data)]
    biased = [bias_candidate(data, each) for each in biases]
    taken = {each.name.casefold() for each in (*found, *biased)}
    wanted = [*asked, *(name for names in suspects for name in names)]
    phrases = phrase_candidates(data, [name for name in wanted if name.casefold() not in taken])
    found += [replace(each, name=f'"{each.name}"') if each.name.casefold() in taken else each for each in phrases]

    known, named = {each.name.casefold(): each for each in found}, []
    for names in suspects:
        for name in (name for name in names if name.casefold() not in known):
            hint = suggest(name, [each.name for each in found]) or f" There are {some(each.name for each in found)}."
            raise CausalShiftError(f"The suspect {name!r} is not in the data.{hint * bool(found)}")
        several = [known[name.casefold()] for name in names]
        one = several[0] if len(several) == 1 else columns.joined(several)
        named.append(replace(one, reason="metadata", named=True, marks=None))

    left_out = {each.name.casefold() for each in named}
    if not other_columns:
        left_out |= {each.name.casefold() for each in metadata} - {name.casefold() for name in asked}
    return [*named, *(each for each in found if each.name.casefold() not in left_out), *biased]


def check_names(names: Sequence[str], where: str, known: Sequence[str], images: bool, texts: bool, array: bool) -> None:
    """Refuse, before anything is embedded, a name that no candidate can have. In `texts` any phrase may be one."""
    known = [*known, *(PROPERTIES if images else ())]
    folded = {name.casefold() for name in known}
    for name in () if texts else names:
        plain = name.casefold()
        of_column = plain.removeprefix("no ") in folded or plain.rpartition("=")[0] in folded
        latent = where != "suspect" and re.fullmatch(r"factor-\d+|inferred(-\d+)?", plain)
        if not (plain in folded or of_column or latent or (array and re.fullmatch(r"x\d+(=.*)?|no x\d+", plain))):
            hint = suggest(name, known) or (f" The data has {some(known, 30)}." if known else "")
            raise CausalShiftError(f"{where}: nothing is called {name!r}.{hint} Write a column's name, or a finding's.")
