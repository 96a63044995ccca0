"""The house style of every picture, and how one is saved."""

import io
import unicodedata
import warnings
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

# Okabe and Ito's colours, with their faint yellow last, behind two of Paul Tol's.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#332288", "#882255", "#555555", "#F0E442")
INK, MUTED, FAINT = "#1F2933", "#616E7C", "#D9DEE3"
DPI = 150
# Tried in this order for the letters that DejaVu Sans lacks.
CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans CJK TC", "Noto Sans CJK KR", "Source Han Sans"),
    *("WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Droid Sans Fallback", "IPAGothic"),
    *("PingFang SC", "Hiragino Sans", "Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "figure.titlesize": 11,
    "legend.frameon": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED),
    # Text stays text, so that a viewer can search it and draw it with a font that is missing here.
    "svg.fonttype": "none",
    "svg.hashsalt": "causalshift",
}


def figure(width: float, height: float, **subplots: Any) -> tuple[Figure, Any]:
    """A figure of this size in inches and its axes, as `pyplot.subplots` gives them. It needs no closing.

    Artists read matplotlib's settings as they are made, so this replaces those of the process, a user's matplotlibrc
    included. Mathtext is off: give a logarithmic axis a plain formatter, such as "{x:g}".
    """
    matplotlib.rcdefaults()
    matplotlib.rcParams.update(_STYLE | {"font.family": _fonts()})
    fig = Figure((width, height), dpi=DPI, layout="constrained")
    FigureCanvasAgg(fig)
    return fig, fig.subplots(**subplots)


def rendered(fig: Figure) -> dict[str, bytes]:
    """As png and as svg. The same drawing gives the same bytes."""
    streams = {"png": io.BytesIO(), "svg": io.BytesIO()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        # Laid out once, not once for each file.
        if engine := fig.get_layout_engine():
            engine.execute(fig)
        fig.set_layout_engine("none")
        for kind, metadata in (("png", {"Software": None}), ("svg", {"Date": None, "Creator": None})):
            fig.canvas.print_figure(streams[kind], format=kind, dpi=DPI, metadata=metadata)
    return {kind: stream.getvalue() for kind, stream in streams.items()}


def text(name: str, most: int = 24) -> str:
    """A user's name as a label of one line and at most `most` letters. Long names often differ only at the end."""
    name = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in name)
    if len(name) > most:
        tail = (most - 1) // 3
        name = f"{name[: most - 1 - tail]}…{name[len(name) - tail :]}"
    # A legend leaves out a label that starts with an underscore, so a space of no width goes first.
    return f"\u200b{name}" if name.startswith("_") else name


@cache
def _fonts() -> list[str]:
    """Only fonts that are installed: matplotlib logs a line for each text that names another."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in CJK_FONTS if name in installed), "sans-serif"]
