"""The environments stage: each split's search for a shortcut, and each seed's other ways of inferring groups."""

import shutil
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from causalshift.config.params import Params
from causalshift.config.training import INFERRED
from causalshift.data.store.prepared import META, Split, read_splits
from causalshift.errors import notice
from causalshift.execution.cache import cached, work_path
from causalshift.execution.jobs import run_jobs
from causalshift.files import atomic_folder, read_json, write_json
from causalshift.inputs.source import Source, load_source, table_digest
from causalshift.keys import code_fingerprint, digest
from causalshift.objectives.irm import scale_gradients
from causalshift.reports.page_tables import diagnosis
from causalshift.shortcuts import eiil, probes
from causalshift.shortcuts.detect import from_bias, guiding_bias, has_enough, search
from causalshift.stages import layout
from causalshift.stages.artifacts.biases import read_cues, read_summary
from causalshift.stages.artifacts.environments import AGREES, CONTRADICTS, FORMAT
from causalshift.training.fit import Fit
from causalshift.training.plan import chain_plan, inferred_in_use
from causalshift.training.state import seed_torch

MOST_DIAGNOSED_VALUES = 100
RESEMBLANCE = 0.5

Found = tuple[pd.DataFrame, dict[str, Any]]


def run(params: Params) -> None:
    searches = {split: _search_once(params, split) for split in read_splits(layout.PREPARED)}
    keys = {
        (split, seed): digest(found.name, seed, _needs_reference(params))
        for split, found in searches.items()
        for seed in params.seeds
    }
    missing = [
        (params, split, seed, searches[split], key)
        for (split, seed), key in keys.items()
        if not work_path("environments", key).is_dir()
    ]
    run_jobs(_complete_once, missing, params, "environments")
    with atomic_folder(layout.ENVIRONMENTS) as out:
        for split in searches:
            folder = out / split.folder
            folder.mkdir()
            for seed in params.seeds:
                for file in work_path("environments", keys[split, seed]).iterdir():
                    shutil.copyfile(file, folder / f"seed-{seed}{file.suffix}")
            agreement = _agreement(params, folder)
            write_json(folder / "split.json", agreement)
            for name in inferred_in_use(params):
                if warning := agreement["warnings"].get(name):
                    notice(f"The `{name}` environments (held out: {split.name}) may mean nothing: {warning}.")


def complete(params: Params, source: Source, seed: int, found: Found) -> Found:
    """Add to a search's results what this seed's reference model gives: EIIL's splits, clusters and the diagnosis."""
    table, finding = found
    if referred := has_enough(source) and _needs_reference(params):
        logits, features = probes.reference(params, source, seed)
        table = table.assign(**_other_splits(params, source, seed, logits, features))
    else:
        logits = torch.zeros(len(table), len(source.split.classes))
        table = table.assign(**{name: AGREES for name in INFERRED if name not in table})
    confidence = logits.softmax(1).amax(1).numpy()
    return table, finding | {
        "resembles": _resembled_column(source, table) if finding["shortcut"] and not finding["columns"] else None,
        "diagnosis": _diagnose(source, logits, table, finding["shortcut"]) if referred else [],
        "warnings": {name: diagnosis.split_warning(table[name].to_numpy(), confidence) for name in INFERRED},
    }


def _needs_reference(params: Params) -> bool:
    return params.enable.environments or bool(set(inferred_in_use(params)) - {"inferred"})


def _search_once(params: Params, split: Split) -> Path:
    # A plain fit's key covers the data, the network, the training options and an `erm` that a plugin replaced.
    plain = Fit(params, chain_plan(params, ()), load_source(split), 0)
    key = digest(code_fingerprint(__name__), plain.key, params.environments.model_dump(), params.enable.environments)
    found = None
    if bias := guiding_bias(params):
        found = from_bias(load_source(split), read_cues(split, bias), read_summary(split, bias))
        key = digest(key, table_digest(found[0]), found[1])

    def make(folder: Path) -> None:
        _store(folder, found or search(params, partial(load_source, split)), search_key=key)

    return cached("environments", key, make)


