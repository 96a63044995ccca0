"""What a text encoder asks for: its pooling, its prompt and its length."""

import json

import pytest
import torch
import transformers as hf
from tiny_texts import save_bert

from causalshift import CausalShiftError
from causalshift.config.backbone import BackboneOptions
from causalshift.networks.backbone import load_backbone
from causalshift.networks.backbone_location import backbone_signature
from causalshift.networks.backbone_sources import open_encoder
from causalshift.networks.pooling import E5, pool

TEXTS = [("the cat left the barn",), ("a dog",)]
PROMPT = {"prompts": {"query": "now ", "classify": "often today "}, "default_prompt_name": "classify"}


def declare(folder, pooling, general=None):
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in kinds.items()]
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    (folder / "config_sentence_transformers.json").write_text(json.dumps(general or {}))
    return folder


def opened(folder, **options):
    return open_encoder(BackboneOptions(name=str(folder), **options))


def hidden(encoder, *text):
    return encoder.network(**encoder.tokenizer(*text, return_tensors="pt")).last_hidden_state[0].detach()


@pytest.mark.parametrize(
    ("mode", "whole", "without_first"),
    [
        ("cls", 7, 1),
        ("lasttoken", 4, 4),
        ("max", 7, 4),
        ("mean", 4, 2.5),
        ("mean_sqrt_len_tokens", 12 / 3**0.5, 5 / 2**0.5),
        ("weightedmean", 21 / 6, 14 / 5),
    ],
)
def test_each_mode_by_hand(mode, whole, without_first):
    values, lengths = torch.tensor([7.0, 1, 4, 99]).view(1, 4, 1), torch.tensor([3])
    assert [pool(values, lengths, mode, skipped).item() for skipped in (0, 1)] == pytest.approx([whole, without_first])


@pytest.mark.parametrize(
    ("pooling", "general", "expected"),
    [
        ({"pooling_mode_mean_tokens": True}, {"prompts": PROMPT["prompts"]}, lambda each: each.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, None, lambda each: each[0]),
        ({"pooling_mode": ["lasttoken", "max"]}, PROMPT, lambda each: torch.cat([each[-1], each.amax(0)])),
        ({"pooling_mode": "mean", "include_prompt": False}, PROMPT, lambda each: each[3:].mean(0)),
    ],
)
def test_declared_settings_are_used_and_stored(tmp_path, pooling, general, expected):
    encoder = opened(declare(save_bert(tmp_path / "model"), pooling, general))
    prompt = "often today " if general == PROMPT else ""
    wanted = torch.stack([expected(hidden(encoder, prompt + text)) for (text,) in TEXTS]).numpy()
    encoder.save(tmp_path / "stored")
    for each in (encoder, load_backbone(tmp_path / "stored"), opened(tmp_path / "stored")):
        assert each.extract(TEXTS) == pytest.approx(wanted, abs=1e-5)


def test_a_change_of_pooling_is_a_change_of_backbone(tmp_path):
    def marks(mode):
        declare(tmp_path, {"pooling_mode": mode})
        return backbone_signature(BackboneOptions(name=str(tmp_path))), opened(tmp_path).identity()

    save_bert(tmp_path)
    assert len({*marks("cls"), *marks("mean")}) == 4


def test_e5_gets_its_prefix_but_not_as_an_earlier_release_stored_it(tmp_path):
    encoder = opened(folder := save_bert(tmp_path / "e5-small-v2"))
    expected = hidden(encoder, "query: a dog", "a cat").mean(0).numpy()
    assert encoder.extract([("a dog", "a cat")])[0] == pytest.approx(expected, abs=1e-5)
    declare(folder, {"pooling_mode": "cls"})
    (folder / "backbone.json").write_text('{"format": 2, "name": "intfloat/e5-base", "reads": "text", "max_tokens": 9}')
    before = hidden(encoder, "a dog").mean(0).numpy()
    assert load_backbone(folder).extract([("a dog",)])[0] == pytest.approx(before, abs=1e-5)
    assert E5.search("intfloat/multilingual-e5-large") and E5.search("models--intfloat--e5-base-v2/snapshots/ab12")
    assert not any(map(E5.search, ("intfloat/multilingual-e5-large-instruct", "e5-base/bert", "x/phase5-base")))


def test_faulty_settings_are_named(tmp_path):
    save_bert(tmp_path)
    for pooling, general, message in (
        ({"pooling_mode": "median"}, None, "1_Pooling/config.json"),
        ({}, {"default_prompt_name": "none"}, "config_sentence_transformers.json"),
        ({}, {"prompts": {"a": "cat " * 40}, "default_prompt_name": "a"}, "Raise backbone.max_tokens"),
    ):
        with pytest.raises(CausalShiftError, match=message):
            opened(declare(tmp_path, pooling, general))
    (tmp_path / "1_Pooling/config.json").unlink()
    with pytest.raises(CausalShiftError, match="lacks 1_Pooling"):
        opened(tmp_path)


@pytest.mark.parametrize("kind", ["roberta", "mpnet"])
def test_18_of_robertas_positions_hold_16_tokens(tmp_path, kind):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = hf.AutoConfig.for_model(kind, **sizes, vocab_size=64, max_position_embeddings=18)
    hf.AutoModel.from_config(config).save_pretrained(save_bert(tmp_path))
    long = [("cat " * 30,)]
    encoder = opened(tmp_path)
    assert encoder.extract(long).shape == (1, 8) and encoder.max_tokens == 16
    # An earlier release's export, whose header has the same figure.
    (tmp_path / "backbone.json").write_text('{"format": 2, "name": "r", "reads": "text", "max_tokens": 18}')
    stored = load_backbone(tmp_path)
    assert stored.max_tokens == 18 and stored.tokenize(long)[0].shape == (1, 16)
