"""One fit on two CPU processes under DDP."""

import os
from dataclasses import replace
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_projects import PAPER, candidates_of, refusal, set_params

from causalshift.bias.debiasing import with_bias
from causalshift.config.names import CHAIN
from causalshift.config.run import RunOptions
from causalshift.core.attribute import Attribute
from causalshift.execution.ranks import on_ranks
from causalshift.execution.runtime import Runtime
from causalshift.mitigate.cut import Cut
from causalshift.shortcuts.treatments import treatment
from causalshift.training import ranks
from causalshift.training.fitted import STATE
from causalshift.training.lightning import run_steps
from causalshift.training.loop import FitModule
from causalshift.training.trainer import train

pytestmark = [pytest.mark.xdist_group("tiny"), pytest.mark.usefixtures("project")]


def fit_on(processes, entry, plain=False):
    set_params({"compare": {"mine": entry}, "run.ranks": processes})
    (job,) = candidates_of("mine")
    return job.plain_fit() if plain else job.fit()


@pytest.mark.parametrize(
    ("entry", "moved"),
    [
        ({"objective": "groupdro", "options": {"step_size": 0.5}, "modules": list(CHAIN)}, "objective.weights"),
        ({"objective": "groupdro", "modules": list(CHAIN), "train": {"checks": 3}}, "objective.weights"),
        ({"objective": "irm", "options": {"rescale": True}, "train": {"batch_size": 15}}, "objective.mean_squares"),
    ],
    ids=["groupdro in the paper's form", "groupdro with factors", "irm on an odd batch"],
)
def test_ranks_agree_with_each_other_and_with_one_process(entry, moved, monkeypatch):
    paper = "options" in entry
    set_params(PAPER if paper else {})
    original = FitModule.after_step

    def record(self, step, loss):
        """Each rank's own state and gradients at every step. The ranks are forked, so they run this too."""
        # Adam's first step takes the sign of a gradient, and so of its rounding where that is all there is.
        tensors = dict(self.state.state_dict() if step else self.state.named_buffers())
        tensors |= {
            f"gradient.{name}": weight.grad for name, weight in self.named_parameters() if weight.grad is not None
        }
        path = f"{self.fit.runtime.run.ranks}-{ranks.rank()}-{self.state.step}.safetensors"
        save_file({name: value.clone().contiguous() for name, value in tensors.items()}, path)
        original(self, step, loss)

    monkeypatch.setattr(FitModule, "after_step", record)
    alone, together = (load_file(train(fit_on(count, entry)).folder / STATE) for count in (1, 2))
    for step in range(20):
        torch.testing.assert_close(*(load_file(f"2-{rank}-{step}.safetensors") for rank in (0, 1)), rtol=0, atol=0)
    torch.testing.assert_close(load_file("2-1-0.safetensors"), load_file("1-0-0.safetensors"), rtol=1e-3, atol=1e-5)
    assert together[moved].std() > 0
    torch.testing.assert_close(together[moved], alone[moved], rtol=0.05, atol=1e-6)
    if "modules" in entry:
        graph = "causal.graph" if paper else "causal.structure.graph"
        assert together[f"{graph}.lagrangian.trace"].all() and together[f"{graph}.frozen"]


def test_ranks_draw_alike_after_a_trunk_that_drew_differently():
    def work():
        torch.distributed.init_process_group("gloo", rank=int(os.environ["LOCAL_RANK"]))
        torch.manual_seed(0)
        gathered = ranks.shared(lambda part: part * torch.rand(int(part.sum()))[0], torch.arange(1.0, 5))
        save_file({"gathered": gathered, "after": torch.rand(3)}, f"{ranks.rank()}.safetensors")

    on_ranks(work, Runtime(Path(), RunOptions(device="cpu", ranks=2)))
    first, second = (load_file(f"{rank}.safetensors") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert first["gathered"][0] != first["gathered"][3] / 4


def test_treated_fits_can_be_sent_to_ranks_that_are_not_forked():
    fit = fit_on(1, {"objective": "erm"})
    cut = treatment(fit.source, [Attribute(fit.source.labels.numpy(), 2, points_to_class=True)], Cut(True, 1.0))
    taught = with_bias(
        fit_on(1, {"objective": "distil", "bias": "prior"}, plain=True), np.zeros((len(fit.source.rows), 2))
    )
    for sent in (replace(fit, treatment=cut), taught):
        assert cloudpickle.loads(cloudpickle.dumps(sent)).key == sent.key


def test_a_rank_that_diverges_says_so():
    Path("bad.py").write_text(
        "from causalshift import Objective, register_objective\n"
        "@register_objective('bad')\n"
        "class Bad(Objective):\n"
        "    def forward(self, step): return step.losses.mean() / 0\n"
    )
    set_params({"plugins": ["bad.py"], "compare": {"mine": {"objective": "bad"}}, "run.ranks": 2})
    assert "Training diverged at step 1 " in refusal("compare")


def test_lightning_takes_the_same_steps_as_the_plain_loop(tmp_path):
    fit = fit_on(1, {"objective": "groupdro", "train": {"average": 0.9}})
    plain, driven = (FitModule(fit, tmp_path / name).train() for name in ("plain", "driven"))
    plain.run()
    run_steps(driven, range(driven.phase.end), 1)
    assert plain.state.step == 20 and plain.state.checks == driven.state.checks
    torch.testing.assert_close(plain.state_dict(), driven.state_dict(), rtol=0, atol=0)