def _complete_once(params: Params, split: Split, seed: int, searched: Path, key: str) -> None:
    found = pd.read_parquet(searched / "table.parquet"), read_json(searched / "finding.json", FORMAT)
    cached("environments", key, lambda to: _store(to, complete(params, load_source(split), seed, found), key=key))


def _store(folder: Path, found: Found, **keys: str) -> None:
    found[0].to_parquet(folder / "table.parquet", index=False)
    write_json(folder / "finding.json", {"format": FORMAT} | found[1] | keys)


def _other_splits(
    params: Params, source: Source, seed: int, logits: torch.Tensor, features: torch.Tensor
) -> dict[str, np.ndarray]:
    gradients = scale_gradients(logits, source.labels)
    seed_torch(torch.device("cpu"), seed, 3)
    soft = eiil.split_by_mlp(features, source.labels, gradients, params.train.learning_rate / 10)
    kinds = min(eiil.ENVIRONMENTS, len(features.unique(dim=0)))
    clusters = KMeans(kinds, n_init=1, random_state=seed).fit_predict(features.numpy())
    return {
        "eiil": np.where(eiil.split_in_two(gradients).numpy(), CONTRADICTS, AGREES),
        "eiil_mlp": (soft.numpy() + 1).astype(str),
        "clusters": (clusters + 1).astype(str),
    }


def _candidate_columns(source: Source) -> dict[str, np.ndarray]:
    stored = [name for name in source.rows if name == "domain" or name.startswith(META)]
    usable = [name for name in stored if 1 < source.rows[name].nunique() <= MOST_DIAGNOSED_VALUES]
    return {name.removeprefix(META): pd.factorize(source.rows[name])[0] for name in usable}


def _resembled_column(source: Source, table: pd.DataFrame) -> str | None:
    """The column, if any, that says much the same as the inferred cue. It names the cue, and changes nothing."""
    likeness = {
        name: max(adjusted_mutual_info_score(values, table[found]) for found in ("cue", "inferred"))
        for name, values in _candidate_columns(source).items()
    }
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and likeness[best] >= RESEMBLANCE else None


def _diagnose(source: Source, logits: torch.Tensor, table: pd.DataFrame, shortcut: bool) -> list[dict[str, Any]]:
    losses = torch.nn.functional.cross_entropy(logits, source.labels, reduction="none").double().numpy()
    labels, found = source.labels.numpy(), []
    finest = diagnosis.explained_risk(losses, labels, table["environment"].to_numpy())[0] if shortcut else None
    for name, values in _candidate_columns(source).items():
        share, p = diagnosis.explained_risk(losses, labels, values)
        grain = diagnosis.grain(share, p, finest)
        found.append({"column": name, "environments": int(values.max()) + 1, "share": share, "grain": grain})
    return found


def _agreement(params: Params, folder: Path) -> dict[str, Any]:
    tables = [pd.read_parquet(folder / f"seed-{seed}.parquet") for seed in params.seeds]
    findings = [read_json(folder / f"seed-{seed}.json", FORMAT) for seed in params.seeds]
    agreement, warnings = {}, {}
    for name in INFERRED:
        seeded = [] if name == "inferred" else tables
        pairs = [adjusted_rand_score(one[name], other[name]) for one, other in combinations(seeded, 2)]
        agreement[name] = float(np.mean(pairs)) if pairs else None
        if found := next(filter(None, (finding["warnings"][name] for finding in findings)), None):
            warnings[name] = found
        elif pairs and np.mean(pairs) < diagnosis.RANDOM_AGREEMENT:
            warnings[name] = f"it is close to random, with an adjusted Rand index of {np.mean(pairs):.2f} between seeds"
    if not params.environments.columns and not any(finding["shortcut"] for finding in findings):
        cause = "the bias gives nothing away" if guiding_bias(params) else "no cut along it helps"
        warnings.setdefault("inferred", f"{cause}, so it only sets the hard examples apart")
    return {"format": FORMAT, "agreement": agreement, "warnings": warnings}
