import numpy as np
import pytest
import torch

from causalshift.detect.inferred import infer_cues, separation
from causalshift.factors.denoising import denoised, garrote
from causalshift.mitigate.additive import additive_effects, whitening
from causalshift.shortcuts.looks import looks
from causalshift.shortcuts.pose import move, turn
from causalshift.shortcuts.swap import Swap, colour_maps, fit_swap

CLASSES, COUNT = 3, 900
COLOURS = torch.tensor([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]])
BAND = 0.4 * ((torch.arange(16) - 7.5).abs() < 3)
STRIPES = turn((0.15 + 0.15 * torch.arange(16).sin()).expand(3, 1, 16, 16), torch.tensor([-0.5, 0, 0.5]))


@pytest.fixture
def codes():
    """Labels, cues that agree with them in nine of ten, and one domain."""
    rng = np.random.default_rng(0)
    labels = rng.integers(CLASSES, size=COUNT)
    cues = np.where(rng.random(COUNT) < 0.9, labels, (labels + rng.integers(1, CLASSES, COUNT)) % CLASSES)
    return labels, cues, np.zeros(COUNT, int)


def strokes(labels):
    shapes = torch.zeros(CLASSES, 1, 16, 16)
    shapes[0, :, 7:9, 4:12] = shapes[1, :, 4:12, 7:9] = shapes[2, :, 6:10, 6:10] = 1
    return shapes[labels] * (0.6 + 0.4 * torch.rand(len(labels), 1, 16, 16, generator=torch.Generator().manual_seed(0)))


def corner(ink, cues):
    pixels = ink.repeat(1, 3, 1, 1)
    for cue, (rows, columns) in enumerate([(slice(2), slice(2)), (slice(2), slice(14, 16)), (slice(14, 16), slice(2))]):
        pixels[cues == cue, :, rows, columns] = 1
    return pixels


PAINTS = {
    "colour": lambda ink, cues: ink + (1 - ink) * COLOURS[cues][..., None, None],
    "mark": corner,
    "position": lambda ink, cues: move(ink, torch.tensor([[3, 0], [0, -3], [-3, 3]])[cues]).repeat(1, 3, 1, 1),
    "tilt": lambda ink, cues: turn(ink.maximum(BAND), torch.tensor([-0.5, 0, 0.5])[cues]).repeat(1, 3, 1, 1),
    "texture": lambda ink, cues: (0.7 * ink + STRIPES[cues]).repeat(1, 3, 1, 1),
}


@pytest.mark.parametrize("kind", PAINTS)
def test_the_swap_paints_the_other_cue_and_keeps_the_content(kind, codes):
    labels, cues, domains = codes
    ink, old = strokes(labels), torch.from_numpy(cues)
    before, wanted = PAINTS[kind](ink, old), PAINTS[kind](ink, (old + 1) % CLASSES)
    swap = fit_swap(before, labels, cues, domains, (CLASSES, CLASSES, 1))
    after, blur = swap(before, old, (old + 1) % CLASSES), 0.1 if kind == "tilt" else 0
    assert (after - wanted).square().mean() < (0.02 + blur) * (before - wanted).square().mean()
    assert looks(swap, CLASSES, {0}) == [kind]


def test_a_quarter_turn_is_anticlockwise():
    pixels = torch.arange(16.0).view(1, 1, 4, 4)
    torch.testing.assert_close(turn(pixels, torch.tensor([torch.pi / 2])), pixels.rot90(1, (2, 3)))


def test_each_domain_has_its_own_effects():
    labels, cues, domains = np.random.default_rng(0).integers(2, size=(3, 8000))
    values = (5.0 * labels + cues * (1 + 2 * domains))[:, None]
    of_class, of_cue = additive_effects(values, labels, cues, domains, (2, 2, 2))
    assert np.diff(of_class[:, 0]) == pytest.approx([5], abs=0.02)
    assert np.diff(of_cue[..., 0])[:, 0] == pytest.approx([1, 3], abs=0.02)


