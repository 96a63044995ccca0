"""The invariant stage: the causal chain trained again under a cut, or the causal model itself where none is due."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from causalshift.config.params import Params
from causalshift.data.store.prepared import Split, read_splits
from causalshift.errors import notice
from causalshift.execution.cache import cached, work_path
from causalshift.execution.jobs import run_jobs
from causalshift.files import write_json
from causalshift.inputs.source import Source, group_names, load_source
from causalshift.keys import code_fingerprint, digest
from causalshift.methods.random_search import drawn
from causalshift.shortcuts.cut import Cut, Trial, choose_cut
from causalshift.shortcuts.evidence import describe_cut, environment_edges
from causalshift.shortcuts.treatments import Cues, treatment
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import read_environments, read_finding
from causalshift.stages.artifacts.models import (
    FORMAT,
    Chosen,
    copy_fit,
    method_folder,
    pass_on,
    read_method,
    selection_name,
    write_method,
)
from causalshift.training.fit import Fit
from causalshift.training.plan import chain_plan
from causalshift.training.trainer import train


def run(params: Params) -> None:
    if not params.enable.invariant:
        reason = "invariant is skipped: enable.invariant is false."
        notice(reason)
        pass_on("invariant", "causal", reason)
        return
    causal = {(fit.holdout, fit.seed): fit for fit in read_method("causal").fits}
    places, missing, notes = [], [], []
    for split in read_splits(layout.PREPARED):
        for seed in params.seeds:
            finding, start = read_finding(split, seed), causal[split.name, seed]
            key = digest(code_fingerprint(__name__), finding, start.record()["key"], params.invariant.model_dump())
            places.append(Chosen(split, seed, work_path("cuts", key), start.draw))
            if not places[-1].folder.is_dir():
                missing.append((drawn(params, seed, start.draw)[0], split, seed, start.folder, key))
            if params.invariant.cut == "on" and not finding["tested"]:
                notes.append(
                    f"invariant.cut is on, but nothing was cut (held out: {split.name}). {finding['notes'][0]}"
                )
    for note in (notes := list(dict.fromkeys(notes))):
        notice(note)
    run_jobs(_cut_once, missing, params, "invariant")
    write_method(method_folder("invariant"), "invariant", selection_name("score"), places, notes)


def planned_cut(params: Params, finding: dict) -> Cut:
    trials = [Trial(**trial) for trial in finding["trials"]]
    return choose_cut(trials, finding["shortcut"], params.invariant)


def invariant_fit(params: Params, source: Source, seed: int, table: pd.DataFrame, finding: dict) -> Fit:
    """The fit that a finding calls for. With no cut it is the causal chain's own."""
    cut = planned_cut(params, finding)
    if not cut.strength:
        return Fit(params, chain_plan(params, params.chain), source, seed)
    # The cut draws its own batches, which a full batch would ignore.
    changes: dict[str, Any] = {"select": "last" if finding["thin"] else "score", "batches": "plain"}
    if params.train.batches == "per_group":
        changes["batch_size"] = params.train.batch_size * group_names(source.rows, params.train.groups).nunique()
    plan = chain_plan(params, params.chain, params.train.model_copy(update=changes))
    return Fit(params, plan, source, seed, table, treatment(source, _cues(table, finding), cut))


def _cues(table: pd.DataFrame, finding: dict) -> Cues:
    return Cues(table["cue"].to_numpy(), finding["kinds"], inferred=not finding["columns"])


def _cut_once(params: Params, split: Split, seed: int, causal: Path, key: str) -> None:
    source, table, finding = load_source(split), read_environments(split, seed), read_finding(split, seed)
    cut, cues = planned_cut(params, finding), _cues(table, finding)

    def make(folder: Path) -> None:
        trained = train(invariant_fit(params, source, seed, table, finding)) if cut.strength else causal
        copy_fit(trained, folder)
        record = {"format": FORMAT, "key": key, "cut": bool(cut.strength), "name": cut.name, **asdict(cut)}
        known = cut.strength or finding["shortcut"] or finding["columns"]
        models = {"causal": causal, "invariant": trained} if known else {}
        record["environment_edges"] = {
            name: environment_edges(source, cues, path, params.run.device_type()) for name, path in models.items()
        }
        write_json(folder / "cut.json", record | (describe_cut(source, cues, cut, folder) if cut.strength else {}))

    cached("cuts", key, make)
