"""Coloured squares, and an export that tells them apart, made without a project."""

import numpy as np
import torch
from PIL import Image

from causalshift.cli import _parser
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.images import Images
from causalshift.networks.backbone_inference import extract_features
from causalshift.networks.model import Model, ModelSpec, save_model
from causalshift.networks.tensors import to_tensor
from causalshift.shipping.folder import BACKBONE, MODEL, Header, Origin, write_header

CLASSES = ("red", "green", "blue")
SIZE = 16


def square(colour, seed=0, shape=(20, 24)):
    """Noise, with the channel of that number bright."""
    pixels = np.random.default_rng([colour, seed]).integers(0, 90, (*shape, 3), dtype=np.uint8)
    pixels[..., colour] += 150
    return pixels


def save_square(path, colour, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(square(colour, seed)).save(path)
    return path


def make_export(folder, classes=CLASSES, backbone=None, resize="stretch", **settings):
    labels = torch.arange(30) % 3
    images = np.stack([square(int(label), seed, (SIZE, SIZE)) for seed, label in enumerate(labels)])
    inputs = torch.from_numpy(extract_features(backbone, images)) if backbone else to_tensor(images)
    torch.manual_seed(0)
    model = Model(ModelSpec("features" if backbone else "cnn", tuple(inputs.shape[1:]), classes, 8, 4, 0.1))
    if backbone:
        model.trunk.calibrate(inputs)
        backbone.save(folder / BACKBONE)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(50):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
    (folder / MODEL).mkdir(parents=True)
    save_model(model, folder / MODEL)
    header = Header(
        causalshift="0",
        classes=classes,
        kind=Images(size=SIZE, resize=resize),
        backbone="tiny" if backbone else None,
        origin=Origin(method="erm", holdout="b", seed=0, selection="source", refit=False),
        **settings,
    )
    write_header(folder, header)
    return folder


def command(*words):
    """Run a command in this process. Returns its exit status, or the error's text."""
    args = _parser().parse_args([str(word) for word in words])
    try:
        return args.run(args) or 0
    except CausalShiftError as error:
        return str(error)
