"""A folder of pictures, and the index.json from which the page shows them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from causalshift.data.store.prepared import Split
from causalshift.files import atomic_folder, write_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1


class Gallery:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.notes: list[str] = []
        self.pictures: list[dict[str, str]] = []

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def add(self, split: Split, name: str, fig: "Figure", title: str, caption: str) -> None:
        """Save the figure as <split's folder>/<name>.png and .svg, and list it."""
        from causalshift.reports.drawing import save

        stem = f"{split.folder}/{name}"
        save(fig, self.folder / stem)
        self.pictures.append({"holdout": split.name, "file": f"{stem}.png", "title": title, "caption": caption})


@contextmanager
def open_gallery(target: Path) -> Iterator[Gallery]:
    """Yield an empty gallery that replaces `target` once the block succeeds."""
    with atomic_folder(target) as folder:
        gallery = Gallery(folder)
        yield gallery
        write_json(folder / "index.json", {"format": FORMAT, "notes": gallery.notes, "pictures": gallery.pictures})
