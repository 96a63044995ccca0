"""One fit at a time: what is stored, and what an interruption changes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tiny_projects import PAPER, Killed, candidates_of, hashes, refusal, run, set_params, training_steps

from causalshift.config.names import CHAIN
from causalshift.data.store.csv_files import read_csv
from causalshift.data.store.prepared import read_splits
from causalshift.networks.model import load_model
from causalshift.stages import layout
from causalshift.stages.artifacts.examples import load_source
from causalshift.stages.artifacts.models import read_method
from causalshift.training.fitted import STATE
from causalshift.training.trainer import train

pytestmark = [pytest.mark.xdist_group("tiny"), pytest.mark.usefixtures("project")]

EVERYTHING = {
    "objective": "groupdro",
    "options": {"step_size": 0.5},
    "modules": list(CHAIN),
    "train": {"average": 0.9, "batches": "balanced", "checks": 10},
}
TWO_OBJECTIVES = {
    "objective": "irm",
    "options": {"warmup": 0.5, "rescale": True},
    "then": {"objective": "groupdro", "share": 0.3},
    "train": {"checks": 10},
}
TURNING = """
from causalshift import Objective, register_objective

@register_objective("turning")
class Turning(Objective):
    def forward(self, step):
        return step.losses.mean() * (1 if step.progress < 0.5 else {later})
"""


def fit_of(entry):
    set_params({"compare": {"mine": entry}})
    (candidate,) = candidates_of("mine")
    return candidate.fit()


def use_turning(later, **settings):
    Path("turning.py").write_text(TURNING.format(later=later))
    set_params({"plugins": ["turning.py"], "compare": {"mine": {"objective": "turning"}}} | settings)


@pytest.mark.parametrize(
    ("entry", "settings", "moved"),
    [
        (EVERYTHING, PAPER, ("objective.weights", "causal.graph.lagrangian.", "average.head.weight")),
        (EVERYTHING, {}, ("objective.weights", "causal.structure.graph.lagrangian.", "average.head.weight")),
        (TWO_OBJECTIVES, {}, ("objective.weights",)),
    ],
    ids=["everything in the paper's form", "everything", "two objectives"],
)
def test_a_fit_killed_again_and_again_ends_as_an_unbroken_one(entry, settings, moved):
    set_params(settings)
    fit = fit_of(entry)
    unbroken = hashes(train(fit).folder)
    state, checks = load_file(fit.folder / STATE), train(fit).record()["checks"]
    assert all(any(name.startswith(part) for name in state) for part in moved)
    assert state["objective.weights"].std() > 0
    shutil.rmtree(layout.work_folder())

    # A checkpoint comes at least every two steps, and each attempt goes on from the latest.
    checks, start = [0, *(check["step"] for check in checks)], 0
    assert max(np.diff(checks)) == 2
    while start < 17:
        with training_steps(kill_after=3) as steps, pytest.raises(Killed):
            train(fit)
        assert steps[0] == (0, start)
        start = max(step for step in checks if step <= start + 3)
        assert not fit.folder.exists()
    assert hashes(train(fit).folder) == unbroken
    assert not list(layout.work_folder().rglob("*.checkpoint"))


@pytest.mark.parametrize("change", [{"train.learning_rate": 0.02}, {"compare.mine.options.step_size": 0.1}])
def test_a_parameter_changed_after_a_kill_starts_afresh(change):
    set_params({"compare": {"mine": {"objective": "groupdro"}}})
    with training_steps(kill_after=12), pytest.raises(Killed):
        run("compare")
    assert list(layout.work_folder().rglob("*.checkpoint"))
    set_params(change)
    with training_steps() as steps:
        run("compare")
    assert steps == [(0, step) for step in range(20)]
    after_kill = hashes("models/compare")
    shutil.rmtree(layout.work_folder())
    run("compare")
    assert hashes("models/compare") == after_kill


def test_the_best_checkpoint_is_stored_and_evaluated_when_it_is_not_the_last():
    use_turning(-100, **{"compare.mine.train.steps": 60})
    run("compare", "evaluate")
    (fit,) = read_method("mine").fits
    chosen, checks = fit.record()["chosen"], fit.record()["checks"]
    assert chosen["value"] == max(check["value"] for check in checks) > checks[-1]["value"]

    source = load_source(read_splits(layout.PREPARED)[0])
    logits = source.inputs.map(load_model(fit.folder), source.val)
    loss = float(torch.nn.functional.cross_entropy(logits, source.labels[source.val]))
    assert loss == pytest.approx(chosen["val_loss"], abs=1e-6)
    results = read_csv(layout.REPORTS / "results.csv", ("step", "val_accuracy")).set_index("method")
    assert results.loc["mine", "step"] == chosen["step"] < 60
    assert results.loc["mine", "val_accuracy"] == pytest.approx(chosen["value"], abs=1e-6)


def test_no_checkpoint_is_chosen_in_a_warm_up():
    fit = fit_of({"objective": "irm", "options": {"warmup": 0.8}})
    run("compare")
    record = read_method("mine").fits[0].record()
    assert [check["eligible"] for check in record["checks"]] == [False, False, False, True]
    assert record["chosen"]["step"] == fit.plan.train.steps


def test_the_averaged_weights_and_statistics_are_the_ones_stored():
    folder = train(fit_of({"train": {"average": 0.9, "select": "last"}})).folder
    stored, state = load_file(folder / "model.safetensors"), load_file(folder / STATE)
    assert all(torch.equal(value, state[f"average.{name}"]) for name, value in stored.items())
    assert not any(torch.equal(stored[name], state[f"model.{name}"]) for name in ("head.weight", "norm.running_var"))
    assert (stored["norm.running_var"] > 0).all()


def test_validating_more_often_changes_no_weight():
    seldom, often = (train(fit_of({"train": {"checks": checks, "select": "last"}})).folder for checks in (1, 20))
    assert seldom != often
    assert hashes(seldom, "model.*") == hashes(often, "model.*")


def test_a_heavy_penalty_in_half_precision_stays_finite():
    entry = {"objective": "irm", "options": {"weight": 1e5}, "train": {"precision": "bfloat16", "batch_size": 4}}
    stored = load_file(train(fit_of(entry)).folder / "model.safetensors")
    assert stored["head.weight"].dtype == torch.float32
    assert all(value.isfinite().all() for value in stored.values())


@pytest.mark.parametrize("workers", [1, 2])
def test_a_loss_that_is_not_finite_names_the_step_and_leaves_the_old_output(workers):
    before = hashes("models/compare")
    use_turning("float('nan')", **{"seeds": [0, 1], "run.workers": workers, "train.select": "accuracy"})
    message = refusal("compare")
    assert message.startswith("Error: Training diverged at step 11 (seed ")
    assert "held out: west): the loss of turning is not finite" in message
    assert hashes("models/compare") == before


def test_a_new_head_goes_on_erms_own_fit_and_is_what_its_own_training_gives(monkeypatch):
    train(fit_of({"objective": "erm"}))
    fit = fit_of({"objective": "dfr", "train": {"groups": ["domain", "label"]}})
    with training_steps() as steps:
        shared = hashes(train(fit).folder)["model.safetensors"]
    assert not steps
    shutil.rmtree(fit.folder)
    monkeypatch.setattr(type(fit), "before_new_head", None)
    with training_steps() as steps:
        assert hashes(train(fit).folder)["model.safetensors"] == shared
    assert steps
