"""Every candidate that has a name: columns, codes for "missing", an image's file, phrases and named biases."""

from collections.abc import Sequence
from dataclasses import replace

from causalshift.core.dataset import Dataset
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
