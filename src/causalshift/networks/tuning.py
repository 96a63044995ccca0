"""Make a pretrained backbone ready to be trained, whole or from one layer on."""

import torch
from torch import nn

from causalshift.errors import CausalShiftError, suggest
from causalshift.networks import winograd
from causalshift.networks.backbone import Backbone
from causalshift.networks.text import TextBackbone
from causalshift.words import some


def tuned_parameters(network: nn.Module, tune: bool | str) -> list[nn.Parameter]:
    """All of them, or those from the named layer on, in the order in which the network lists them."""
    names, weights = zip(*network.named_parameters(), strict=True)
    if isinstance(tune, bool):
        return list(weights) * tune
    first = next((place for place, name in enumerate(names) if f"{name}.".startswith(f"{tune}.")), None)
    if first is None:
        layers = [name for name, module in network.named_modules() if name and list(module.parameters())]
        shown = [name for name in layers if "." not in name or name.rpartition(".")[2].isdigit()]
        raise CausalShiftError(
            f"params.yaml: backbone.tune: the backbone has no layer {tune!r}.{suggest(tune, layers)} Write true, "
            f"false or a layer such as {some(shown, 30)}."
        )
    return list(weights[first:])


def prepare_tuning(backbone: Backbone | TextBackbone, tune: bool | str) -> None:
    """Layers before `tune` get no gradient, so the backward pass stops there."""
    backbone.eval().requires_grad_(False)
    for weight in tuned_parameters(backbone.network, tune):
        weight.requires_grad_(True)
    if isinstance(backbone, Backbone):
        for module in backbone.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
            if type(module) is nn.Conv2d:  # a subclass has a `forward` of its own
                module.__class__ = winograd.Convolution
