"""Audits of images and texts: their names, the cache, and the page in a real browser."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from tiny_backbones import save_transformers
from tiny_exports import command
from tiny_vectors import tied

from causalshift.factors.names import Descriptions, choose_words, matched
from causalshift.inputs.describing import by_tokens
from causalshift.networks import captions

CLASSES = ("<b>x", "`$y$`")


class Colours:
    """Stands in for an image-text model, and knows two words."""

    identity = "colours"

    def __init__(self, name):
        pass

    def see(self, images):
        return images.mean((1, 2)).astype(np.float32)

    def encode(self, words):
        return np.array([{"red": (1, 0, 0), "mine": (0, 1, 0)}.get(word, (0, 0, 1)) for word in words], np.float32)

    def stored(self):
        return {}


def test_pairs_are_matched_within_strata():
    ends, strata = np.array([0, 0, 1, 0, 1, 1, -1, 1]), np.array([0, 0, 0, 1, 1, 1, 1, 2])
    rows = matched(ends, strata, 10)
    assert ends[rows].tolist() == [0, 1, 0, 1] and sorted(strata[rows]) == [0, 0, 1, 1]
    assert (strata[rows[::2]] == strata[rows[1::2]]).all()


def test_words_that_mark_an_end_are_chosen_and_chance_ones_are_not():
    rng, named = np.random.default_rng(0), 0
    filler = [" ".join(f"w{at}" for at in rng.integers(300, size=8)) for _ in range(600)]
    texts = [(text + " not" * (at % 2 and at % 3 > 0) + " sunny" * (at % 4 == 0),) for at, text in enumerate(filler)]
    assert choose_words(by_tokens(texts)) == (["sunny"], ["not"])
    assert choose_words(by_tokens([("",)] * 40)) == ([], [])
    for _ in range(40):
        named += any(choose_words(Descriptions(list(map(str, range(1000))), rng.normal(size=(48, 1000)), 0.5, 60)))
    assert named <= 2


def test_a_word_that_suits_neither_end_is_no_name():
    scores = np.random.default_rng(0).normal(0, 0.1, (48, 3)) + np.array([9, 8, 0])
    scores[1::2, 2] += 1
    assert choose_words(Descriptions("abc", scores, 0.5)) == ([], ["c"])
    assert choose_words(Descriptions("abc", scores, 0.5, best=2)) == ([], [])
    assert choose_words(Descriptions("abc", scores, 0.5, lead=1.5)) == ([], [])


def test_the_vocabulary_has_a_vector_for_each_of_a_thousand_words():
    words = captions.vocabulary()
    assert len(set(words)) == len(words) == len(np.load(captions.HERE / "vocabulary.npy")) >= 1000


def test_images_are_named_cached_and_shown(monkeypatch, tmp_path):
    monkeypatch.setattr(captions, "Captioner", Colours)
    save_transformers(Path("encoder"))
    (values, labels, cues), files = tied(0.88, 500), []
    for at, (label, cue) in enumerate(zip(labels, cues, strict=True)):
        files.append(file := Path("images", CLASSES[label], f"{at}.png"))
        file.parent.mkdir(parents=True, exist_ok=True)
        colour = np.array([160 - 60 * cue, 100 + 60 * cue, 100]) + values[at, [4, 5, 0]] * [3, 3, 6] + [0, 0, 6 * label]
        Image.fromarray((colour + np.random.default_rng(at).normal(size=(16, 16, 3))).astype(np.uint8)).save(file)
    said = [CLASSES[cue] for cue in cues]
    pd.DataFrame({"path": files, "prediction": said})[::-1].to_csv("p.csv", index=False)
    words = "audit", "images", "--out", "out", "--predictions", "p.csv", "--backbone", "encoder", "--size", 16
    assert command(*words, "--words", "mine") == 0
    first = json.loads(Path("out/audit.json").read_bytes())["findings"][0]
    assert (first["outcome"], set(first["words"])) == ("found", {"red", "mine"})
    page = Path(shutil.copy("out/index.html", tmp_path))

    monkeypatch.setattr(captions, "Captioner", lambda _: pytest.fail("the image-text model was loaded"))
    with monkeypatch.context() as patch:
        patch.setattr("causalshift.networks.backbone_sources.open_backbone", lambda *_: pytest.fail("it was loaded"))
        assert command(*words, "--words", "mine") == 0
        assert json.loads(Path("out/audit.json").read_bytes())["findings"][0] == first
    for lost in Path("cache/embeddings").glob("*.sqlite"):
        lost.unlink()
    assert command(*words, "--no-names") == 0
    assert json.loads(Path("out/audit.json").read_bytes())["findings"][0]["gap"] == first["gap"]
    assert "inside the data" in command(*words, "--out", "images/out")

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for width in (1280, 375):
            tab, problems = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
            tab.on("console", problems.append)
            tab.goto(page.as_uri())
            assert repr(first["class"]) in tab.inner_text("#verdict h2") and "mine" in tab.inner_text("#verdict h2")
            assert all(name in tab.inner_text("#finding-1") for name in CLASSES) and not problems
            assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert min(tab.evaluate("[...document.images].map(image => image.naturalWidth && image.width)")) > 80
        browser.close()
