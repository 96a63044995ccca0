"""What a page is made of: panels of text, tables and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from causalshift.keys import slug

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from causalshift.data.store.prepared import Split


@dataclass(frozen=True)
class Text:
    """A `title` leads it in bold. A command or a path in the project stands between backticks."""

    text: str
    style: Literal["plain", "heading", "note", "warning"] = "plain"
    title: str = ""


@dataclass(frozen=True)
class Table:
    """The row whose first cell is `marked` stands out, as does the `marked_column`.

    With `fold`, the title opens and closes the table.
    """

    frame: "pd.DataFrame"
    caption: str = ""
    title: str = ""
    marked: str | None = None
    marked_column: str | None = None
    prose: bool = False
    fold: Literal["open", "closed"] | None = None


@dataclass(frozen=True)
class Picture:
    """`files` has its bytes by format, and `stem` is its place in a gallery's folder."""

    holdout: str
    stem: str
    title: str
    caption: str
    files: dict[str, bytes]


@dataclass(frozen=True)
class Card:
    """One example with a model's `answer` and the `cue`'s value. Every second piece of its `text` is marked."""

    answer: str
    wrong: bool
    name: str
    cue: str = ""
    text: Sequence[str] = ()
    jpeg: bytes = b""


@dataclass(frozen=True)
class Cards:
    title: str
    cards: list[Card]
    caption: str


@dataclass(frozen=True)
class Bar:
    """Its `length` is from 0 to 1. Beside it stand its `figure` and the `count` of its examples."""

    name: str
    length: float
    figure: str
    count: str
    marked: bool


@dataclass(frozen=True)
class Bars:
    """Bars in `groups` under a title each, which the page itself draws."""

    title: str
    groups: dict[str, list[Bar]]
    caption: str


Block = Text | Table | Picture | Cards | Bars


@dataclass(frozen=True)
class Panel:
    """Panels with one `id` make a section of the page, in which each `holdout` has a fold of its own."""

    id: str
    title: str
    blocks: list[Block]
    holdout: str | None = None


def drawn(holdout: str, name: str, fig: "Figure", title: str, caption: str) -> Picture:
    """A picture of all splits together has the holdout ""."""
    from causalshift.reports.drawing import rendered

    return Picture(holdout, f"{slug(holdout) if holdout else '.'}/{name}", title, caption, rendered(fig))


@dataclass
class Gallery:
    """Pictures, notes on them, and other `files` that belong beside them."""

    pictures: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def add(self, split: "Split", name: str, fig: "Figure", title: str, caption: str) -> None:
        self.pictures.append(drawn(split.name, name, fig, title, caption))
