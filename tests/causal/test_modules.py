import json

import pytest
import torch

from causalshift.causal.modules import CausalModules, load_modules, save_modules
from causalshift.config.causal import ModuleOptions
from causalshift.errors import CausalShiftError
from causalshift.networks.model import Model, ModelSpec

FULL = {"encoder": {}, "disentangle": {}, "dag": {}, "counterfactual": {}}
PAPERS_FORM = {
    "encoder": {"share": 0.2},
    "disentangle": {"share": 0.2, "prior": "gaussian"},
    "dag": {"share": 0.4},
    "counterfactual": {"share": 0.2, "weight": 0.3},
}
TERMS = ["elbo", "class_elbo", "independence", "sparsity", "dag", "counterfactual"]


def build(sections=FULL, trunk="cnn", latents=4):
    """In the paper's form."""
    sections = {name: PAPERS_FORM[name] | changes for name, changes in sections.items()}
    torch.manual_seed(0)
    model = Model(ModelSpec(trunk, (3, 8, 8) if trunk == "cnn" else (6,), ("a", "b"), 8, latents, 0.0))
    return model, CausalModules(model, ModuleOptions(**sections))


def terms_of(model, modules, inputs, labels):
    features = model.features(inputs)
    return modules(model, inputs, features, model.project(features), labels)


def batch(model, size=16):
    return torch.rand(size, *model.spec.shape), torch.arange(size) % 2


@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("score", ["log_variance", "least_squares"])
@pytest.mark.parametrize("edges", [[("y", 0), (0, 1)], [(0, "y")]], ids=["descendants", "only-parents"])
def test_each_term_reaches_every_layer_of_the_encoder(build_graph, term, score, edges):
    model, modules = build()
    modules.graph = build_graph(4, edges, score=score)
    loss = terms_of(model, modules, *batch(model))[term]
    for gradient in torch.autograd.grad(loss, [*model.trunk.parameters(), model.project.weight]):
        assert gradient.isfinite().all() and gradient.abs().max() > 1e-7


def test_a_graph_that_is_not_joint_leaves_the_encoder_alone():
    model, modules = build({"encoder": {}, "dag": {"joint": False}})
    terms_of(model, modules, *batch(model))["dag"].backward()
    assert all(parameter.grad is None for parameter in model.parameters())
    assert modules.graph.from_label.grad.any()


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([], ["elbo"]),
        (["disentangle"], TERMS[:4]),
        (["dag"], ["elbo", "dag"]),
        (["disentangle", "dag"], TERMS[:5]),
        (["dag", "counterfactual"], ["elbo", "dag", "counterfactual"]),
    ],
    ids=["I", "II", "III", "IV", "V"],
)
def test_each_ablation_row_has_its_own_terms(names, expected):
    model, modules = build({name: {} for name in ["encoder", *names]})
    assert list(terms_of(model, modules, *batch(model))) == expected


@pytest.mark.parametrize(
    ("term", "section", "key"),
    [
        ("elbo", "encoder", "weight"),
        ("class_elbo", "disentangle", "weight"),
        ("independence", "disentangle", "independence"),
        ("sparsity", "disentangle", "sparsity"),
        ("dag", "dag", "weight"),
        ("counterfactual", "counterfactual", "weight"),
    ],
)
def test_each_weight_scales_its_own_term_alone(term, section, key):
    def terms_at(weight):
        model, modules = build(FULL | {section: {key: weight}}, "features")
        return terms_of(model, modules, *batch(model))

    once = terms_at(1)
    torch.testing.assert_close(terms_at(2), once | {term: 2 * once[term]})


