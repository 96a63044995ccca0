"""Small backbones with random weights, saved as their libraries save them."""

import json

import torch


def save_transformers(folder, kind="dinov2", seed=0):
    import transformers as hf

    vit = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 48, "patch_size": 8}
    torch.manual_seed(seed)
    if kind == "dinov2":
        model = hf.Dinov2Model(hf.Dinov2Config(**vit, mlp_ratio=2, initializer_range=0.1))
    elif kind == "vit":
        model = hf.ViTForImageClassification(hf.ViTConfig(**vit, intermediate_size=32))
    elif kind == "clip":
        text = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
        model = hf.CLIPModel(hf.CLIPConfig(vision_config={**vit, "intermediate_size": 32}, text_config=text))
    else:
        model = hf.ResNetModel(hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]))
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3}))
    return model.eval()


def save_timm(folder, kind="resnet", seed=0):
    import timm
    from safetensors.torch import save_file

    architecture, arguments = {
        "resnet": ("resnet18", {"layers": [1, 1, 1, 1], "channels": [8, 8, 16, 16], "output_stride": 8}),
        "vit": ("vit_tiny_patch16_224", {"embed_dim": 18, "depth": 2, "patch_size": 8, "img_size": 48}),
    }[kind]
    torch.manual_seed(seed)
    model = timm.create_model(architecture, num_classes=5, **arguments)
    folder.mkdir(parents=True, exist_ok=True)
    card = {"mean": [0.5] * 3, "std": [0.25] * 3}
    config = {"architecture": architecture, "num_classes": 5, "model_args": arguments, "pretrained_cfg": card}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), folder / "model.safetensors")
    return model.eval()
