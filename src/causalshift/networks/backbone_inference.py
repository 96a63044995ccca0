"""Run a frozen backbone quickly, and so that an image's features do not depend on its neighbours."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn

from causalshift.networks import int8
from causalshift.networks.backbone import Backbone
from causalshift.networks.folding import folded, twin_of
from causalshift.networks.full_precision import full_precision
from causalshift.networks.one_dnn import through_one_dnn
from causalshift.networks.tensors import to_tensor

_known_in_int8: WeakKeyDictionary[Backbone, Backbone] = WeakKeyDictionary()


def best_device() -> torch.device:
    """CUDA when there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def batch_size(network: Backbone) -> int:
    """Images a forward pass: on a CPU, few enough for the activations to stay in its cache."""
    if any(isinstance(layer, int8.Int8Convolution) for layer in network.modules()):
        return 1
    at_224, most = (8, 64) if network.mean.device.type == "cpu" else (64, 512)
    return min(max(at_224 * 224**2 // network.size**2, 1), most)


def extract_features(backbone: Backbone, images: Any) -> np.ndarray:
    """Features float32 [n, width] of uint8 images [n, size, size, 3], on the backbone's device.

    Kernels add up in an order that depends on the batch's shape, so a short batch is padded to the full size.
    """
    device = backbone.mean.device
    features = np.empty((len(images), backbone.width), np.float32)
    with torch.inference_mode(), full_precision(device), through_one_dnn(device):
        if device.type == "cpu" and backbone.description.int8 and int8.available():
            network = _in_int8(backbone)
        else:
            network = twin_of(backbone) if backbone.training else backbone
        batch = batch_size(network)
        for start in range(0, len(images), batch):
            part = images[start : start + batch]
            padded = np.pad(part, [(0, batch - len(part)), (0, 0), (0, 0), (0, 0)])
            features[start : start + batch] = network(to_tensor(padded).to(device))[: len(part)].cpu().numpy()
    return features


def _in_int8(backbone: Backbone) -> Backbone:
    """A twin whose dense layers and folded convolutions are in 8 bits."""
    if backbone not in _known_in_int8:
        pictures = to_tensor(int8.drawn_pictures(backbone.size))
        twin, convolutions = folded(backbone, pictures[:1])
        for name, seen in int8.watch(twin, pictures).items():
            layer = twin.get_submodule(name)
            if isinstance(layer, nn.Linear):
                twin.set_submodule(name, int8.Int8Linear(layer, seen))
            elif isinstance(layer, nn.Conv2d) and name in convolutions and int8.suits(layer):
                twin.set_submodule(name, int8.Int8Convolution(layer, seen))
        _known_in_int8[backbone] = twin
    return _known_in_int8[backbone]
