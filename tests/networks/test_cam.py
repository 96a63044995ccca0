import pytest
import timm
import torch
from tiny_backbones import save_timm, save_transformers
from torchvision.models import VisionTransformer

from causalshift.config.backbone import BackboneOptions
from causalshift.networks.backbone import Backbone, Description
from causalshift.networks.backbone_sources import open_backbone
from causalshift.networks.cam import grad_cam
from causalshift.networks.model import Model, ModelSpec


def model_of(trunk, shape):
    torch.manual_seed(0)
    return Model(ModelSpec(trunk, shape, ("a", "b", "c"), width=16, latents=0, dropout=0.5)).eval()


def tiny(folder, save, kind):
    save(folder, kind)
    backbone = open_backbone(BackboneOptions(name=str(folder)), 48)
    return model_of("features", (backbone.width,)), backbone


def pixels(count=3, side=48):
    return torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(1))


def finished(heat, side=48):
    heat = torch.nn.functional.interpolate(heat.relu()[:, None], (side, side), mode="bilinear")[:, 0]
    return heat / heat.amax((1, 2), keepdim=True).clamp_min(1e-30)


@pytest.mark.parametrize("save", [save_timm, save_transformers])
def test_on_a_pooled_resnet_it_is_the_original_cam(tmp_path, save):
    model, backbone = tiny(tmp_path, save, "resnet")
    classes, normalised = torch.tensor([0, 1, 2]), (pixels() - 0.5) / 0.25
    network = backbone.network
    with torch.no_grad():
        last = network.forward_features(normalised) if save is save_timm else network(normalised).last_hidden_state
        weights = (model.head.weight - model.head.weight.mean(0))[classes]
        expected = finished(torch.einsum("bc,bchw->bhw", weights, last))
    assert expected.max() == 1
    torch.testing.assert_close(grad_cam(model, backbone, pixels(), classes), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("save", "kind", "norm"),
    [
        (save_timm, "vit", "norm1"),
        (save_transformers, "dinov2", "norm1"),
        (save_transformers, "vit", "layernorm_before"),
        (save_transformers, "clip", "layer_norm1"),
    ],
)
def test_on_a_transformer_it_reads_the_patches_before_the_last_attention(tmp_path, save, kind, norm):
    model, backbone = tiny(tmp_path, save, kind)
    maps, seen = grad_cam(model, backbone, pixels(), torch.tensor([1, 1, 1])), []
    layer = [module for name, module in backbone.named_modules() if name.endswith(norm)][-1]
    layer.register_forward_hook(lambda _module, _inputs, output: seen.append(output))
    logits = model(backbone(pixels()))
    gradients = torch.autograd.grad((logits[:, 1] - logits.mean(1)).sum(), seen[0])[0][:, 1:]
    expected = finished((gradients.mean(1, keepdim=True) * seen[0][:, 1:]).sum(2).view(3, 6, 6).detach())
    assert expected.max() == 1
    torch.testing.assert_close(maps, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "build",
    [
        lambda: VisionTransformer(48, 8, num_layers=2, num_heads=2, hidden_dim=16, mlp_dim=16),
        lambda: timm.create_model("convnext_atto", depths=(1,) * 4, dims=(8,) * 4, output_stride=8, num_classes=0),
        lambda: timm.models.SwinTransformer(48, depths=(1, 1), num_heads=(1, 2), embed_dim=8, window_size=3),
    ],
)
def test_other_families_give_maps_that_vary_over_the_image(build):
    torch.manual_seed(0)
    network = build()
    network.heads = torch.nn.Identity()
    backbone = Backbone(network, Description(name="x", library="timm", architecture="x", size=48))
    maps = grad_cam(model_of("features", (backbone.width,)), backbone, pixels())
    assert maps.shape == (3, 48, 48)
    assert maps.max() == 1
    assert maps.std((1, 2)).max() > 0.05


def test_the_mlp_lights_only_the_pixels_that_it_reads():
    model, read = model_of("mlp", (3, 8, 8)), torch.zeros(3, 8, 8)
    read[:, 1:3, 5:8] = 1
    model.trunk.layers[1].weight.data *= read.flatten()
    assert torch.equal(grad_cam(model, None, pixels(2, 8)) > 0, read[:2] > 0)


def test_a_trained_cnn_points_at_the_planted_mark():
    model, labels = model_of("cnn", (3, 32, 32)), torch.arange(48) % 3
    images = 0.1 * pixels(48, 32)
    images[torch.arange(48), labels, 2:12, 20:30] = 1
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(40):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    mean = grad_cam(model, None, images[:9]).mean(0)
    assert mean[2:12, 20:30].mean() > 2 * mean[20:30, 2:12].mean()


@pytest.mark.parametrize("side", [14, 28, 33])
def test_the_small_cnns_map_peaks_on_the_one_cell_that_it_reads(side):
    model = model_of("cnn", (3, side, side))
    last = model.trunk.convolutions[6]
    cell = torch.zeros(-(-side // 4), -(-side // 4))
    cell[1, 2] = 1
    last.register_forward_pre_hook(lambda _module, inputs: inputs[0] * cell)
    maps = grad_cam(model, None, pixels(1, side).expand(3, -1, -1, -1), torch.arange(3))
    assert maps.shape == (3, side, side)
    assert (maps.amax(0) == 1).nonzero().tolist() == [[4, 8]]


def test_it_leaves_the_networks_alone_and_each_map_is_its_own_images(tmp_path):
    model, backbone = tiny(tmp_path, save_timm, "resnet")
    model.train()
    backbone.requires_grad_(False)
    with torch.inference_mode():
        maps = grad_cam(model, backbone, pixels(11))
    torch.testing.assert_close(grad_cam(model, backbone, pixels(11)[9:10]), maps[9:10], atol=1e-4, rtol=0)
    assert model.training
    assert not backbone.training
    assert all(parameter.grad is None for parameter in model.parameters())
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in backbone.modules())
    assert grad_cam(model, backbone, pixels(0)).shape == (0, 48, 48)
