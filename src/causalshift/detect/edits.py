"""The edits with which a model is asked about a cue. They say what to change in which rows; a caller makes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.data.readers.provenance import SIZE
from causalshift.detect.candidate import Candidate
from causalshift.mitigate.additive import swap_moves
from causalshift.stats.association import cramers_v, cross_table

# A row's donor is the most like it of so many.
DONORS_DRAWN = 16
# Two columns say the same from this Cramér's V up.
SAME_COLUMN = 0.9
COLOUR = "colour"
# What is done to every image where a property of its file does not go with the class: the words, and its new value.
PLAIN_IMAGE_EDITS = {
    SIZE: ("Halving the size", "half"),
    "compression": ("Saving at JPEG quality 30", "JPEG quality 30"),
    "border": ("Adding a frame", "a frame"),
    COLOUR: ("Taking the colour away", "grey"),
}


@dataclass(frozen=True, eq=False)
class Edit:
    """A change to the cue `name` in some `rows`, and the `words` for it.

    `leaves` is the class that each row's old value goes with. Where it is given, only the changes away from that class
    count, less those towards it, since a model may merely be unsteady. An edit `proves` reliance if it changes nothing
    but the cue, and `clears` a model if it changes all of the cue.
    """

    name: str
    words: str
    rows: np.ndarray
    leaves: np.ndarray | None
    proves: bool
    clears: bool


@dataclass(frozen=True, eq=False)
class Exchange(Edit):
    """Each row takes its donor's cells in the `columns`."""

    columns: tuple[str, ...]
    donors: np.ndarray


@dataclass(frozen=True, eq=False)
class Rewording(Edit):
    """The `phrase` is deleted or, given some rows that are its `holders`, inserted where those have it."""

    phrase: str
    holders: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Move(Edit):
    """The `moves` [rows, d] are added to the embeddings."""

    moves: np.ndarray


@dataclass(frozen=True, eq=False)
class Resaving(Edit):
    """Each image gets one of the `values` of the property that the edit is named after."""

    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Editor:
    """Of the `rows` that a model may be asked about. Only a model that reads the features has `own_features`."""

    data: Dataset
    rows: np.ndarray
    own_features: bool
    candidates: Sequence[Candidate]

    def __call__(self, candidate: Candidate, tied: bool) -> list[Edit]:
        if candidate.phrase:
            return self._rewordings(candidate, candidate.phrase, tied)
        if candidate.origin == "file":
            return self._resavings(candidate) if tied and candidate.name in PLAIN_IMAGE_EDITS else []
        if self.data.is_table:
            return self._exchanges(candidate, candidate.column) if candidate.column else []
        return [self._move(candidate, tied)] if self.own_features else []

    def plain_image_edit(self, name: str) -> Resaving:
        words, value = PLAIN_IMAGE_EDITS[name]
        return Resaving(name, words, self.rows, None, False, False, np.full(len(self.rows), value))

    def _favoured(self, attribute: Attribute) -> np.ndarray:
        """[n]: the class in which each row's value is commonest."""
        counts = attribute.counts(self.data.labels)
        return (counts / counts.sum(1, keepdims=True).clip(1)).argmax(0)[attribute.codes]

    def _donors(self, attribute: Attribute, count: int = 1) -> np.ndarray:
        """[rows, count]: others of the rows, whose value goes with another class or, failing that, differs."""
        rng, donors = np.random.default_rng(0), np.empty((len(self.rows), count), int)
        sides = self._favoured(attribute)[self.rows]
        sides = sides if np.ptp(sides) else attribute.codes[self.rows]
        for side in np.unique(sides):
            own = sides == side
            donors[own] = rng.choice(self.rows if own.all() else self.rows[~own], (own.sum(), count))
        return donors

    def _exchanges(self, candidate: Candidate, column: str) -> list[Edit]:
        """The donor is alike in the other columns, so that the edited row is one that could occur.

        Copies of a column can outvote it. So to clear a model, they must be exchanged together too.
        """
        drawn, (centre, scale) = self._donors(candidate.attribute, DONORS_DRAWN), self.data.standard
        rest = (self.data.features[self.rows] - centre) / scale
        rest[:, list(self.data.spans.get(column, ()))] = 0
        distances = [np.abs(rest - rest[np.searchsorted(self.rows, each)]).sum(1) for each in drawn.T]
        donors = drawn[np.arange(len(drawn)), np.argmin(distances, 0)]
        # To fill in a gap is also to give a value, which is fair evidence.
        whole = candidate.origin == "column"
        words = (
            f"Exchanging {column} between similar rows" if whole else f"Exchanging [{candidate.name}] with other cells"
        )
        own = candidate.attribute.codes[self.rows]
        others = [each for each in self.candidates if each.attribute.span and each.column not in (None, column)]
        ties = {each.name: cramers_v(cross_table(own, each.attribute.codes[self.rows]))[0] for each in others}
        copies = [name for name, tie in ties.items() if tie >= SAME_COLUMN]
        edits: list[Edit] = [Exchange(candidate.name, words, self.rows, None, whole, not copies, (column,), donors)]
        if copies:
            words = f"Exchanging {column} together with {', '.join(copies)}"
            edits.append(Exchange(candidate.name, words, self.rows, None, False, True, (column, *copies), donors))
        return edits

    def _rewordings(self, candidate: Candidate, phrase: str, tied: bool) -> list[Edit]:
        holds = candidate.attribute.codes > 0
        edits: list[Edit] = []
        for verb, held, holders in (("Deleting", True, None), ("Inserting", False, self.rows[holds[self.rows]][:200])):
            rows = self.rows[holds[self.rows] == held]
            leaves = self._favoured(candidate.attribute)[rows] if tied else None
            edits.append(Rewording(candidate.name, f'{verb} "{phrase}"', rows, leaves, True, True, phrase, holders))
        return edits

    def _move(self, candidate: Candidate, tied: bool) -> Move:
        """The cue's direction is an estimate, so this is evidence and overrules nothing."""
        data, attribute, fitted = self.data, candidate.attribute, np.union1d(self.data.sample(5000), self.rows)
        places, donors = np.searchsorted(fitted, self.rows), np.arange(len(fitted))
        donors[places] = np.searchsorted(fitted, self._donors(attribute)[:, 0])
        known = data.target.strata[fitted], attribute.codes[fitted], data.domains[fitted]
        moves = swap_moves(data.features[fitted], *known, attribute.size, donors)[places]
        leaves = self._favoured(attribute)[self.rows] if tied else None
        return Move(candidate.name, f"Moving the input along {candidate.name}", self.rows, leaves, False, False, moves)

    def _resavings(self, candidate: Candidate) -> list[Edit]:
        """Lost detail cannot be given back, nor a border taken off, so these clear no model."""
        cells = self.data.provenance[candidate.name].to_numpy()
        values = cells[self._donors(candidate.attribute)[:, 0]]
        usable = ~np.isin(values, ("", "not JPEG"))
        rows, words = self.rows[usable], f"Exchanging {candidate.name} between images"
        leaves = self._favoured(candidate.attribute)[rows]
        return [Resaving(candidate.name, words, rows, leaves, True, False, values[usable])]
