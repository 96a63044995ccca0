"""Labelled data beside a deployment whose labels are kept back: shifted in known ways, or not at all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from planted import CUES, PAIRS, Planted, pair, real

from causalshift.api.subject import ItemStore, user_runtime
from causalshift.config.backbone import BackboneOptions
from causalshift.data.store.features import FeatureStore, read_description
from causalshift.inputs.embed import embed
from causalshift.inputs.kinds.registry import kind_named

# Never looked at while the check was made.
OTHER_PAIRS = (
    *(("Pointy_Nose", "sex"), ("Brown_Hair", "sex"), ("Straight_Hair", "sex"), ("Bags_Under_Eyes", "sex")),
    *(("Brown_Hair", "Smiling"), ("Smiling", "Black_Hair"), ("Wavy_Hair", "Smiling"), ("Smiling", "Young")),
)


@dataclass(frozen=True)
class Case:
    """An audit is given the `inputs`, and the audited model reads the `values`. `there` marks the deployment."""

    name: str
    inputs: Any
    values: Any
    labels: np.ndarray
    there: np.ndarray
    cues: np.ndarray | None = None

    def sides(self, whole: Any) -> tuple[Any, Any]:
        return whole[~self.there], whole[self.there]


def _case(name: str, inputs: Any, values: Any, labels: Any, there: Any, cues: Any = None) -> Case:
    labels, cues = (None if each is None else pd.factorize(np.asarray(each), sort=True)[0] for each in (labels, cues))
    return Case(name, inputs, values, labels, np.asarray(there), cues)


def _planted(name: str, planted: Planted, cue: str) -> Case:
    values, table = planted
    return _case(name, values, values, table["label"], table["split"] == "test", table[cue])


@cache
def _texts(suite: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """With the embeddings that an audit takes of them."""
    table, kind = pd.read_csv(suite / f"{name}.csv.gz").dropna(subset="text"), kind_named("text")(fields=("text",))
    items = [(text.strip(),) for text in table["text"]]
    keys = list(map(kind.key, items))
    with TemporaryDirectory() as name:
        embed(kind, ItemStore(kind, keys, items), BackboneOptions(name=kind.audited_with), Path(name), user_runtime())
        return table, FeatureStore(Path(name), read_description(Path(name))["width"]).take(keys)


def text(suite: Path, name: str) -> Case:
    table, values = _texts(suite, name)
    return _case(name, table["text"].to_numpy(object), values, table["label"], table["split"] == "test")


def even_groups(features: Path, seed: int, pairs: Sequence[tuple[str, str]] = PAIRS) -> Iterator[Case]:
    for name in ("celeba", "waterbirds") if pairs is PAIRS else ():
        yield _planted(name, real(features, name), CUES[name])
    for label, cue in pairs:
        yield _planted(f"{label} by {cue}", pair(features, label, cue, seed), "cue")


def uncontradicted(features: Path, seed: int) -> Iterator[Case]:
    """No training example goes against the cue."""
    values, table = real(features, "waterbirds")
    kept = ((table["label"] == "waterbird") == (table["place"] == "water")) | (table["split"] == "test")
    yield _planted("waterbirds, tied throughout", (values[kept], table[kept]), "place")
    for label, cue in (("Smiling", "sex"), ("Black_Hair", "sex"), ("Black_Hair", "Smiling")):
        yield _planted(f"{label} by {cue}, tied throughout", pair(features, label, cue, seed, tie=1), "cue")


def domains(suite: Path) -> Iterator[Case]:
    """Each domain in turn."""
    for name in ("gas", "amazon", "heart"):
        if name == "amazon":
            table, values = _texts(suite, name)
            inputs = table["text"].to_numpy(object)
        else:
            table = pd.read_csv(suite / f"{name}.csv.gz")
            inputs = values = table.drop(columns=["label", "domain"])
        for domain in sorted(table["domain"].unique()):
            yield _case(f"{name}, {domain}", inputs, values, table["label"], table["domain"] == domain)


def unshifted(features: Path, suite: Path, seed: int) -> Iterator[Case]:
    """Random halves of 600 to 4,000 rows. In a third of them the deployment keeps a quarter of one class."""
    rng, sources = np.random.default_rng(seed), {}
    for name, label in (*product(CUES, ["label"]), *product(["celeba"], ["Smiling", "Young"])):
        values, table = real(features, name)
        trains = (table["split"] != "test").to_numpy()
        sources[f"{name} {label}"] = values[trains], values[trains], table[label][trains]
    for label, cue in PAIRS[::3]:
        values, table = pair(features, label, cue, seed)
        trains = (table["split"] != "test").to_numpy()
        sources[f"{label} by {cue}"] = values[trains], values[trains], table["label"][trains]
    for name in ("credit", "churn", "telco", "oj", "credit-card"):
        table = pd.read_csv(suite / f"{name}.csv.gz")
        sources[name] = table.drop(columns="label"), table.drop(columns="label"), table["label"]
    for name in ("hateval", "irony", "imdb-edited"):
        table, values = _texts(suite, name)
        trains = (table["split"] != "test").to_numpy()
        sources[name] = table["text"].to_numpy(object)[trains], values[trains], table["label"][trains]

    for (name, (inputs, values, labels)), turn in product(sources.items(), range(3)):
        rows = rng.permutation(len(labels))[: rng.choice([1000, 2000, 4000])]
        there = np.arange(len(rows)) < rng.choice([0.3, 0.5]) * len(rows)
        if turn == 2:
            thinned = labels.to_numpy()[rows] == rng.choice(labels.unique())
            kept = ~(there & thinned) | (rng.random(len(rows)) < 0.25)
            rows, there = rows[kept], there[kept]
        taken = (each.take(rows, axis=0) for each in (inputs, values, labels))
        yield _case(f"{name}, new shares" if turn == 2 else name, *taken, there)
