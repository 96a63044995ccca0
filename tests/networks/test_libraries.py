"""Other architectures than the usual ones, against what transformers itself does with them."""

import json

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from tiny_backbones import save_timm, save_transformers
from tiny_texts import save_bert

from causalshift import CausalShiftError
from causalshift.config.backbone import BackboneOptions
from causalshift.networks.backbone import load_backbone
from causalshift.networks.backbone_inference import extract_features
from causalshift.networks.backbone_sources import open_backbone, open_encoder
from causalshift.networks.tuning import prepare_tuning

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
TEXTS = [("the cat left the barn",), ("a dog",)]


def change(path, **values):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | values))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"image_mean": 0.25},
        {"do_rescale": False, "do_normalize": False},
        {"image_processor_type": "MobileViTImageProcessor", "do_center_crop": False, "do_resize": False},
    ],
)
def test_pixels_are_scaled_as_the_models_own_processor_scales_them(tmp_path, settings):
    network = save_transformers(tmp_path, "vit").vit
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": 48} | settings))
    image = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    given = hf.AutoImageProcessor.from_pretrained(tmp_path)(Image.fromarray(image), return_tensors="pt")
    expected = network(given["pixel_values"].float()).last_hidden_state[:, 0].detach().numpy()
    open_backbone(BackboneOptions(name=str(tmp_path)), 48).save(tmp_path / "stored")
    assert extract_features(load_backbone(tmp_path / "stored"), image[None]) == pytest.approx(expected, abs=1e-4)


def test_an_encoder_of_patches_is_refused(tmp_path):
    hf.Siglip2VisionModel(hf.Siglip2VisionConfig(**SMALL, patch_size=8, num_patches=4)).save_pretrained(tmp_path)
    with pytest.raises(CausalShiftError, match="reads patches"):
        open_backbone(BackboneOptions(name=str(tmp_path)), 16)


def save_text(folder, kind):
    words = {"vocab_size": len(hf.AutoTokenizer.from_pretrained(save_bert(folder))), "initializer_range": 0.2}
    config = {
        "gpt2": lambda: hf.GPT2Config(n_embd=16, n_layer=1, n_head=2, bos_token_id=2, eos_token_id=3, **words),
        "deberta": lambda: hf.DebertaV2Config(**SMALL, relative_attention=True, **words),
        "albert": lambda: hf.AlbertConfig(**SMALL, embedding_size=8, **words),
    }[kind]()
    (network := hf.AutoModel.from_config(config)).save_pretrained(folder)
    return network.eval()


@pytest.mark.parametrize("kind", ["gpt2", "deberta", "albert"])
def test_other_text_encoders_give_their_own_features_and_can_be_tuned_and_stored(tmp_path, kind):
    network = save_text(tmp_path, kind)
    encoder = open_encoder(BackboneOptions(name=str(tmp_path), text_dropout=0.0))
    for text, features in zip(TEXTS, encoder.extract(TEXTS), strict=True):
        ids = encoder.tokenizer(*text, return_tensors="pt")["input_ids"]
        assert features == pytest.approx(network(ids).last_hidden_state.mean(1)[0].detach().numpy(), abs=1e-4)
    before = encoder.extract(TEXTS)
    prepare_tuning(encoder, True)
    encoder(encoder.tokenize(TEXTS)[0])[:, 0].sum().backward()
    torch.optim.SGD(encoder.parameters(), 0.1).step()
    encoder.save(tmp_path / "stored")
    stored = load_backbone(tmp_path / "stored")
    assert np.abs(encoder.extract(TEXTS) - before).max() > 0.01
    assert stored.train().extract(TEXTS) == pytest.approx(encoder.extract(TEXTS), abs=1e-5)


def test_gpt_2_from_format_2_keeps_the_features_that_its_head_was_trained_on(tmp_path):
    network = save_text(tmp_path, "gpt2")
    (tmp_path / "backbone.json").write_text('{"format": 2, "name": "g", "reads": "text", "max_tokens": 32}')
    ids = (encoder := load_backbone(tmp_path)).tokenizer("a dog", return_tensors="pt")["input_ids"]
    expected = network(ids, token_type_ids=0 * ids).last_hidden_state.mean(1).detach().numpy()
    assert encoder.extract(TEXTS[1:]) == pytest.approx(expected, abs=1e-4)


def test_a_stored_configuration_can_ask_for_no_kernel(tmp_path, monkeypatch):
    config, asked = save_bert(tmp_path) / "config.json", []
    keys = ("attn_implementation", "_attn_implementation", "_attn_implementation_internal", "experts_implementation")
    change(config, use_kernels=True, **dict.fromkeys(keys, "someone/kernel"))
    monkeypatch.setattr(hf.PreTrainedModel, "set_use_kernels", lambda _, use, *more: asked.append(use), raising=False)
    encoder = open_encoder(BackboneOptions(name=str(tmp_path)))
    assert encoder.network.config._attn_implementation in ("sdpa", "eager") and not any(asked)


@pytest.mark.parametrize("values", [{"quantization_config": {"quant_method": "x"}}, {"a": {"backbone": "some/model"}}])
def test_nor_for_a_quantiser_or_another_model(tmp_path, values):
    change(save_bert(tmp_path) / "config.json", **values)
    with pytest.raises(CausalShiftError, match="never fetched"):
        open_encoder(BackboneOptions(name=str(tmp_path)))


@pytest.mark.parametrize("values", [{"architecture": "local-dir:x"}, {"arguments": {"checkpoint_path": "x.pth"}}])
def test_nor_can_a_stored_timm_backbone_lead_to_other_files(tmp_path, values):
    save_timm(tmp_path)
    open_backbone(BackboneOptions(name=str(tmp_path)), 16).save(tmp_path / "stored")
    change(tmp_path / "stored/backbone.json", **values)
    with pytest.raises(CausalShiftError, match="never fetched"):
        load_backbone(tmp_path / "stored")
