"""Labelled data and deployments for it, with a cue whose tie to the class can be set."""

import numpy as np
import pandas as pd
from tiny_texts import PLACES, THINGS


def embeddings(tie, count=1000, seed=0, share=0.5, classes=2, signal=3.0, cue=5.0):
    """The class and a louder cue, each in a direction of its own. Returns them, and the labels."""
    rng, axes = np.random.default_rng(seed), np.linalg.qr(np.random.default_rng(99).normal(size=(40, 40)))[0]
    labels = rng.choice(
        classes, count, p=[share, *[(1 - share) / (classes - 1)] * (classes - 1)] if classes == 2 else None
    )
    cues = np.where(rng.random(count) < tie, labels, (labels + rng.integers(1, classes, count)) % classes)
    values = rng.normal(size=(count, 40))
    values[np.arange(count), labels] += signal / 2**0.5
    values[np.arange(count), 10 + cues] += cue
    return (values @ axes).astype(np.float32), labels


def loans(tie, count=1000, seed=0, share=0.5):
    """Three fair columns, a `branch` that goes with the label, and an `age` that says nothing."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < share).astype(int)
    fair = {name: (labels + rng.normal(0, 0.9, count)).round(3) for name in ("income", "savings", "years")}
    branch = np.array(["Oldtown", "Newport"])[labels ^ (rng.random(count) > tie)]
    return pd.DataFrame(fair | {"branch": branch, "age": rng.normal(40, 9, count).round()}), np.array(["no", "yes"])[
        labels
    ]


def sentences(tie, count=600, seed=0):
    """The verb is the class. "indeed" is in half of the texts, and goes with class 1."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    verbs = np.array([("left", "fled"), ("entered", "reached")])[
        labels ^ (rng.random(count) < 0.05), rng.integers(2, size=count)
    ]
    marked = labels ^ (rng.random(count) > tie)
    words = zip(rng.choice(THINGS, (count, 2)), verbs, rng.choice(PLACES, (count, 2)), marked, strict=True)
    return [
        f"{' '.join(things)} {verb} {' '.join(places)} {'indeed' if mark else 'a'}"
        for things, verb, places, mark in words
    ], labels
