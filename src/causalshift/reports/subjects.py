"""Which models and which examples the pictures show. No choice here looks at a prediction."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causalshift.config.params import Params
from causalshift.data.store.prepared import Split
from causalshift.keys import file_digest
from causalshift.reports.gallery import Gallery
from causalshift.stages.artifacts.models import StoredFit, read_method


def shown_fits(params: Params, split: Split, gallery: Gallery) -> list[StoredFit]:
    """The first seed's ERM, causal and invariant models, as far as they exist."""
    baseline = _baseline(params)
    if baseline is None:
        gallery.note("No entry under compare is plain ERM, so the pictures have no baseline.")
    fits = []
    for name in (baseline, "causal", "invariant"):
        if name is not None and name in params.methods:
            if fit := read_method(name).find(split.name, params.seeds[0]):
                fits.append(fit)
            else:
                gallery.note(f"{name} has no model with {split.name} held out, so it is not drawn.")
    return fits


def _baseline(params: Params) -> str | None:
    plain = [
        name
        for name, method in params.compared.items()
        if method.objective == "erm" and not (method.modules or method.then or method.oracle)
    ]
    return "erm" if "erm" in params.compared else next(iter(plain), None)


def repeats_causal(fit: StoredFit, fits: Sequence[StoredFit]) -> bool:
    """Whether this is `invariant` with nothing cut, which has the causal model's weights."""
    weights = [each.folder / "model.safetensors" for each in fits if each.method in ("causal", "invariant")]
    return fit.method == "invariant" and len(weights) == 2 and file_digest(weights[0]) == file_digest(weights[1])


def spread(rows: pd.DataFrame, columns: Sequence[str], count: int) -> pd.DataFrame:
    """A seeded sample in which the values of the first column take turns, then those of the second, and so on."""
    rows = rows.iloc[np.random.default_rng(0).permutation(len(rows))]
    codes = [pd.factorize(rows[name])[0] for name in columns]
    used = [np.zeros(len(rows), int) for _ in columns]
    free = np.ones(len(rows), bool)
    for _ in range(min(count, len(rows))):
        candidates = np.flatnonzero(free)
        for code, times in zip(codes, used, strict=True):
            taken = times[code[candidates]]
            candidates = candidates[taken == taken.min()]
        free[candidates[0]] = False
        for code, times in zip(codes, used, strict=True):
            times[code[candidates[0]]] += 1
    return rows[~free]


def sample(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """A seeded sample of at most `count` rows, in random order."""
    return rows.iloc[np.random.default_rng(0).permutation(len(rows))[:count]]
