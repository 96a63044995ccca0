"""One page that holds every picture, and so can be sent alone."""

import base64
import io
import itertools
import re
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from causalshift.config.backbone import NO_BACKBONE
from causalshift.evaluation.results import Results
from causalshift.reports.blocks import Panel, Picture
from causalshift.reports.drawing import DPI
from causalshift.reports.panels import biases, comparison, data, galleries, groups, shortcut, verdict
from causalshift.words import counted

PANELS: list[Callable[[Results], Iterable[Panel]]] = [
    verdict.panels,
    shortcut.panels,
    comparison.panels,
    biases.panels,
    groups.panels,
    galleries.panels,
    comparison.ablation,
    data.panels,
]
PIXELS_AN_INCH = 106
# Other backticks may be part of a user's name.
COMMANDS = re.compile(r"`((?:causalshift |reports/)[^`]*)`")


def draw_panels(run: Results) -> list[Panel]:
    with matplotlib.rc_context():
        return [panel for panels in PANELS for panel in panels(run)]


def page(run: Results, panels: Iterable[Panel]) -> str:
    folder = FileSystemLoader(Path(__file__).parent / "templates")
    templates = Environment(loader=folder, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return templates.get_template("index.html").render(
        run=run,
        sections=[list(own) for _, own in itertools.groupby(panels, lambda panel: panel.id)],
        facts=_facts(run) if run.about and run.dataset else [],
        embedded=_embedded,
        commands=COMMANDS,
        version=version("causalshift"),
    )


def _facts(run: Results) -> list[str]:
    setup, held = run.about["setup"], run.splits[0].split.holdout
    return [
        counted(run.dataset["examples"], run.kind.noun if run.kind else "example"),
        counted(len(run.dataset["classes"]), "class"),
        f"{len(run.splits)} domains held out in turn"
        if len(run.splits) > 1
        else (f"held out: {', '.join(held)}" if held else "no domain held out"),
        *[setup["backbone"] + ", tuned" * setup["tuned"]] * (setup["backbone"] != NO_BACKBONE),
        f"{setup['steps']} steps",
        f"seed{'s' * (len(run.seeds) > 1)} {', '.join(map(str, run.seeds))}",
    ]


def _embedded(picture: Picture) -> tuple[str, int]:
    """The PNG as text, and the width at which it is shown."""
    with Image.open(io.BytesIO(png := picture.files["png"])) as image:
        return base64.b64encode(png).decode(), round(image.width * PIXELS_AN_INCH / DPI)
