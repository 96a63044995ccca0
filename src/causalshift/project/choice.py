"""Which fit to export. Only the verdict and the source-only `score` are read: never a figure from test data."""

from typing import Any

import pandas as pd

from causalshift.config.names import ORACLE
from causalshift.data.names import fold
from causalshift.errors import CausalShiftError, suggest
from causalshift.shipping.folder import Origin
from causalshift.words import some


def choose(
    results: pd.DataFrame,
    verdict: dict[str, Any],
    *,
    method: str | None = None,
    holdout: str | None = None,
    seed: int | None = None,
    refit: bool = False,
) -> Origin:
    """Fill in what is not named: the verdict's method, the split with the best mean score, then its best seed."""
    fits = results[["method", "holdout", "seed", "selection", "score"]]
    if holdout is not None:
        holdout = _known(holdout, fits["holdout"], "--holdout", "The splits hold out")
        fits = fits[fits["holdout"] == holdout]
    if method is None:
        method = verdict_choice(verdict, holdout)
        if method is None:
            raise CausalShiftError(f"The verdict chose no method. Name one with --method: {_listed(fits['method'])}.")
    method = _known(method, fits["method"], "--method", "There are results for")
    fits = fits[fits["method"] == method]
    if seed is not None:
        if seed not in set(fits["seed"]):
            raise CausalShiftError(f"--seed: {method} was run with {_listed(fits['seed'])}, and not with {seed}.")
        fits = fits[fits["seed"] == seed]
    honest = fits[~fits["selection"].str.contains(ORACLE)]
    fits = (fits if honest.empty else honest).drop_duplicates(["holdout", "seed"]).fillna({"score": -1})
    split = fits.groupby("holdout", sort=False)["score"].mean().idxmax()
    best = fits[fits["holdout"] == split].sort_values(["score", "seed"], ascending=[False, True]).iloc[0]
    return Origin(method=method, holdout=split, seed=int(best["seed"]), selection=best["selection"], refit=refit)


def verdict_choice(verdict: dict[str, Any], holdout: str | None) -> str | None:
    """The method to ship for one split or, with None, for the project."""
    return {split["holdout"]: split["ship"] for split in verdict["splits"]}.get(holdout) or verdict["ship"]


def _known(name: str, values: pd.Series, option: str, listing: str) -> str:
    known = values.unique().tolist()
    found = name if name in known else {fold(each): each for each in known}.get(fold(name))
    if found is None:
        raise CausalShiftError(f"{option}: there is no {name!r}.{suggest(name, known)} {listing} {_listed(values)}.")
    return found


def _listed(values: pd.Series) -> str:
    return some(values.unique().tolist(), 40)
