"""The report stage: the charts, and one page that holds every picture and so can be sent alone."""

import base64
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from causalshift.config.params import Params
from causalshift.data import store
from causalshift.files import atomic_file, atomic_folder, read_json
from causalshift.reports import debiasing, gallery, page_tables
from causalshift.reports.drawing import DPI
from causalshift.reports.figures import draw_figures
from causalshift.stages import layout
from causalshift.stages.artifacts.evaluated import Evaluated

PIXELS_AN_INCH = 106
GALLERIES = {
    "results": "figures/results",
    "shortcut": "figures/shortcut",
    "bias": "figures/bias",
    "graph": "graphs",
    "cam": "cam",
    "tsne": "tsne",
}


def run(params: Params) -> None:
    evaluated = Evaluated()
    with atomic_folder(layout.REPORTS / "figures") as out:
        draw_figures(evaluated, out)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parents[1] / "reports" / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("index.html").render(
        run=evaluated,
        tables=page_tables,
        debiasing=debiasing,
        dataset=read_json(layout.PREPARED / "dataset.json", store.FORMAT),
        galleries={name: _embedded(layout.REPORTS / folder) for name, folder in GALLERIES.items()},
        version=version("causalshift"),
    )
    with atomic_file(layout.REPORTS / "index.html") as scratch:
        scratch.write_text(page, encoding="utf-8", newline="\n")


def _embedded(folder: Path) -> dict[str, Any]:
    index = read_json(folder / "index.json", gallery.FORMAT)
    for picture in index["pictures"]:
        picture["data"] = base64.b64encode((folder / picture["file"]).read_bytes()).decode()
        with Image.open(folder / picture["file"]) as image:
            picture["width"] = round(image.width * PIXELS_AN_INCH / DPI)
    return index
