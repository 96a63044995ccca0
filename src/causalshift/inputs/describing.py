"""The words that may name a cue, and how far each holds for each example. Each input kind picks a way."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from causalshift.config.shortcuts import NameOptions
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import META
from causalshift.execution.runtime import Runtime
from causalshift.inputs.feature_cache import features_of
from causalshift.keys import cache_key

if TYPE_CHECKING:
    from causalshift.factors.names import Descriptions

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
    """The model is loaded when the first images are described."""
    from causalshift.factors.names import Descriptions
    from causalshift.networks import captions

    words, name = list(dict.fromkeys([*options.words, *captions.vocabulary()])), str(options.model)

    def vectors(keys: Sequence[str], extract: Callable[[Sequence[str]], np.ndarray], of: str) -> np.ndarray:
        path = runtime.path("embeddings", f"{cache_key([captions.__name__], model().identity, of)}.sqlite")
        with features_of(keys, extract, path, f"{of} for names") as features:
            return features(keys)

    @cache
    def model() -> captions.Captioner:
        return captions.Captioner(name)

    @cache
    def meanings() -> np.ndarray:
        known = model().stored()
        if others := [word for word in words if word not in known]:
            known |= dict(zip(others, vectors(others, model().encode, "words"), strict=True))
        return captions.unit(np.stack([known[word] for word in words]))

    def describe(rows: pd.DataFrame) -> Descriptions:
        seen = vectors(rows["key"].tolist(), lambda keys: model().see(store.take(keys)), f"{store.shape[-1]} px images")
        return Descriptions(words, captions.unit(seen) @ meanings().T, least=0.5, best=BEST_WORDS, lead=LEAST_LEAD)

    return describe
