import warnings
from xml.etree import ElementTree

import matplotlib

from causalshift.reports import drawing


def chart(names=("a", "b")):
    fig, axes = drawing.figure(3, 2)
    for height, name in enumerate(names):
        axes.plot([0, 1], [0, height], label=drawing.text(name))
    axes.legend()
    return list(drawing.rendered(fig).values())


def test_the_same_drawing_gives_the_same_bytes_whatever_the_users_settings():
    first = chart()
    matplotlib.rcParams["lines.linewidth"] = 9
    assert chart() == first


def test_odd_names_stay_that_text_without_a_warning(caplog):
    names = ["$x$", "$\\frac$", "<b>", "_a", "猫", "बिल्ली"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        _, svg = chart([*names, "bell\x07"])
    shown = {piece.strip("\u200b") for piece in ElementTree.fromstring(svg).itertext()}
    assert set(names) <= shown
    assert not caplog.records


def test_long_names_keep_both_ends():
    assert drawing.text("hospital-of-the-north-ward-12", 13) == "hospital…d-12"
    assert drawing.text("exactly", 7) == "exactly"
    assert drawing.text("exactly", 2) == "e…"
