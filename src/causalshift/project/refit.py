"""Train a method again on every domain, for an export."""

from functools import lru_cache, partial
from pathlib import Path

import pandas as pd

from causalshift.config.params import Params
from causalshift.data.names import in_order
from causalshift.data.splits import NO_HOLDOUT
from causalshift.data.store.prepared import Split, source_rows, test_rows
from causalshift.inputs.source import Source
from causalshift.methods.in_memory import fit_method, study_of
from causalshift.methods.trained import Chosen
from causalshift.objectives.registry import load_plugins
from causalshift.stages import layout
from causalshift.stages.artifacts.examples import load_inputs
from causalshift.stages.options import capturing_of, method_of, search_of
from causalshift.stages.runtime import project_runtime, with_hardware


def refit_of(params: Params, fit: Chosen, split: Split) -> Chosen:
    """It keeps the draw that won. All else that it decides from data, it decides afresh."""
    load_plugins(params.plugins)
    runtime = with_hardware(params, project_runtime(params))
    load = partial(_all_domains_here, split, Path.cwd(), layout.RESULTS.stat().st_mtime_ns)
    study = study_of(load, search_of(params), capturing_of(params), params.biases, runtime)
    return fit_method(method_of(params, fit.method).without_rules(), study, fit.seed, runtime, fit.draw)


def all_domains(split: Split) -> Source:
    """The held-out rows all join the training rows, so that no relative of one can be in validation."""
    rows, held = source_rows(layout.PREPARED, split), test_rows(layout.PREPARED, split)
    held = held[held["test_set"].isin(split.holdout) & ~held["key"].isin(rows["key"][rows["part"] == "val"])]
    rows = pd.concat([rows, held.assign(part="train", unit=held["key"])[rows.columns]], ignore_index=True)
    whole = Split(NO_HOLDOUT, NO_HOLDOUT, (), tuple(in_order(rows["label"])))
    return Source(whole, rows, load_inputs().for_source(rows))


@lru_cache(maxsize=1)
def _all_domains_here(split: Split, *_version: object) -> Source:
    """A process reads its inputs once for many fits."""
    return all_domains(split)
