import math

import pytest
import torch
from pydantic import ValidationError

from causalshift.errors import CausalShiftError
from causalshift.objectives import registry
from causalshift.objectives.base import Step
from causalshift.objectives.registry import load_plugins, objective_options, objective_type

PLUGIN = """
from __future__ import annotations

from causalshift.config.base import Options
from causalshift.objectives.base import Objective
from causalshift.objectives.registry import register_objective


class ScaledOptions(Options):
    factor: float = 2.0


@register_objective("scaled")
class Scaled(Objective):
    options: ScaledOptions

    def forward(self, step):
        return self.options.factor * step.losses.mean()
"""


@pytest.fixture(autouse=True)
def no_added_objectives(monkeypatch):
    monkeypatch.setattr(registry, "_added", {})


@pytest.fixture
def plugin(tmp_path):
    def load(text, name="my objective.py"):
        (tmp_path / name).write_text(text)
        load_plugins([str(tmp_path / name)])

    return load


def test_a_plugin_adds_an_objective_with_checked_options(plugin):
    plugin(PLUGIN)
    objective = objective_type("scaled")(objective_options("scaled", {"factor": 3}), torch.tensor([1]))
    step = Step(torch.zeros(1, 2), torch.zeros(1, 2), torch.tensor([0]), torch.tensor([0]))
    assert objective(step).item() == pytest.approx(3 * math.log(2))
    with pytest.raises(ValidationError, match="Did you mean 'factor'"):
        objective_options("scaled", {"facter": 3})


def test_a_plugin_is_imported_once(plugin):
    plugin(PLUGIN)
    first = objective_type("scaled")
    plugin(PLUGIN)
    assert objective_type("scaled") is first


def test_a_plugin_hides_a_built_in_objective_of_the_same_name(plugin):
    plugin(PLUGIN.replace('"scaled"', '"irm"'))
    assert objective_type("irm").__name__ == "Scaled"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Scaled(Objective):", "class Scaled(Objective)", "SyntaxError"),
        ("import annotations", "import annotations\nimport not_installed", "not_installed"),
        ("Scaled(Objective)", "Scaled", "must subclass"),
        ('("scaled")', "", "needs a name"),
        ("def forward", "def loss", "must define forward"),
        ("options: ScaledOptions", "options: dict", "subclass of causalshift.Options"),
    ],
)
def test_a_faulty_plugin_is_named_and_loads_once_mended(plugin, old, new, message):
    with pytest.raises(CausalShiftError, match=rf"my objective\.py failed to load.*{message}"):
        plugin(PLUGIN.replace(old, new))
    plugin(PLUGIN)
    assert objective_type("scaled").__name__ == "Scaled"


@pytest.mark.parametrize("name", ["missing.py", "notes.txt", "."])
def test_a_path_that_is_no_python_file_is_refused(tmp_path, name):
    (tmp_path / "notes.txt").write_text(PLUGIN)
    with pytest.raises(CausalShiftError, match="is not a Python file"):
        load_plugins([str(tmp_path / name)])


def test_an_unknown_objective_is_refused_with_the_nearest_name():
    with pytest.raises(CausalShiftError, match="Did you mean 'groupdro'"):
        objective_type("Group-DRO")


@pytest.mark.parametrize(
    ("name", "options"),
    [("erm", {"weight": 1}), ("irm", {"warmup": 1}), ("vrex", {"rescale": True}), ("coral", {"weight": math.nan})],
)
def test_bad_options_are_refused_by_name(name, options):
    with pytest.raises(ValidationError, match=next(iter(options))):
        objective_options(name, options)
