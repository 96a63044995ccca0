"""The causal model over independent factors, on arrays."""

import math
import weakref

import numpy as np
import pytest
import torch
from tiny_projects import Killed, training_steps
from tiny_vectors import vectors

from causalshift.causal.factor_graph import FactorGraph
from causalshift.causal.modules import CausalModules, load_modules
from causalshift.causal.structure import staying
from causalshift.config.causal import DagOptions, ModuleOptions
from causalshift.config.params import Params
from causalshift.config.run import RunOptions
from causalshift.data.store.arrays import ArrayStore
from causalshift.data.store.prepared import Split
from causalshift.execution.runtime import Runtime
from causalshift.inputs.kinds.embeddings import Embeddings
from causalshift.inputs.source import Inputs, Source
from causalshift.methods.plans import method_plans
from causalshift.networks.model import Model, ModelSpec
from causalshift.shortcuts.search import search_split
from causalshift.shortcuts.treatments import shortcuts_of
from causalshift.stages.options import method_of, search_of
from causalshift.training.fit import Fit, Treatment
from causalshift.training.loop import FitModule
from causalshift.training.trainer import train

SECTIONS = {
    "network": {"latents": 4},
    "train": {"steps": 100, "batch_size": 32, "learning_rate": 0.02, "checks": 5},
    "encoder": {"share": 0.05, "decoder_width": 8},
    "disentangle": {"share": 0.05, "prior": "independent"},
    "dag": {"share": 0.15},
    "counterfactual": {"share": None, "weight": 1.0},
}
VALUES, TABLE = vectors()
TESTED = (TABLE["split"] == "test").to_numpy()


def fitted(folder, method="causal", treatment=None, search=None, **changes):
    keys = [str(row) for row in np.flatnonzero(~TESTED)]
    store, rows = ArrayStore(keys, VALUES[~TESTED]), TABLE[~TESTED][["label"]]
    rows = rows.assign(id=keys, key=keys, domain="all", part=np.where(rows.index % 5, "train", "val"))
    source = Source(Split("none", "none", (), ("no", "yes")), rows, Inputs(Embeddings(), store, store).of(keys))
    params = Params(**{name: values | changes.get(name, {}) for name, values in SECTIONS.items()})
    plan = method_plans(method_of(params, method))[0][1]
    runtime, asked = (
        Runtime(folder, RunOptions(device="cpu")),
        {"environments": {"kind": "embeddings"}} | (search or {}),
    )
    shortcuts = shortcuts_of(source, search_split(search_of(Params(**asked)), lambda: source, [], runtime), True)
    return train(Fit(plan, source, 0, runtime, treatment=treatment, shortcuts=shortcuts))


def accuracy(fit):
    said = fit.model()(torch.from_numpy(VALUES[TESTED])).argmax(1).numpy()
    return (said == (TABLE["label"][TESTED] == "yes")).mean()


def structure_of(fit):
    return load_modules(fit.folder, fit.model()).structure


def test_the_cue_is_marked_and_the_gain_needs_the_factors_the_graph_and_the_intervention(tmp_path):
    whole = fitted(tmp_path)
    structure = structure_of(whole)
    (scores,) = structure(torch.from_numpy(VALUES))[:, structure.shortcut].T
    assert abs(np.corrcoef(scores, TABLE["cue"])[0, 1]) > 0.99
    roles = [role for _, role in structure.to_networkx().nodes(data="role")]
    assert roles[:2] == ["shortcut", "class"] and len(roles) == 6, "five columns vary, and then the label"
    assert accuracy(whole) > 0.85 and whole.rule() == "reweighted"

    no_edges = fitted(tmp_path, dag={"threshold": 50})
    assert not structure_of(no_edges).shortcut.any()
    for lacking in (fitted(tmp_path, "ablation-IV"), fitted(tmp_path, "ablation-V")):
        assert accuracy(lacking) < accuracy(whole) - 0.15


@pytest.mark.parametrize(
    "search", [{"environments": {"kind": "table"}}, {"findings": {"keep": ["factor-1", "inferred"]}}]
)
def test_it_marks_nothing_but_the_detectors_findings(tmp_path, search):
    fit = fitted(tmp_path, search=search)
    assert not structure_of(fit).shortcut.any() and fit.rule() == "accuracy"


