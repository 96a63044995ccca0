"""A tiny project on planted images, whose stages run in this process. Paths are relative to the current folder."""

import copy
import hashlib
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dvc  # noqa: F401  (its logger keeps the streams that it finds, which must not be one test's)
import numpy as np
import pytest
from PIL import Image
from ruamel.yaml import YAML

from causalshift.config.params import load_params
from causalshift.pipeline import run_stage
from causalshift.project import init as project
from causalshift.stages import layout
from causalshift.stages.runtime import project_runtime
from causalshift.stages.table import STAGES

CLASSES = ("across", "down")
SIZE = 12
# Each domain's images of a class, and the share of them whose background colour matches the class.
DOMAINS = {"east": (40, 0.9), "north": (40, 0.8), "west": (12, 0.0)}
TINY = {
    "data.holdout": ["west"],
    "data.size": SIZE,
    "data.val_fraction": 0.3,
    "data.split_rule": "exact",
    "backbone.name": "cnn",
    "seeds": [0],
    "network": {"width": 8, "latents": 4, "dropout": 0.1},
    "train.steps": 20,
    "train.batch_size": 16,
    "train.learning_rate": 0.01,
    "train.schedule": "constant",
    "train.checks": 4,
    "train.average": 0.0,
    "encoder.decoder_width": 8,
    "disentangle.steps": 12,
    "dag.dual_updates": 4,
    "environments.references": 1,
    "names.model": None,
    "compare.balanced.enabled": False,
    "compare.dfr.enabled": False,
    "report": {"cam_images": 2, "tsne_points": 20},
    "run": {"workers": 1, "device": "cpu"},
}
# The least training that ends in a verdict.
ONLY_ERM = {
    **{f"enable.{name}": False for name in ("disentangle", "dag", "environments", "invariant", "ablation")},
    "compare": {"erm": {}},
    "train.checks": 1,
}
PAPER = {
    "disentangle.prior": "gaussian",
    "dag.share": 0.4,
    **{f"{name}.share": 0.2 for name in ("encoder", "disentangle", "counterfactual")},
}


def plant(folder, domains=DOMAINS, classes=CLASSES):
    """<domain>/<class>/<n>.png. The class is a faint bar's direction (up to three); the shortcut is the colour."""
    for place, (domain, (each, matching)) in enumerate(domains.items()):
        for label, name in enumerate(classes):
            Path(folder, domain, name).mkdir(parents=True)
            for number in range(each):
                rng = np.random.default_rng([place, label, number])
                pixels = rng.integers(0, 60, (SIZE, SIZE, 3), np.uint8)
                pixels[..., (label + (number >= round(each * matching))) % len(classes)] += 120
                at, line = rng.integers(3, SIZE - 3), np.arange(2, SIZE - 2)
                pixels[((at, line), (line, at), (line, line))[label]] += 70
                Image.fromarray(pixels).save(Path(folder, domain, name, f"{number}.png"))
    return Path(folder)


def make_project(folder, settings=None, domains=DOMAINS, classes=CLASSES):
    """`causalshift init` at folder/project, on images at folder/images. Returns the project's folder, to go into.

    `settings` are dotted keys of params.yaml, such as {"enable.dag": False}.
    """
    made = Path(folder).resolve() / "project"
    project.init(made, "photos", str(plant(made.parent / "images", domains, classes)))
    set_params(TINY | (settings or {}), made)
    return made


def set_params(settings, folder="."):
    """Replace the values of dotted keys in params.yaml."""
    yaml, path = YAML(), Path(folder) / layout.PARAMS
    values = yaml.load(path)
    for key, value in settings.items():
        *sections, last = key.split(".")
        section = values
        for name in sections:
            section = section.setdefault(name, {})
        section[last] = copy.deepcopy(value)  # a later key may change it in place
    yaml.dump(values, path)


def run(*stages):
    """Run these stages, or all. A message for the user comes as SystemExit."""
    for stage in stages or STAGES:
        forget_plugins()
        run_stage(stage)


def forget_plugins():
    """Under DVC each stage is a new process, which reads the plugins afresh."""
    for name in [name for name in sys.modules if name.startswith("causalshift_plugin_")]:
        del sys.modules[name]
    if registry := sys.modules.get("causalshift.objectives.registry"):
        registry._added.clear()


def refusal(*stages):
    """The message with which these stages stop."""
    with pytest.raises(SystemExit) as stopped:
        run(*stages)
    return stopped.value.code


def run_through(last):
    """Run every stage up to and including this one."""
    run(*list(STAGES)[: list(STAGES).index(last) + 1])


def hashes(folder, pattern="*"):
    """Each matching file's hash, by its path under the folder."""
    files = sorted(file for file in Path(folder).rglob(pattern) if file.is_file())
    assert files, f"{folder} holds no {pattern}"
    return {file.relative_to(folder).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def weights(folder=layout.MODELS):
    """The hashes of every chosen checkpoint: the networks, decoders and graphs."""
    found = hashes(folder, "*.safetensors")
    return {name: value for name, value in found.items() if Path(name).stem in ("model", "causal")}


class Killed(BaseException):
    """Stands in for a signal: nothing in the package catches it."""


@contextmanager
def training_steps(kill_after=None):
    """Yield a list that gains (seed, step) for each step trained in this process. `Killed` ends the run on request."""
    from causalshift.training.loop import FitModule

    steps, original = [], FitModule.training_step

    def training_step(self, step):
        if len(steps) == kill_after:
            raise Killed
        steps.append((self.fit.seed, step))
        return original(self, step)

    with mock.patch.object(FitModule, "training_step", training_step):
        yield steps


def candidates_of(method, seed=0):
    """A method's candidates in the first split of the project that is the current folder."""
    from causalshift.methods.candidates import candidates
    from causalshift.stages.artifacts.examples import load_studies
    from causalshift.stages.options import method_of

    params = load_params()
    return candidates(method_of(params, method), load_studies()[0], seed, project_runtime(params))


def record():
    """Write the dvc.lock that `dvc repro` would have, for stages that ran in this process."""
    from dvc.repo import Repo

    with Repo(".") as repo:
        repo.commit("evaluate", with_deps=True, force=True)
