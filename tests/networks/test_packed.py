import pytest
import torch
from tiny_texts import pairs, save_bert

from causalshift.config.backbone import BackboneOptions
from causalshift.networks import packed, text
from causalshift.networks.backbone import load_backbone
from causalshift.networks.backbone_sources import open_encoder


def test_features_and_gradients_are_those_of_transformers(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LEAST_ATTENTION_SAVING", 5)
    encoder = open_encoder(BackboneOptions(name=str(save_bert(tmp_path, layers=2))))
    tokens = encoder.tokenize([(row["evidence"][: 4 * n], row["claim"]) for n, row in enumerate(pairs(9))])[0]
    found = []
    for fast in (True, False):
        monkeypatch.setattr(packed, "is_plain_bert", lambda _, fast=fast: fast)
        features = encoder.requires_grad_(True)(tokens)
        found.append([features, *torch.autograd.grad(features.sin().sum(), list(encoder.parameters()))])
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    values, layer = torch.ones(100_001, 8), torch.nn.Dropout(0.1)
    dropped = packed.dropout(values, layer)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([26 / 256] * 8, abs=0.004)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.002)
    assert packed.dropout(values, layer.eval()) is values


@pytest.mark.parametrize(("rate", "repeats"), [(None, False), (0.0, True)])
def test_text_dropout_replaces_the_stored_encoders_own(tmp_path, rate, repeats):
    open_encoder(BackboneOptions(name=str(save_bert(tmp_path / "bert")), text_dropout=rate)).save(tmp_path / "stored")
    encoder = load_backbone(tmp_path / "stored").train()
    tokens = encoder.tokenize([("the cat left the barn",)])[0]
    assert torch.equal(encoder(tokens), encoder(tokens)) == repeats