def test_predictions_do_not_depend_on_the_labels_passed_in():
    predictions, losses = [], []
    for order in (torch.arange(16), torch.arange(16) // 8):
        model, modules = build()
        inputs, labels = batch(model)
        losses.append(sum(terms_of(model, modules, inputs, labels[order]).values()))
        predictions.append(model.eval()(inputs))
    assert losses[0] != losses[1]
    assert torch.equal(*predictions)


def test_counterfactuals_stay_out_of_batchnorms_statistics():
    model, modules = build()
    terms_of(model, modules, *batch(model))
    assert model.norm.num_batches_tracked == 0


def test_counterfactuals_come_from_the_whole_of_an_ordered_batch():
    model, modules = build()
    shown = []
    modules.contrast.register_forward_pre_hook(lambda _, arguments: shown.extend(arguments[2].tolist()))
    terms_of(model, modules, batch(model, 32)[0], torch.arange(32) // 16)
    assert len(shown) == 16 and set(shown) == {0, 1}


@pytest.mark.parametrize(("latents", "labels"), [(1, [0, 1, 0, 1]), (64, [0, 1, 0, 1]), (4, [1, 1, 1]), (4, [0, 1])])
def test_odd_batches_give_finite_terms_and_gradients(latents, labels):
    model, modules = build(trunk="features", latents=latents)
    loss = sum(terms_of(model, modules, torch.randn(len(labels), 6), torch.tensor(labels)).values())
    loss.backward()
    assert loss.isfinite() and model.project.weight.grad.isfinite().all()


def test_no_latents_is_refused_by_name():
    with pytest.raises(CausalShiftError, match=r"network\.latents"):
        build(latents=0)


@pytest.mark.parametrize("score", ["log_variance", "least_squares"])
def test_the_whole_model_learns_planted_data_and_keeps_a_blanket(score):
    model, modules = build(FULL | {"dag": {"score": score}}, "features")
    labels = torch.arange(512) % 2
    inputs = torch.randn(512, 6)
    inputs[:, 0] += 4 * labels - 2
    optimizer = torch.optim.Adam([*model.parameters(), *modules.parameters()], 0.02)
    for step in range(150):
        rows = torch.randint(256, (64,))
        terms = terms_of(model, modules, inputs[rows], labels[rows])
        if not modules.graph.frozen:
            del terms["counterfactual"]
        optimizer.zero_grad()
        (torch.nn.functional.cross_entropy(model(inputs[rows]), labels[rows]) + sum(terms.values())).backward()
        optimizer.step()
        modules.graph.advance((step + 1) / 120)
        model.blanket.copy_(modules.graph.blanket)
    assert modules.graph.frozen and modules.graph.blanket.any()
    assert (model.eval()(inputs[256:]).argmax(1) == labels[256:]).float().mean() > 0.93


def test_stored_modules_come_back_with_their_graph(tmp_path):
    model, modules = build()
    assert load_modules(tmp_path, model) is None
    modules.graph.from_label.data[0, 2] = 1
    modules.graph.advance(1.0)
    save_modules(modules, tmp_path)
    loaded = load_modules(tmp_path, model)
    assert loaded.options == modules.options
    assert list(loaded.graph.to_networkx().edges) == [("label", "z2")]
    torch.testing.assert_close(loaded.state_dict(), modules.state_dict())


@pytest.mark.parametrize(
    ("name", "content"),
    [("causal.safetensors", "cut"), ("causal.json", '{"format": 1}'), ("causal.json", '{"format": 1, "modules": 3}')],
)
def test_damaged_modules_are_named(tmp_path, name, content):
    model, modules = build()
    save_modules(modules, tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(CausalShiftError, match="damaged"):
        load_modules(tmp_path, model)


def test_modules_that_were_stored_before_the_prior_had_a_key_have_the_papers_form(tmp_path):
    model, modules = build()
    save_modules(modules, tmp_path)
    stored = json.loads((tmp_path / "causal.json").read_bytes())
    del stored["modules"]["disentangle"]["prior"]
    (tmp_path / "causal.json").write_text(json.dumps(stored | {"format": 1}))
    assert load_modules(tmp_path, model).options == modules.options
