"""The causal model over independent factors, on arrays."""

import math
import weakref

import networkx as nx
import numpy as np
import pytest
import torch
from tiny_projects import Killed, training_steps
from tiny_vectors import vectors

from causalshift.causal.causes import Cause, CauseNode, outside_edges
from causalshift.causal.factor_graph import FactorGraph
from causalshift.causal.modules import CausalModules, load_modules
from causalshift.causal.structure import staying
from causalshift.config.causal import DagOptions, ModuleOptions
from causalshift.config.names import ABLATION
from causalshift.config.params import Params, params_from
from causalshift.config.run import RunOptions
from causalshift.core.attribute import Attribute
from causalshift.data.store.arrays import ArrayStore
from causalshift.data.store.prepared import Split
from causalshift.execution.runtime import Runtime
from causalshift.inputs.kinds.embeddings import Embeddings
from causalshift.inputs.source import Inputs, Source
from causalshift.methods.candidates import candidates
from causalshift.methods.plans import method_plans
from causalshift.methods.study import Study
from causalshift.networks.model import Model, ModelSpec
from causalshift.shortcuts.search import search_split
from causalshift.stages.options import method_of, search_of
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


def study_of(runtime, search):
    keys = [str(row) for row in np.flatnonzero(~TESTED)]
    store, rows = ArrayStore(keys, VALUES[~TESTED]), TABLE[~TESTED][["label"]]
    rows = rows.assign(id=keys, key=keys, domain="all", part=np.where(rows.index % 5, "train", "val"))
    source = Source(Split("none", "none", (), ("no", "yes")), rows, Inputs(Embeddings(), store, store).of(keys))
    asked = {"environments": {"kind": "embeddings"}} | (search or {})
    detection = search_split(search_of(Params(**asked)), lambda: source, [], runtime)
    return Study(source.split, lambda: source, lambda _: detection, None)


def fit_of(folder, method="causal", search=None, **changes):
    params = Params(**{name: SECTIONS.get(name, {}) | changes.get(name, {}) for name in SECTIONS | changes})
    runtime = Runtime(folder, RunOptions(device="cpu"))
    return candidates(method_of(params, method), study_of(runtime, search), 0, runtime)[0].fit()


def fitted(*arguments, **changes):
    return train(fit_of(*arguments, **changes))


def accuracy(fit):
    said = fit.model()(torch.from_numpy(VALUES[TESTED])).argmax(1).numpy()
    return (said == (TABLE["label"][TESTED] == "yes")).mean()


def structure_of(fit):
    return load_modules(fit.folder, fit.model()).structure


def test_the_finding_is_in_the_graph_and_the_gain_comes_from_the_intervention(tmp_path):
    whole = fitted(tmp_path)
    structure = structure_of(whole)
    (scores,) = structure(torch.from_numpy(VALUES))[:, structure.shortcut].T
    assert abs(np.corrcoef(scores, TABLE["cue"])[0, 1]) > 0.98
    graph = structure.to_networkx()
    assert [graph.nodes[node]["role"] for node in ("s0", "z0", "z1")] == ["shortcut", "shortcut", "class"]
    assert set(graph.predecessors("s0")) == {"label", "environment"} and list(graph.successors("s0")) == ["z0"]
    assert nx.is_directed_acyclic_graph(graph) and structure.carried[:2].tolist() == [False, True]
    assert accuracy(whole) > 0.85

    rows = {name: fitted(tmp_path, name, dag={"threshold": 0.2}) for name in ABLATION}
    # Here every principal component that follows the label follows the cue too, which leaves row III none to carry.
    assert not structure_of(rows.pop("ablation-III")).carried.any()
    assert len({(each.folder / "model.safetensors").read_bytes() for each in (whole, *rows.values())}) == 5
    assert accuracy(rows["ablation-V"]) > 0.8 and structure_of(rows["ablation-V"]).prior == "none"
    assert accuracy(rows["ablation-IV"]) < accuracy(whole) - 0.15


@pytest.mark.parametrize(
    "search", [{"environments": {"kind": "table"}}, {"findings": {"keep": ["factor-1", "inferred"]}}]
)
def test_it_marks_nothing_but_the_detectors_findings(tmp_path, search):
    fit = fit_of(tmp_path, search=search)
    structure = structure_of(train(fit))
    assert not (structure.shortcut.any() or any(each.found for each in structure.causes) or fit.intervention)


def test_invariant_is_the_same_fit_unless_it_cuts_otherwise(tmp_path):
    causal = fit_of(tmp_path)
    weaker = fit_of(tmp_path, "invariant", invariant={"strength": 0.25})
    assert fit_of(tmp_path, "invariant").key == causal.key != weaker.key and weaker.previous.key == causal.previous.key
    assert causal.treatment is None, "the cut starts with M_CR"
    assert fit_of(tmp_path, "invariant", enable={"counterfactual": False}).treatment


