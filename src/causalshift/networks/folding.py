"""Frozen BatchNorm folded into the convolution before it, which saves a pass over every activation."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from causalshift.networks import winograd

Pairs = list[tuple[nn.Conv2d, nn.BatchNorm2d]]


def folded_weights(convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """w γ / σ and β + (b - μ) γ / σ: the one convolution that equals both layers in evaluation mode."""
    assert norm.running_var is not None and norm.running_mean is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    shift = -norm.running_mean if convolution.bias is None else convolution.bias - norm.running_mean
    return convolution.weight * scale[:, None, None, None], norm.bias + shift * scale


class _Folded(nn.Conv2d):
    """It folds at every call, so both layers keep their own weights, names and gradients."""

    norm: tuple[nn.BatchNorm2d]

    def forward(self, inputs: Tensor) -> Tensor:
        convolve = winograd.Winograd.apply if winograd.pays(self, inputs) else self._conv_forward
        return convolve(inputs, *folded_weights(self, *self.norm))


class _Skipped(nn.BatchNorm2d):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs


def _foldable_pairs(network: nn.Module, example_call: Callable[[], Tensor]) -> Pairs:
    """The plain convolutions whose output goes straight into a plain BatchNorm, each used once in the call."""
    made: list[tuple[Any, Tensor]] = []
    calls: list[tuple[Any, Any]] = []

    def watch(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            made.append((module, output))
        else:
            # An activation that works in place hands on the same tensor, with a higher version.
            fed = next((each for each, result in made if result is inputs[0] and result._version == 0), None)
            calls.append((fed, module))

    with ExitStack() as hooks, torch.inference_mode(False), torch.no_grad():
        for module in network.modules():
            plain_norm = type(module) is nn.BatchNorm2d and module.affine and module.track_running_stats
            if plain_norm or type(module) is nn.Conv2d:
                hooks.enter_context(module.register_forward_hook(watch))
        example_call()
    used = [module for module, _ in made] + [norm for _, norm in calls]
    fed = [convolution for convolution, _ in calls]
    return [pair for pair in calls if fed.count(pair[0]) == used.count(pair[0]) == used.count(pair[1]) == 1]


def fold_batch_norms(network: nn.Module, example_call: Callable[[], Tensor]) -> Pairs:
    """Fold a network in evaluation mode in place, and return the pairs that were folded.

    Hooks cannot see a convolution's output being used twice, so nothing is folded if the call's result changes.
    """
    pairs = _foldable_pairs(network, example_call)
    if not pairs:
        return []
    with torch.no_grad():
        before = example_call()
        for convolution, norm in pairs:
            # In a tuple, the BatchNorm does not become the convolution's child too.
            convolution.__class__, norm.__class__, convolution.__dict__["norm"] = _Folded, _Skipped, (norm,)
        if (example_call() - before).norm() <= 1e-4 * before.norm():
            return pairs
    for convolution, norm in pairs:
        convolution.__class__, norm.__class__ = nn.Conv2d, nn.BatchNorm2d
    return []
