import math

import pytest
import torch
from torch import tensor

from causalshift.causal.counterfactual import Contrast, edit, other_labels
from causalshift.networks.decoder import Decoder

LATENTS = tensor([[0.1, -1.0, 0.3, 0.4], [0.5, 1.0, 0.7, 0.8]])
LABELS = tensor([0, 1])


class Doubling(torch.nn.Module):
    draws_pixels = False

    def forward(self, latents):
        return 2 * latents


def contrast_on(graph, shift=0.0):
    """The loss and the counterfactuals, under an encoder that inverts the decoder but for `shift`."""
    contrast, shown = Contrast(4, 2), []
    torch.nn.init.zeros_(contrast.judge[-1].weight)
    torch.nn.init.zeros_(contrast.judge[-1].bias)

    def encode(inputs):
        shown.append(inputs / 2)
        return inputs / 2 + shift

    def classify(latents):
        return torch.stack([torch.zeros(len(latents)), latents[:, 1]], 1)

    return contrast(2 * LATENTS, LATENTS, LABELS, graph, Doubling(), encode, classify).item(), shown[0]


def test_other_labels_are_all_the_others_and_never_the_same():
    torch.manual_seed(0)
    labels = torch.arange(300) % 3
    pairs = set(zip(labels.tolist(), other_labels(labels, 3).tolist(), strict=True))
    assert pairs == {(old, new) for old in range(3) for new in range(3) if old != new}


def test_an_edit_keeps_what_the_decoder_misses():
    edited = edit(tensor([[5.0]]), tensor([[1.0]]), tensor([[1.0], [3.0]]), Doubling())
    assert edited.flatten().tolist() == [5, 9]


def test_edited_pixels_stay_in_range():
    torch.manual_seed(0)
    edited = edit(torch.rand(6, 3, 4, 4).round(), torch.randn(6, 2), torch.randn(6, 2), Decoder(2, (3, 4, 4), 8))
    assert (edited.min(), edited.max()) == (0, 1)


def test_the_two_counterfactuals_and_their_loss(build_graph):
    loss, shown = contrast_on(build_graph(4, [(0, "y"), ("y", 1), (2, 1)]))
    non_causal = [[0.1, -1.0, 0.3, 0.8], [0.5, 1.0, 0.7, 0.4]]
    causal = [[0.1, 1.0, 0.3, 0.4], [0.5, -1.0, 0.7, 0.8]]
    torch.testing.assert_close(shown, tensor(non_causal + causal))
    # Each is classified with a margin of 1, nothing drifts, and the judge guesses.
    assert loss == pytest.approx(2 * math.log(1 + math.exp(-1)) + math.log(2))


def test_drift_counts_only_the_latents_that_must_stay(build_graph):
    graph = build_graph(4, [(0, "y"), ("y", 1), (2, 1)])
    still = contrast_on(graph)[0]
    # The parent z0 is one of three latents that stay in either counterfactual; z3 stays only in the causal one.
    assert contrast_on(graph, tensor([3.0, 0, 0, 0]))[0] - still == pytest.approx(9 / 3 + 9 / 3)
    assert contrast_on(graph, tensor([0, 0, 0, 3.0]))[0] - still == pytest.approx(9 / 3)


def test_a_label_with_no_descendants_is_never_trained_towards_another_class(build_graph):
    loss, shown = contrast_on(build_graph(4, [(1, "y"), (0, 1)], score="least_squares"))
    torch.testing.assert_close(shown, tensor([[0.5, -1.0, 0.7, 0.8], [0.1, 1.0, 0.3, 0.4]]))
    assert loss == pytest.approx(math.log(1 + math.exp(-1)))
