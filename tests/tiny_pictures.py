"""A small project in the current folder with untrained models and planted graphs, for the picture stages."""

import json
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from PIL import Image

from causalshift.causal.modules import CausalModules, save_modules
from causalshift.config.causal import ModuleOptions
from causalshift.config.params import Params
from causalshift.data.store.prepared import read_splits
from causalshift.files import write_json
from causalshift.methods.trained import Chosen, Trained
from causalshift.networks.model import Model, save_model
from causalshift.stages import layout
from causalshift.stages.artifacts.examples import load_source
from causalshift.stages.artifacts.models import write_method
from causalshift.stages.runtime import project_runtime
from causalshift.stages.table import STAGES

CLASSES = ("$x$", "_a", "猫")
# z0 → label → z1 ← z2, and z3 apart.
EDGES = [(0, -1), (-1, 1), (2, 1)]


def make_project(size=16, each=6, holdout=("West",), **sections):
    rng = np.random.default_rng(0)
    for domain in ("east", "West"):
        for channel, name in enumerate(CLASSES):
            folder = Path("images", domain, name)
            folder.mkdir(parents=True)
            for index in range(each):
                pixels = rng.integers(0, 100, (size, size, 3), np.uint8)
                pixels[..., channel] += 150
                Image.fromarray(pixels).save(folder / f"{index}.png")
    data = {"source": "images", "holdout": holdout, "size": size, "val_fraction": 0.4}
    usual = {"seeds": [5], "network": {"width": 8, "latents": 4}, "compare": {"erm": {}}}
    enable = {"invariant": False, "environments": False} | sections.pop("enable", {})
    params = Params.model_validate({"data": data, "enable": enable} | usual | sections)
    run("prepare", params)
    run("embed", params)
    run("environments", params)
    return params


def run(stage, params):
    import_module(f"causalshift.stages.{stage}").run(STAGES[stage].given(params), project_runtime(params))


def store(params, name, edges=None, weights=0, always=None):
    """A method's fits. `weights` seeds the network, and `always` is a class that it predicts for every image."""
    fits = []
    for split in read_splits(layout.PREPARED):
        for seed in params.seeds:
            torch.manual_seed(weights)
            model = Model(load_source(split).spec(params.network))
            if always is not None:
                model.head.bias.data[split.classes.index(always)] = 100
            folder = Path("fits", name, split.folder, str(seed))
            write_json(folder / "fit.json", {"format": 1, "key": ""})
            save_model(model, folder)
            if edges is not None:
                save_modules(planted(model, edges), folder)
            fits.append(Chosen(folder, name, split.name, seed))
    write_method(Trained(name, "last", fits))


def planted(model, edges):
    """Causal modules whose graph has these edges between latents' numbers; -1 is the label."""
    modules = CausalModules(model, ModuleOptions.model_validate({"encoder": {}, "dag": {"dual_updates": 3}}))
    graph = modules.graph
    for source, target in edges:
        if source == -1:
            graph.from_label.data[0, target] = 1
        elif target == -1:
            graph.to_label.data[source, 0] = 1
        else:
            graph.mechanisms.first.data[source, target] = 0.3
    for h in (0.1, 0.01, 0.0):
        graph.lagrangian.update(torch.tensor(h))
    graph.freeze()
    return modules


def index_of(stage):
    folder = layout.REPORTS / stage
    index = json.loads((folder / "index.json").read_bytes())
    assert {folder / picture["file"] for picture in index["pictures"]} == set(folder.rglob("*.png"))
    return index


def words_in(stage, picture):
    """Every piece of text in a picture, from its SVG."""
    drawn = ElementTree.parse((layout.REPORTS / stage / picture["file"]).with_suffix(".svg"))
    return [(node.text or "").replace("\u200b", "") for node in drawn.iter("{http://www.w3.org/2000/svg}text")]


def contents(stage):
    return {path: path.read_bytes() for path in (layout.REPORTS / stage).rglob("*") if path.is_file()}
