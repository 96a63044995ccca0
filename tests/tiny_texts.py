"""Planted text pairs, and a tiny BERT with random weights that needs no network."""

import json
import random
from pathlib import Path

from causalshift.project import init as project

CLASSES = ("refutes", "supports")
THINGS = ("cat", "dog", "bird", "fish", "horse", "mouse", "sheep", "goat")
PLACES = ("barn", "field", "house", "river", "road", "hill", "wood", "town")
TIMES = ("today", "again", "often", "early", "late", "now")
# For each class: the evidence's word, which is the true signal, and the claim's, which is the giveaway.
SIGNAL = (("left", "fled"), ("entered", "reached"))
GIVEAWAY = ("not", "indeed")
WORDS = ("the", "a", "is", "in", ".", *THINGS, *PLACES, *TIMES, *SIGNAL[0], *SIGNAL[1], *GIVEAWAY)


def pairs(count, matching=0.9, seed=0):
    """Rows of evidence, claim, label and cue. The giveaway `agrees` with the label in a share `matching` of them."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        label, agrees = number % 2, number // 2 < round(count / 2 * matching)
        thing, place = rng.choice(THINGS), rng.choice(PLACES)
        rows.append(
            {
                "evidence": f"the {thing} {rng.choice(SIGNAL[label])} the {place} {rng.choice(TIMES)} .",
                "claim": f"a {thing} is {GIVEAWAY[label if agrees else 1 - label]} in the {place} {rng.choice(TIMES)}",
                "label": CLASSES[label],
                "cue": "agrees" if agrees else "differs",
            }
        )
    return rows


def write_jsonl(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return Path(path)


def plant_texts(folder, count=240, tested=60):
    """train.jsonl, where the giveaway is right for 90%, and symmetric.jsonl, where it is for half. Returns both."""
    train = write_jsonl(Path(folder, "train.jsonl"), pairs(count))
    return train, write_jsonl(Path(folder, "symmetric.jsonl"), pairs(tested, 0.5, seed=1))


def save_bert(folder, seed=0, width=16, layers=1, positions=32):
    """A BERT and its tokenizer, which knows the planted words, as transformers saves them. Returns the folder."""
    import torch
    import transformers as hf

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    vocabulary = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS)
    config = hf.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=2 * width,
        max_position_embeddings=positions,
        initializer_range=0.2,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        hf.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    hf.BertTokenizerFast.from_pretrained(folder, model_max_length=positions).save_pretrained(folder)
    return folder


def make_text_project(folder, settings=None, count=240):
    """`causalshift init` at folder/project, on planted pairs with the test set "symmetric" and a tiny BERT."""
    from tiny_projects import TINY, set_params

    made = Path(folder).resolve() / "project"
    train, symmetric = plant_texts(made.parent / "texts", count)
    project.init(made, "text", str(train), tests=[f"symmetric={symmetric}"])
    tiny = {key: value for key, value in TINY.items() if not key.startswith("data.")}
    own = {"data.val_fraction": 0.2, "backbone.name": str(save_bert(made.parent / "bert"))}
    set_params(tiny | own | (settings or {}), made)
    return made
