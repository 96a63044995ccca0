"""Train a method again on every domain, for an export."""

from functools import cache, partial
from pathlib import Path

import pandas as pd
import torch

from causalshift.bias.capture import capture
from causalshift.bias.debiasing import with_bias
from causalshift.config.params import Params
from causalshift.data.names import in_order
from causalshift.data.splits import NO_HOLDOUT
from causalshift.data.store.prepared import Split, source_rows, test_rows
from causalshift.execution.jobs import run_jobs
from causalshift.inputs.source import Inputs, Source
from causalshift.methods.candidates import candidates
from causalshift.methods.choosing import fit_rank
from causalshift.methods.random_search import drawn
from causalshift.objectives.registry import load_plugins
from causalshift.shortcuts.detect import from_bias, guiding_bias, search
from causalshift.stages import layout
from causalshift.stages.artifacts.models import read_method
from causalshift.stages.environments import Found, complete
from causalshift.stages.invariant import invariant_fit
from causalshift.training.fit import Fit
from causalshift.training.trainer import train


def refit(params: Params, method: str, split: Split, seed: int) -> Path:
    """The finished fit's folder. It keeps the draw that won. All else that it decides from data, it decides afresh."""
    load_plugins(params.plugins)
    torch.set_num_threads(1)
    # A cut cannot be sent to a worker, so the fits run in this process.
    searching, params = params, params.model_copy(update={"run": params.run.in_process()})
    load = partial(all_domains, split)
    source, captured = load(), cache(partial(capture, searching, load))

    def searched() -> Found:
        bias = guiding_bias(params)
        return from_bias(source, captured(bias).cues, captured(bias).summary) if bias else search(searching, load)

    def debiased(fit: Fit) -> Fit:
        if not fit.plan.bias:
            return fit
        name, model = fit.plan.bias
        return with_bias(fit, captured(name).opinions[model or captured(name).summary["chosen"]])

    stored = read_method(method).find(split.name, seed)
    draw = stored.draw if stored else 0
    if method == "invariant":
        params = drawn(params, seed, draw)[0]
        fits = [invariant_fit(params, source, seed, *complete(params, source, seed, searched()))]
    else:
        plans = [job.plan for job in candidates(params, method, split, seed) if job.draw == draw]
        needed = any(plan.train.needs_environments for plan in plans)
        table = complete(params, source, seed, searched())[0] if needed else None
        fits = [debiased(Fit(params, plan, source, seed, table)) for plan in plans]
    return max(run_jobs(train, [(fit,) for fit in fits], params, "refit"), key=fit_rank)


def all_domains(split: Split) -> Source:
    """The held-out rows all join the training rows, so that no relative of one can be in validation."""
    rows, held = source_rows(layout.PREPARED, split), test_rows(layout.PREPARED, split)
    held = held[held["test_set"].isin(split.holdout) & ~held["key"].isin(rows["key"][rows["part"] == "val"])]
    rows = pd.concat([rows, held.assign(part="train", unit=held["key"])[rows.columns]], ignore_index=True)
    whole = Split(NO_HOLDOUT, NO_HOLDOUT, (), tuple(in_order(rows["label"])))
    return Source(whole, rows, Inputs(rows["key"]))