def test_an_intervention_changes_the_shortcut_alone_and_a_killed_fit_ends_the_same(tmp_path):
    whole = fitted(tmp_path / "whole")
    structure, inputs = structure_of(whole), torch.from_numpy(VALUES[:50])
    expected = torch.where(structure.shortcut, structure(inputs.flip(0)), structure(inputs))
    torch.testing.assert_close(structure(structure.intervene(inputs, inputs.flip(0))), expected, atol=0.25, rtol=0)

    with training_steps(kill_after=60), pytest.raises(Killed):
        fitted(tmp_path / "killed")
    for name in ("model.safetensors", "causal.safetensors"):
        assert (fitted(tmp_path / "killed").folder / name).read_bytes() == (whole.folder / name).read_bytes()


def test_a_cut_is_not_corrected_for_twice(tmp_path):
    fit = fitted(tmp_path, treatment=Treatment("cut", offsets=torch.zeros((~TESTED).sum(), 2)))
    assert structure_of(fit).shortcut.any() and fit.rule() == "accuracy"


@pytest.mark.parametrize("prior", ["independent", "gaussian"])
@pytest.mark.parametrize("method", ["causal", "ablation-I", "ablation-II", "ablation-IV"])
def test_the_chain_chooses_among_as_many_checkpoints_as_erm(prior, method):
    shares = {} if prior == "gaussian" else SECTIONS
    params = Params(**shares | {"train": {"steps": 700, "checks": 14}})
    plan = method_plans(method_of(params, method))[0][1]
    # Under the paper's shares, the graph of row IV freezes after step 504.
    start = 504 if (prior, method) == ("gaussian", "ablation-IV") else plan.final_loss_from
    assert sum(map(plan.checks_after, range(start, 700))) == 14 == sum(map(plan.under_erm().checks_after, range(700)))


def test_parameters_from_before_the_prior_had_a_key_get_the_papers_form():
    assert not method_of(Params(disentangle={"share": 0.2}), "causal").modules.on_factors


def test_the_graph_finds_the_planted_edges_of_the_label_the_factors_and_the_domain():
    torch.manual_seed(0)
    labels, domains, scores = torch.arange(1200) % 2, torch.arange(1200) // 400, torch.randn(1200, 6)
    scores[:, 0] += 2 * labels
    scores[:, 1] += domains
    scores[:, 2] += (2 * labels - 1) * (domains - 1)
    scores[:, 4] += 2 * scores[:, 3].tanh()
    graph = FactorGraph(6, 2, DagOptions())
    graph.search(scores, labels, domains)
    found = graph.to_networkx()
    graph.with_domain(found)
    expected = [("label", "z0"), ("domain", "z1"), ("domain", "z2"), ("z3", "z4")]
    assert set(map(frozenset, found.edges)) == set(map(frozenset, expected))
    assert graph.linked.tolist() == [True] + [False] * 5


def test_the_counterfactual_loss_by_hand():
    before, after = torch.tensor([[1.0, 1]]), torch.tensor([[5.0, 7]])
    expected = 1 + math.log(1 + 3 * math.exp(2) / 2)
    assert staying(before, after, torch.tensor([0]), torch.tensor([0, 1, 1])).item() == pytest.approx(expected)


@pytest.mark.parametrize("prior", ["independent", "gaussian"])
def test_with_no_intervention_dropout_moves_nothing(prior, build_graph, monkeypatch):
    torch.manual_seed(0)
    model = Model(ModelSpec("features", (6,), ("a", "b"), 8, 2, 0.5))
    modules = CausalModules(model, ModuleOptions(encoder={}, disentangle={"prior": prior}, dag={}, counterfactual={}))
    if modules.structure:
        modules.structure.shortcut.fill_(True)  # with no effects, so the inputs stay
    else:
        modules.graph = build_graph(2, [(0, "y"), (1, "y")])  # every latent is kept, and none follows the label
    monkeypatch.setattr(torch.nn.functional, "cross_entropy", lambda *_: torch.zeros(()))
    inputs = torch.randn(16, 6)
    terms = modules(model, inputs, inputs, model.project(model.dropout(inputs)), torch.arange(16) % 2)
    assert terms["counterfactual"].item() == pytest.approx(0, abs=1e-9)


def test_a_finished_fit_is_freed_before_the_next_starts(tmp_path, monkeypatch):
    models, original = [], FitModule.run

    def run(self):
        assert not any(each() for each in models)
        models.append(weakref.ref(self.state.model))
        original(self)

    monkeypatch.setattr(FitModule, "run", run)
    monkeypatch.setattr(Inputs, "heavy", True)
    fitted(tmp_path, "ablation-I", train={"steps": 20})
    assert len(models) == 2