def test_an_intervention_spares_what_the_graph_puts_out_of_reach_and_a_killed_fit_ends_the_same(tmp_path):
    whole = fitted(tmp_path / "whole", dag={"threshold": 0.2})
    structure = structure_of(whole)
    count = int(structure.count)
    moved = structure.downstream(structure.causes[0].finding, structure.effects[:count]) @ structure.slopes[:count].T
    reached = structure.graph.linked[:count] | structure.shortcut[:count]
    assert not reached.all()
    torch.testing.assert_close(moved, reached.float().diag(), atol=0.05, rtol=0)

    with training_steps(kill_after=60), pytest.raises(Killed):
        fitted(tmp_path / "killed", dag={"threshold": 0.2})
    resumed = fitted(tmp_path / "killed", dag={"threshold": 0.2})
    for name in ("model.safetensors", "causal.safetensors", "causal.json"):
        assert (resumed.folder / name).read_bytes() == (whole.folder / name).read_bytes()


def test_a_shuffled_graph_marks_another_factor(tmp_path):
    structure = structure_of(fitted(tmp_path, "ablation-IV", dag={"shuffle": True}))
    assert structure.shortcut.sum() == 1 and not structure.shortcut[0]


@pytest.mark.parametrize("prior", ["independent", "gaussian"])
@pytest.mark.parametrize("method", ["causal", "ablation-I", "ablation-II", "ablation-IV"])
def test_the_chain_chooses_among_as_many_checkpoints_as_erm(prior, method):
    # Format 1's defaults are the paper's form.
    params = params_from({"format": 1 if prior == "gaussian" else 2, "train": {"steps": 700, "checks": 14}})
    plan = method_plans(method_of(params, method))[0][1]
    # Under the paper's shares, the graph of row IV freezes after step 504.
    start = 504 if (prior, method) == ("gaussian", "ablation-IV") else plan.final_loss_from
    assert sum(map(plan.checks_after, range(start, 700))) == 14 == sum(map(plan.under_erm().checks_after, range(700)))


def test_parameters_from_before_the_prior_had_a_key_get_the_papers_form():
    assert not method_of(params_from({"format": 1, "disentangle": {"share": 0.2}}), "causal").modules.on_factors


def test_the_graph_finds_the_planted_edges_of_the_label_the_factors_the_domain_and_a_finding():
    torch.manual_seed(0)
    labels, domains, scores = torch.arange(1200) % 2, torch.arange(1200) // 400, torch.randn(1200, 7)
    cues = labels ^ (torch.rand(1200) < 0.03 + 0.1 * domains)
    scores[:, 0] += 2 * labels
    scores[:, 1] += domains
    scores[:, 2] += (2 * labels - 1) * (domains - 1)
    scores[:, 4] += 2 * scores[:, 3].tanh()
    scores[:, 6] += 3 * cues
    scores = (scores - scores.mean(0)) / scores.std(0)
    node = CauseNode(finding="cue", found=True, contradicting=0.1, drop=0.5)
    cause = Cause(node, Attribute(cues.numpy(), 2), np.ones(1200, bool))
    outside = outside_edges(scores.double().numpy(), labels.numpy(), domains.numpy(), [cause], 0.1)
    graph = FactorGraph(7, 2, DagOptions())
    graph.search(scores - torch.from_numpy(outside.effects).float(), labels)
    assert set(map(frozenset, graph.to_networkx().edges)) == {frozenset(("label", "z0")), frozenset(("z3", "z4"))}
    assert np.flatnonzero(outside.domain_edges).tolist() == [1, 2]
    (node,) = outside.nodes
    # Of the variance within classes, 9 / 4 is the cue's and 1 is noise.
    assert node.to_factors == pytest.approx([0] * 6 + [(9 / 13) ** 0.5], abs=0.04)
    assert node.from_label == pytest.approx(0.74, abs=0.05) and node.from_domain == pytest.approx(0.24, abs=0.06)
    first = graph.mask[3, 4].item()
    assert graph.downstream(torch.arange(7) == (3 if first else 4)).nonzero().tolist() == [[3], [4]]


def test_the_counterfactual_loss_by_hand():
    before, after = torch.tensor([[1.0, 1]]), torch.tensor([[5.0, 7]])
    expected = 1 + math.log(1 + 3 * math.exp(2) / 2)
    assert staying(before, after, torch.tensor([0]), torch.tensor([0, 1, 1])).item() == pytest.approx(expected)


@pytest.mark.parametrize("prior", ["independent", "gaussian"])
def test_with_no_intervention_dropout_moves_nothing(prior, build_graph, monkeypatch):
    torch.manual_seed(0)
    model = Model(ModelSpec("features", (6,), ("a", "b"), 8, 2, 0.5))
    modules = CausalModules(model, ModuleOptions(encoder={}, disentangle={"prior": prior}, dag={}, counterfactual={}))
    if not modules.structure:
        modules.graph = build_graph(2, [(0, "y"), (1, "y")])  # every latent is kept, and none follows the label
    monkeypatch.setattr(torch.nn.functional, "cross_entropy", lambda *_: torch.zeros(()))
    inputs = torch.randn(16, 6)
    same = (torch.arange(8), inputs[:8]) if modules.structure else None
    terms = modules(model, inputs, inputs, model.project(model.dropout(inputs)), torch.arange(16) % 2, same)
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
