import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tiny_backbones import save_transformers
from tiny_texts import WORDS, save_bert

from causalshift.config.backbone import BackboneOptions
from causalshift.errors import CausalShiftError
from causalshift.networks import text
from causalshift.networks.backbone import load_backbone
from causalshift.networks.backbone_sources import open_backbone, open_encoder
from causalshift.networks.model import save_tensors


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_bert(tmp_path_factory.mktemp("bert"))


def encoder(folder, **options):
    return open_encoder(BackboneOptions(name=str(folder), **options))


def random_pairs(count):
    rng = np.random.default_rng(0)
    return [tuple(" ".join(rng.choice(WORDS, rng.integers(1, 12))) for _ in "ab") for _ in range(count)]


def test_runs_of_similar_length_by_hand():
    lengths = np.array([100, 90, 20, 20, 10])
    assert text.similar_lengths(lengths, 240, 10_000) == [2, 3]
    assert text.similar_lengths(lengths, 241, 10_000) == [5]
    assert text.similar_lengths(lengths, 241, 150) == [1, 1, 3]


@pytest.mark.parametrize("family", ["Bert", "Roberta", "DistilBert"])
def test_a_batch_run_in_parts_gives_each_texts_own_features(bert, family, monkeypatch):
    import transformers as hf

    monkeypatch.setattr(text, "LEAST_SAVING", 5)
    tokenizer, pairs = encoder(bert).tokenizer, random_pairs(12)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": len(tokenizer)}
    network = getattr(hf, f"{family}Model")(getattr(hf, f"{family}Config")(**sizes))
    ours = text.TextBackbone(network, tokenizer, family, 32)
    for pair, features in zip(pairs, ours.extract(pairs), strict=True):
        coded = dict(tokenizer([pair[0]], [pair[1]], return_tensors="pt"))
        if family == "DistilBert":
            del coded["token_type_ids"]
        if 1 not in coded["input_ids"]:
            np.testing.assert_allclose(features, network(**coded).last_hidden_state[0].mean(0).detach(), atol=1e-5)
    torch.testing.assert_close(ours(ours.tokenize(pairs)[0]).detach(), torch.from_numpy(ours.extract(pairs)))


def test_only_what_is_past_the_length_is_cut_and_counted(bert):
    tokens, too_long = encoder(bert, max_tokens=8).tokenize([("cat " * 4, "dog"), ("cat " * 5, "dog"), ("", "")])
    assert too_long.tolist() == [False, True, False]
    assert torch.equal(tokens[0], tokens[1]) and (tokens[2] >= 0).sum() <= 3
    assert encoder(bert, max_tokens=500).max_tokens == 32


def test_a_special_token_in_a_text_stays_text(bert):
    ours = encoder(bert)
    assert (ours.tokenize([("cat [SEP] dog",)])[0] // 4 == ours.tokenizer.sep_token_id).sum() == 1


def test_a_saved_encoder_loads_the_same(bert, tmp_path):
    ours = encoder(bert, max_tokens=12)
    ours.save(tmp_path)
    again = load_backbone(tmp_path)
    assert again.identity() == ours.identity() != encoder(bert).identity()
    assert np.array_equal(again.extract(random_pairs(5)), ours.extract(random_pairs(5)))


def test_the_encoder_of_a_t5_is_read_and_its_tied_weights_are_stored(bert, tmp_path):
    import transformers as hf

    hf.T5Model(hf.T5Config(vocab_size=64, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)).save_pretrained(
        tmp_path
    )
    encoder(bert).tokenizer.save_pretrained(tmp_path)
    ours = encoder(tmp_path)
    assert ours.extract(random_pairs(3)).shape == (3, 8)
    save_tensors(ours.state_dict(), tmp_path / "state")
    torch.testing.assert_close(load_file(tmp_path / "state"), dict(ours.state_dict()))


def test_the_wrong_kind_of_backbone_is_refused(bert, tmp_path):
    save_transformers(tmp_path)
    with pytest.raises(CausalShiftError, match="does not read text"):
        encoder(tmp_path)
    with pytest.raises(CausalShiftError, match="does not read images"):
        open_backbone(BackboneOptions(name=str(bert)), 32)


@pytest.mark.parametrize(("rate", "repeats"), [(None, False), (0.0, True)])
def test_text_dropout_replaces_the_stored_encoders_own(tmp_path, rate, repeats):
    open_encoder(BackboneOptions(name=str(save_bert(tmp_path / "bert")), text_dropout=rate)).save(tmp_path / "stored")
    encoder = load_backbone(tmp_path / "stored").train()
    tokens = encoder.tokenize([("the cat left the barn",)])[0]
    assert torch.equal(encoder(tokens), encoder(tokens)) == repeats