def test_whitening():
    residuals = np.random.default_rng(0).normal(size=(500, 3)) @ np.triu(np.ones((3, 3)))
    white = residuals @ whitening(residuals, 0)
    assert white.T @ white / 500 == pytest.approx(np.eye(3), abs=1e-8)


def test_colour_maps_can_always_be_undone():
    usual, axes = torch.tensor([1.0, 1, 0]), torch.tensor([[2.0, 0, 1], [0, 0, 0], [-1, -1, 0]])
    maps = colour_maps(usual, axes)
    assert torch.allclose(maps[0] @ usual, axes[0])
    assert torch.equal(maps[1:], torch.eye(3).expand(2, 3, 3))


def test_move_repeats_the_edge():
    pixels = torch.arange(9.0).view(1, 1, 3, 3)
    assert move(pixels, torch.tensor([[1, -1]]))[0, 0].tolist() == [[1, 2, 2], [1, 2, 2], [4, 5, 5]]


def test_em_finds_the_cues_that_the_reference_missed(codes):
    labels, cues, domains = codes
    rng = np.random.default_rng(1)
    views = 2 * rng.normal(size=(CLASSES, 12))[labels] + 3 * rng.normal(size=(CLASSES, 12))[cues]
    guesses = np.where(rng.random(COUNT) < 0.5, labels, cues)
    opinion = np.log(0.2 + 0.4 * np.eye(CLASSES)[guesses])
    assert (guesses != cues).sum() > 30
    assert (infer_cues(views + rng.normal(size=views.shape), labels, domains, opinion) == cues).all()


def test_a_reference_without_mistakes_gives_no_contradictions(codes):
    labels, _, domains = codes
    opinion = np.log(0.01 + 0.97 * np.eye(CLASSES)[labels])
    assert (infer_cues(np.zeros((COUNT, 4)), labels, domains, opinion) == labels).all()


def test_garrote():
    shrunk, error = garrote(np.array([1.0, 4.0]), np.ones(2))
    assert shrunk == pytest.approx([0, 3])
    assert error == pytest.approx((1 - 1) + (1 + 1.5))


@pytest.mark.parametrize("where", [np.s_[0], np.s_[:, :2, :2]], ids=["colour", "mark"])
def test_denoising_leaves_the_cue_and_little_of_the_ghost(where):
    residuals, true = np.random.default_rng(0).normal(0, 0.2, (200, 3, 12, 12)), np.zeros((3, 12, 12))
    true[where] = 0.5
    ghost = residuals[:10].mean(0)
    left = denoised((true + ghost)[None], np.array([0.1]), residuals)[0] - true
    assert np.square(left).sum() < 0.2 * np.square(ghost).sum()


@pytest.mark.parametrize(("apart", "low", "high"), [(0, 1.5, 3), (6, 5.5, 6.5)])
def test_the_tail_of_a_bell_curve_lies_nearer_than_a_real_cue(apart, low, high):
    rng, labels = np.random.default_rng(0), np.arange(3000) % 2
    views = rng.normal(size=(3000, 8))
    cues = labels ^ (rng.random(3000) < 0.05) if apart else (views[:, 0] + 3.3 * (labels - 0.5) > 0).astype(int)
    views[:, 0] += apart * cues if apart else 3.3 * labels
    assert low < separation(views, labels, 0 * labels, cues, 2) < high


def test_a_turn_that_one_domain_cannot_measure_is_no_second_look():
    stripes = torch.randn(4, 1, 16, 16, generator=torch.Generator().manual_seed(0)).expand(-1, 3, -1, -1)
    swap = Swap(stripes, turns=torch.tensor([0, 0, -0.3, 0.3]))
    assert looks(swap, 2, contradicted={1}) == ["tilt", "tilt"]
    assert looks(swap, 2, contradicted={0, 1}) == ["texture", "tilt"]
