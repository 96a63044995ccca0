"""Put findings into words, for the verdict and for `audit` alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from causalshift.config.shortcuts import NameOptions
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime, one_thread
from causalshift.factors.names import choose_words, matched
from causalshift.inputs.source import Source
from causalshift.shortcuts.finding import Finding

# Examples are matched on the class, and on so many stronger findings, which would otherwise lend their names.
MATCHED_ON = 2


@dataclass(frozen=True, eq=False)
class Ends:
    """Two states of a cue with `codes` [N]: the one that is `usual` in the class `label`, and the `rare` one there."""

    codes: np.ndarray
    label: int
    usual: int
    rare: int

    @classmethod
    def of(cls, codes: np.ndarray, against: np.ndarray, labels: np.ndarray, label: int | None = None) -> "Ends":
        """By default in the class that has the most examples on both sides."""
        if label is None:
            counts = np.bincount(labels, against)
            label = int(np.minimum(counts, np.bincount(labels) - counts).argmax())
        usual, rare = (
            np.bincount(codes[(labels == label) & side], minlength=1).argmax() for side in (~against, against)
        )
        return cls(codes, label, int(usual), int(rare))


def name_ends(
    several: Iterable[Ends], source: Source, options: NameOptions, runtime: Runtime
) -> Iterator[dict[int, list[str]]]:
    """For each cue, the strongest first, the words for its two states. With no words, no name fits."""
    describers, strata = source.inputs.kind.describers(source.inputs.originals, options, runtime), source.labels.numpy()
    for place, ends in enumerate(several):
        sides = np.select([ends.codes == ends.usual, ends.codes == ends.rare], [0, 1], -1)
        words: tuple[list[str], list[str]] = [], []
        for describe, most in list(describers):
            rows = matched(sides, strata, most)
            if not any(words) and len(rows):
                try:
                    with one_thread():
                        words = choose_words(describe(source.rows.iloc[rows]))
                except CausalShiftError as error:
                    runtime.notify(f"Findings get no words from the images. {error}")
                    describers.remove((describe, most))
        yield {ends.usual: words[0], ends.rare: words[1]} if any(words) else {}
        if place < MATCHED_ON:
            strata = 2 * strata + (sides == 1)


def with_words(finding: Finding, source: Source, options: NameOptions, runtime: Runtime) -> Finding:
    """A column or a bias has the user's own name already."""
    table, labels = finding.table, source.labels.numpy()
    unnamed = [each for each in finding.shortcuts if each.origin in ("factor", "inferred")]
    columns = [(table[each.column("cue")], table[each.column("contradicts")]) for each in unnamed]
    ends = [Ends.of(codes.to_numpy(), against.to_numpy(), labels) for codes, against in columns]
    found = name_ends(ends, source, options, runtime)
    words = {each.name: own for each, own in zip(unnamed, found, strict=True)} if unnamed else {}
    shortcuts = [each.model_copy(update={"words": words.get(each.name, {})}) for each in finding.shortcuts]
    return finding.model_copy(update={"shortcuts": shortcuts})
