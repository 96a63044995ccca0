"""Panels as one page that holds every picture, and so can be sent alone."""

import base64
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from causalshift.reports.blocks import Panel, Picture

PIXELS_AN_INCH = 106
# Other backticks may be part of a user's name.
COMMANDS = re.compile(r"`((?:causalshift |reports/|result\.|deployment)[^`]*)`")
TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)


def render(title: str, facts: Sequence[str], panels: Iterable[Panel], alarm: bool, holdouts: Sequence[str] = ()) -> str:
    """The first panel stands out, in orange with `alarm`. Each of several `holdouts` has a fold of its own."""
    return TEMPLATES.get_template("index.html").render(
        title=title,
        facts=facts,
        alarm=alarm,
        holdouts=holdouts,
        sections=[list(own) for _, own in itertools.groupby(panels, lambda panel: panel.id)],
        encoded=lambda data: base64.b64encode(data).decode(),
        width=_width,
        commands=COMMANDS,
        version=version("causalshift"),
    )


def _width(picture: Picture) -> int:
    from causalshift.reports.drawing import DPI

    with Image.open(io.BytesIO(picture.files["png"])) as image:
        return round(image.width * PIXELS_AN_INCH / DPI)
