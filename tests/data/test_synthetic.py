from functools import cache

import numpy as np
import pandas as pd
import pytest
from data.samples import prepared, write

from causalshift import CausalShiftError
from causalshift.data.builtin.mnist import read_digits
from causalshift.data.builtin.synthetic import GENERATORS, OTHER_CUES, PALETTE, generate

COUNT = 3000


@cache
def made(name, seed=0):
    """A generator's work on stand-in digits, each of which shows its own number in its top left corner."""
    numbers = np.arange(COUNT)
    digits = np.zeros((COUNT, 28, 28), np.uint8)
    digits[:, 0, 2], digits[:, 0, 4], digits[:, 8:20, 14] = numbers // 256, numbers % 256, 255
    return GENERATORS[name](digits, numbers % 10, np.random.default_rng(seed))


def agreement(rows, cue):
    present = rows[rows[f"meta.{cue}"] != "absent"]
    return (present[f"meta.{cue}"] == "agrees").groupby(present["domain"]).mean().to_dict()


@pytest.mark.parametrize("name", GENERATORS)
def test_each_digit_is_used_once_so_none_is_in_two_domains(name):
    found = made(name)
    assert len(found.pixels) == len(found.rows) == found.rows["id"].nunique() == COUNT
    assert (found.pixels.dtype, found.pixels.shape[-1]) == (np.uint8, 3)
    assert found.rows.groupby("domain")["label"].nunique().min() == found.rows["label"].nunique()
    if name not in ("rotated-mnist", "three-shortcuts"):  # those move the corner
        assert len({strokes.tobytes() for strokes in found.strokes}) == COUNT


@pytest.mark.parametrize(
    ("name", "cue", "rates"),
    [
        ("digits", "colour", {"match-100": 1, "match-99": 0.99, "match-90": 0.9, "unseen": 0}),
        ("plain-digits", "colour", dict.fromkeys(("plain-a", "plain-b", "plain-c", "unseen"), 0.1)),
        *[(f"{cue}-digits", "cue", {"a": 1, "b": 0.99, "c": 0.9, "unseen": 0}) for cue in OTHER_CUES],
        *[(f"plain-{cue}-digits", "cue", dict.fromkeys(("a", "b", "c", "unseen"), 0.1)) for cue in OTHER_CUES],
        *[
            ("three-shortcuts", cue, {f"by-{cue}": 0.95, "unseen-a": 0, "unseen-b": 0.1})
            for cue in ("colour", "texture", "position")
        ],
    ],
)
def test_the_stated_agreement(name, cue, rates):
    assert agreement(made(name).rows, cue) == pytest.approx(rates, abs=0.002)


def test_the_rows_tell_the_truth_about_the_background():
    found = made("digits")
    colours = np.abs(found.pixels[:, -1, -1, None] / 255 - PALETTE).sum(-1).argmin(1)
    assert ((colours.astype(str) == found.rows["label"]) == (found.rows["meta.colour"] == "agrees")).all()


def test_colored_mnist_has_the_published_noise():
    found = made("colored-mnist")
    assert agreement(found.rows, "colour") == pytest.approx({"flip-10": 0.9, "flip-20": 0.8, "unseen": 0.1}, abs=0.03)
    digit = (256 * found.strokes[:, 0, 1].astype(int) + found.strokes[:, 0, 2]) % 10
    assert ((digit < 5) == (found.rows["label"] == "0-4")).mean() == pytest.approx(0.75, abs=0.03)


def test_a_seed_repeats():
    assert (made("digits").pixels == made("digits", 0).pixels).all()
    assert not made("digits").rows.equals(made("digits", 1).rows)


def test_the_default_digits_are_prepared_with_nothing_to_report():
    described = prepared("digits", holdout="unseen")
    assert (described["examples"], described["size"], described["notes"]) == (5000, 28, [])
    assert pd.DataFrame(described["counts"]).groupby(0)[2].sum()["unseen"] == 1000


def test_a_local_copy_of_mnist():
    digits, labels = np.zeros((100, 28, 28), np.uint8), np.arange(100, dtype=np.uint8) % 10
    archive = write("keras/mnist.npz", b"")
    np.savez(archive, x_train=digits, y_train=labels)
    raw = write("torch/raw/train-images-idx3-ubyte", bytes(16) + digits.tobytes())
    write("torch/raw/train-labels-idx1-ubyte", bytes(8) + labels.tobytes())
    for source in (archive, archive.parent, raw.parents[1]):
        assert read_digits(source)[1].tolist() == labels.tolist()
    with pytest.raises(CausalShiftError, match="Cannot read MNIST"):
        read_digits(write("bad.npz", b"junk"))
    with pytest.raises(CausalShiftError, match="Did you mean 'colored-mnist'"):
        generate("coloured-mnist", 0, archive)
