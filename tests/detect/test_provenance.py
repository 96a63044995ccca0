"""How a text or an image was recorded, as candidates."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image, ImageDraw

from causalshift.config.shortcuts import EnvironmentOptions, Overrides
from causalshift.core.dataset import Dataset
from causalshift.data.readers.images import read_image
from causalshift.data.readers.provenance import provenance_of
from causalshift.detect.phrases import pattern_of
from causalshift.detect.result import detect
from causalshift.reports.finding_blocks import excerpt

COUNT = 800
LABELS = np.arange(COUNT) % 2
NOISE = np.random.default_rng(0).integers(80, 255, (60, 90, 3), np.uint8)


def search(held, loud, suspects=(), **parts):
    """The features show the class faintly, and the rows `held` [n] so loudly."""
    values = np.random.default_rng(0).normal(size=(COUNT, 8)).astype(np.float32)
    values[:, 0] += 2 * LABELS
    values[:, 1:4] += loud * held[:, None]
    data = Dataset(values, LABELS, ("a", "b"), np.arange(COUNT), np.ones(COUNT, bool), **parts)
    return detect(data, EnvironmentOptions(), Overrides(), suspects=suspects)[0]


def texts(form, tie, loud=0, **more):
    rng = np.random.default_rng(1)
    held = (LABELS == 1) ^ (rng.random(COUNT) > tie)
    filler = [" ".join(f"w{at}" for at in rng.integers(200, size=12)) for _ in range(COUNT)]
    return search(
        held, loud, texts=[form.format(text) if own else text for text, own in zip(filler, held, strict=True)], **more
    )


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("PARIS (Reuters) - {}", "(Reuters)"),
        ("Nntp-Posting-Host: {}", "Nntp-Posting-Host:"),
        ("{}<br />", "<br"),
        ("{}. Sent from my telephone", "Sent from my telephone"),
    ],
)
def test_markup_is_suspected_by_its_link_and_found_where_the_model_follows_it(form, name):
    for loud, outcome in ((0, "suspected"), (6, "found")):
        (finding,) = texts(form, 0.9, loud).findings
        assert (finding.name, finding.outcome, finding.reason, finding.words) == (name, outcome, "provenance", [name])
    assert texts(form, 0.5).outcome == "none"


def test_a_word_is_fair_evidence_unless_it_settles_the_label_or_is_suspected():
    fair = texts("{} wonderful", 0.85, loud=2)
    assert "wonderful" in [each.name for each in fair.relies_on] and fair.outcome != "found"
    (finding,) = texts("{} wonderful", 1).findings
    assert (finding.name, finding.outcome, finding.reason, finding.remedy) == (
        "wonderful",
        "suspected",
        "giveaway",
        "data",
    )
    finding = texts("{} So Wonderful", 0.85, loud=6, suspects=[["so wonderful"]]).findings[0]
    assert (finding.name, finding.outcome, finding.reason) == ("so wonderful", "found", "metadata")


def test_a_script_with_no_spaces_has_phrases_too():
    (finding,) = texts("天气很好新华社电{}", 1).findings
    assert finding.reason == "giveaway" and finding.name in "天气很好新华社电"
    assert pattern_of("华社").search("新华社电") and pattern_of("AP").search("据AP报道")


def test_a_phrase_is_matched_whole_and_marked_wherever_it_stands():
    assert [bool(pattern_of("a.b c").search(text)) for text in ("A.B\n C", "axb c", "a.b cd")] == [True, False, False]
    finding = texts("{} (Reuters)", 1).findings[0]
    pieces = excerpt("x " * 500 + "(reuters) <b>", finding)
    assert pieces[0].startswith("…x") and pieces[1:] == ["(reuters)", " <b>"]


def told(image, **saved):
    image.save(stream := io.BytesIO(), **saved)
    return provenance_of(stream.getvalue(), read_image(stream.getvalue(), 64))


def test_what_a_file_tells():
    exif = Image.Exif()
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = "Acme", "X1\0"
    assert told(Image.fromarray(NOISE), format="JPEG", quality=60, exif=exif) == {
        "image size": "90x60",
        "image format": "JPEG RGB",
        "compression": "JPEG quality 60",
        "camera": "Acme X1",
        "border": "",
    }
    assert told(Image.fromarray(NOISE).convert("L"), format="PNG")["image format"] == "PNG L"


@pytest.mark.parametrize(("down", "across", "said"), [(9, 0, "bars above and below"), (9, 9, "a frame"), (0, 0, "")])
def test_a_border_has_a_straight_edge(down, across, said):
    assert told(Image.fromarray(np.pad(NOISE, [(down,), (across,), (0,)])), format="PNG")["border"] == said
    ImageDraw.Draw(disc := Image.new("L", (90, 90))).ellipse((10, 10, 80, 80), 200)
    assert told(disc, format="PNG")["border"] == ""


def test_a_size_that_one_class_has_needs_no_example_against_it():
    sides = np.random.default_rng(0).integers(200, 400, COUNT)
    for tie, expected in ((LABELS == 1, [("image size", "suspected", "provenance")]), (np.arange(COUNT) < 400, [])):
        sizes = pd.DataFrame({"image size": np.where(tie, "512x512", [f"{side}x200" for side in sides])})
        assert [
            (each.name, each.outcome, each.reason) for each in search(tie, 0, provenance=sizes).findings
        ] == expected
