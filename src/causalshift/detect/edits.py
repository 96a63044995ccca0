"""The edits with which a model is asked about a cue. They say what to change in which rows; a caller makes them."""

from dataclasses import dataclass

import numpy as np

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.data.readers.provenance import SIZE
from causalshift.detect.candidate import Candidate
from causalshift.detect.phrases import pattern_of
from causalshift.mitigate.additive import swap_moves

# A row's donor is the most like it of so many.
DONORS_DRAWN = 16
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
    """Each row takes its donor's cell in the `column`."""

    column: str
    donors: np.ndarray


@dataclass(frozen=True, eq=False)
class Rewording(Edit):
    """The `phrase` is deleted or, with a `place` from 0 to 1, inserted so far into the text."""

    phrase: str
    place: float | None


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

    def __call__(self, candidate: Candidate, tied: bool) -> list[Edit]:
        if candidate.phrase:
            return self._rewordings(candidate, candidate.phrase, tied)
        if candidate.origin == "file":
            return self._resavings(candidate) if tied and candidate.name in PLAIN_IMAGE_EDITS else []
        if self.data.is_table:
            return [self._exchange(candidate, candidate.column)] if candidate.column else []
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

    def _exchange(self, candidate: Candidate, column: str) -> Exchange:
        """The donor is alike in the other columns, so that the edited row is one that could occur."""
        drawn, (centre, scale) = self._donors(candidate.attribute, DONORS_DRAWN), self.data.standard
        others = (self.data.features[self.rows] - centre) / scale
        others[:, list(self.data.spans.get(column, ()))] = 0
        distances = [np.abs(others - others[np.searchsorted(self.rows, each)]).sum(1) for each in drawn.T]
        donors = drawn[np.arange(len(drawn)), np.argmin(distances, 0)]
        # To fill in a gap is also to give a value, which is fair evidence.
        whole = candidate.origin == "column"
        words = f"Exchanging {column} among like rows" if whole else f"Exchanging [{candidate.name}] with other cells"
        return Exchange(candidate.name, words, self.rows, None, whole, True, column, donors)

    def _rewordings(self, candidate: Candidate, phrase: str, tied: bool) -> list[Edit]:
        holds, texts, pattern = candidate.attribute.codes > 0, self.data.texts, pattern_of(phrase)
        found = (pattern.search(texts[row]) for row in np.flatnonzero(holds)[:200])
        usual = float(np.median([each.start() / len(each.string) for each in found if each]))
        edits: list[Edit] = []
        for verb, held, place in (("Deleting", True, None), ("Inserting", False, usual)):
            rows = self.rows[holds[self.rows] == held]
            leaves = self._favoured(candidate.attribute)[rows] if tied else None
            edits.append(Rewording(candidate.name, f'{verb} "{phrase}"', rows, leaves, True, True, phrase, place))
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
        rows, words = self.rows[usable], f"Giving images another class's {candidate.name.removeprefix('image ')}"
        leaves = self._favoured(candidate.attribute)[rows]
        return [Resaving(candidate.name, words, rows, leaves, True, False, values[usable])]
