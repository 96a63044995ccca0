import copy

import pytest
import torch
from tiny_backbones import save_timm, save_transformers
from torch import nn

from causalshift.causal.modules import CausalModules
from causalshift.config.backbone import BackboneOptions
from causalshift.config.causal import ModuleOptions
from causalshift.errors import CausalShiftError
from causalshift.networks import winograd
from causalshift.networks.backbone_sources import open_backbone
from causalshift.networks.model import Model, ModelSpec
from causalshift.networks.trunks import DigitConvNet
from causalshift.networks.tuning import prepare_tuning, tuned_parameters


def stir(network):
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            for value in (module.weight, module.bias, module.running_mean, module.running_var):
                value.data.uniform_(0.5, 1.5)
    return network


@pytest.fixture
def resnet(tmp_path):
    save_timm(tmp_path / "weights")
    return stir(open_backbone(BackboneOptions(name=str(tmp_path / "weights")), 16))


def test_preparing_changes_no_output_gradient_or_name(resnet, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    monkeypatch.setattr(winograd, "LEAST_CHANNELS", 1)
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *given: calls.append(given) or convolve(*given))
    torch.manual_seed(0)
    plain, pixels = copy.deepcopy(resnet), torch.rand(3, 3, 32, 32)
    prepare_tuning(resnet, True)
    outputs = [network.train()(pixels) for network in (plain, resnet)]
    for output in outputs:
        output.square().mean().backward()
    assert calls
    torch.testing.assert_close(*outputs, rtol=1e-4, atol=1e-4)
    gradients = [{name: weight.grad for name, weight in each.named_parameters()} for each in (plain, resnet)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)
    torch.testing.assert_close(plain.state_dict(), resnet.state_dict(), rtol=0, atol=0, check_stride=False)


def test_tuning_starts_at_the_named_layer(resnet, tmp_path):
    prepare_tuning(resnet, "layer3")
    trained = {name.split(".")[0] for name, weight in resnet.network.named_parameters() if weight.requires_grad}
    assert trained == {"layer3", "layer4"}
    with pytest.raises(CausalShiftError, match=r"no layer 'layer9'.*'layer3'"):
        tuned_parameters(resnet.network, "layer9")

    save_transformers(tmp_path / "vit")
    vit = open_backbone(BackboneOptions(name=str(tmp_path / "vit")), 48)
    prepare_tuning(vit, "encoder.layer.1")
    trained = [name for name, weight in vit.network.named_parameters() if weight.requires_grad]
    assert trained[0].startswith("encoder.layer.1.") and trained[-1].startswith("layernorm")


def test_the_digit_convnet_has_domainbeds_shape():
    network = DigitConvNet((3, 28, 28), 8)
    convolutions = 9 * (3 * 64 + 64 * 128 + 2 * 128 * 128)
    assert sum(weight.numel() for weight in network.parameters()) == convolutions + 3 * (64 + 3 * 128)
    assert network.convolutions(torch.zeros(1, 3, 28, 28)).shape == (1, 128, 14, 14)


def test_no_causal_term_grows_as_a_tuned_backbones_output_drifts():
    torch.manual_seed(0)
    model = Model(ModelSpec("features", (6,), ("a", "b"), 8, 3, 0.0), nn.Identity())
    options = ModuleOptions(encoder={}, disentangle={"prior": "gaussian"}, dag={}, counterfactual={})
    modules = CausalModules(model, options)
    nn.init.normal_(modules.log_variance.weight, std=0.3)
    modules.graph.from_label.data.normal_()
    modules.graph.freeze()
    output, labels, terms = torch.randn(20, 6), torch.arange(20) % 2, []
    for drifted in (output, 30 * output + 50 * torch.randn(6)):
        torch.manual_seed(1)
        terms.append(modules(model, drifted, drifted, model.project(drifted), labels))
    assert "counterfactual" in terms[0]
    torch.testing.assert_close(*terms, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("shape", [(5, 3, 8, 8), (2, 4, 7, 10), (1, 2, 1, 5)])
@pytest.mark.parametrize("wanted", [(True, True), (True, False), (False, True)])
def test_winograd_gives_the_convolution_and_its_gradients(shape, wanted, monkeypatch):
    monkeypatch.setattr(winograd, "PIECE", 1)  # several pieces, and a short last one
    torch.manual_seed(0)
    inputs, weight = (
        torch.randn(shape, requires_grad=wanted[0]),
        torch.randn(6, shape[1], 3, 3, requires_grad=wanted[1]),
    )
    given = inputs, weight, torch.randn(6, requires_grad=wanted[1])
    outputs = winograd.Winograd.apply(*given).relu_(), nn.functional.conv2d(*given, padding=1).relu_()
    torch.testing.assert_close(*outputs, rtol=1e-4, atol=1e-4)
    leaves, above = [each for each in given if each.requires_grad], torch.randn_like(outputs[1])
    torch.testing.assert_close(*(torch.autograd.grad(each, leaves, above) for each in outputs), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "changes", [{"stride": 2}, {"padding": 0}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}]
)
def test_winograd_is_only_for_plain_convolutions_in_float32(changes, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    inputs, plain = torch.zeros(2, 64, 8, 8), nn.Conv2d(64, 64, 3, padding=1)
    assert winograd.pays(plain, inputs)
    assert not winograd.pays(nn.Conv2d(64, 64, 3, **{"padding": 1} | changes), inputs)
    with torch.autocast("cpu", torch.bfloat16):
        assert not winograd.pays(plain, inputs)
