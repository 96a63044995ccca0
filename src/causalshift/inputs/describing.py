"""The words that may name a cue, and how far each holds for each example. Each input kind picks a way."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from causalshift.config.backbone import BackboneOptions
from causalshift.config.shortcuts import NameOptions
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import META
from causalshift.execution.cache import cached
from causalshift.execution.runtime import Runtime
from causalshift.inputs.feature_cache import features_of
from causalshift.keys import cache_key
from causalshift.networks.backbone_location import backbone_signature

if TYPE_CHECKING:
    from causalshift.factors.names import Descriptions
    from causalshift.networks.captions import Captioner

CAPTIONS = "causalshift.networks.captions"
Describe = Callable[[pd.DataFrame], "Descriptions"]
MOST_VALUES, MOST_LEVELS_OF_A_NUMBER, MOST_TOKENS, BEST_WORDS = 50, 20, 20_000, 200
# In cosine similarity. Words for a background or a sex lead by 0.03 to 0.06, and nonsense on medical images by less.
LEAST_LEAD = 0.025


def by_columns(rows: pd.DataFrame) -> "Descriptions":
    from causalshift.factors.names import Descriptions

    scores: dict[str, pd.Series] = {}
    for stored in (name for name in rows if name == "domain" or name.startswith(META)):
        name, values = stored.removeprefix(META), rows[stored]
        numbers = pd.to_numeric(values, errors="coerce")
        if numbers.nunique() > MOST_LEVELS_OF_A_NUMBER:
            ranks = numbers.rank(pct=True).fillna(0.5)
            scores |= {f"high {name}": ranks, f"low {name}": 1 - ranks}
        else:
            for value in values.value_counts().index[:MOST_VALUES]:
                scores[f"{name}={value}" if value else f"no {name}"] = values == value
    return Descriptions(list(scores), pd.DataFrame(scores, rows.index).to_numpy(float), least=0.4)


def by_tokens(texts: Sequence[tuple[str, ...]]) -> "Descriptions":
    """Any one word is in few texts, so a low correlation is enough."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

    from causalshift.factors.names import Descriptions

    negations = {"no", "not", "never", "nothing", "nobody", "none", "neither", "nor", "cannot", "only"}
    persons = {"he", "she", "him", "her", "his", "hers"}
    counter = CountVectorizer(binary=True, stop_words=sorted(ENGLISH_STOP_WORDS - negations - persons))
    try:
        counts = counter.set_params(max_features=MOST_TOKENS).fit_transform(map(" ".join, texts))
    except ValueError:  # no text has a word
        return Descriptions([], np.zeros((len(texts), 0)), least=0.12)
    return Descriptions(counter.get_feature_names_out().tolist(), csr_array(counts, dtype=float), least=0.12)


def by_captions(store: Store, options: NameOptions, runtime: Runtime) -> Describe:
    """The model is loaded when it is first needed, which it is not for images that it has described together before."""
    from causalshift.factors.names import Descriptions

    name = str(options.model)

    @cache
    def model() -> "Captioner":
        from causalshift.networks.captions import Captioner

        return Captioner(name)

    def vectors(keys: Sequence[str], extract: Callable[[Sequence[str]], np.ndarray], of: str) -> np.ndarray:
        path = runtime.path("embeddings", f"{cache_key([CAPTIONS], model().identity, of)}.sqlite")
        with features_of(keys, extract, path, f"{of} for names") as features:
            return features(keys)

    def score(keys: Sequence[str], folder: Path) -> None:
        from causalshift.networks.captions import unit, vocabulary

        words, known = list(dict.fromkeys([*options.words, *vocabulary()])), model().stored()
        if others := [word for word in words if word not in known]:
            known |= dict(zip(others, vectors(others, model().encode, "words"), strict=True))
        seen = vectors(keys, lambda some: model().see(store.take(some)), f"{store.shape[-1]} px images")
        np.savez(folder / "scores.npz", words=words, scores=unit(seen) @ unit(np.stack([known[w] for w in words])).T)

    def describe(rows: pd.DataFrame) -> Descriptions:
        keys = rows["key"].tolist()
        key = cache_key([__name__], options, backbone_signature(BackboneOptions(name=name)), store.shape, keys)
        with np.load(cached(runtime.path("embeddings", key), partial(score, keys)) / "scores.npz") as stored:
            return Descriptions(stored["words"].tolist(), stored["scores"], least=0.5, best=BEST_WORDS, lead=LEAST_LEAD)

    return describe
