"""Frozen BatchNorm folded into the convolution before it, so that both can be rounded to 8 bits as one layer."""

import copy
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from causalshift.networks.backbone import Backbone


def twin_of(backbone: Backbone) -> Backbone:
    """A copy in evaluation mode that shares all weights."""
    return copy.deepcopy(backbone, {id(each): each for each in (*backbone.parameters(), *backbone.buffers())}).eval()


def folded(backbone: Backbone, example: Tensor) -> tuple[Backbone, list[str]]:
    """A twin, and the names of the convolutions that took in their BatchNorm.

    All or none: a network may use a convolution's output twice, or reach into its layers, and only a trial shows.
    """
    plain, twin = twin_of(backbone), twin_of(backbone)
    names = {module: name for name, module in plain.named_modules()}
    pairs = _foldable_pairs(plain, example)
    for convolution, norm in pairs:
        twin.set_submodule(names[convolution], fuse_conv_bn_eval(convolution, norm))
        twin.set_submodule(names[norm], nn.Identity())
    expected = plain(example)
    with suppress(AttributeError, RuntimeError):
        if (twin(example) - expected).norm() <= 1e-4 * expected.norm():
            return twin, [names[convolution] for convolution, _ in pairs]
    return plain, []


def _foldable_pairs(network: nn.Module, example: Tensor) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
    """The plain convolutions whose output goes straight into a plain BatchNorm, each used once in a call."""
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
        network(example)
    used = [module for module, _ in made] + [norm for _, norm in calls]
    fed = [convolution for convolution, _ in calls]
    return [pair for pair in calls if fed.count(pair[0]) == used.count(pair[0]) == used.count(pair[1]) == 1]
