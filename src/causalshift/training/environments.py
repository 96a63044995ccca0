"""The environments stage: infer environments from source data, and test whether they follow a shortcut."""

import importlib
import shutil
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from causalshift import layout
from causalshift.config.params import Params
from causalshift.config.training import INFERRED
from causalshift.data.names import some
from causalshift.data.store import META, Split, read_splits
from causalshift.environments import diagnosis, eiil
from causalshift.environments.cues import LOOSE, TIGHT, infer_cues
from causalshift.environments.cut import CANDIDATES, Trial, judge_cuts, shows_shortcut
from causalshift.environments.score import balanced_weights
from causalshift.environments.stored import AGREES, CONTRADICTS, FORMAT
from causalshift.errors import CausalShiftError, notice
from causalshift.files import atomic_folder, digest, read_json, write_json
from causalshift.fingerprints import code_fingerprint
from causalshift.objectives.irm import scale_gradients
from causalshift.training import probes
from causalshift.training.inputs import Source, group_names, load_source
from causalshift.training.jobs import run_jobs
from causalshift.training.plan import inferred_in_use
from causalshift.training.state import seed_torch
from causalshift.training.treatments import Cues, domain_codes
from causalshift.training.work import cached, work_path

FEWEST_IMAGES = 20
MAX_ENVIRONMENTS = 1000
MOST_DIAGNOSED_VALUES = 100
RESEMBLANCE = 0.5
ALIKE = 0.1


def run(params: Params) -> None:
    splits = read_splits(layout.PREPARED)
    keys = {(split, seed): _key(params, split, seed) for split in splits for seed in params.seeds}
    missing = [(params, *place, key) for place, key in keys.items() if not work_path("environments", key).is_dir()]
    if missing:
        importlib.import_module("causalshift.training.loop")  # once, before the workers are forked
    run_jobs(_search_once, missing, params, "environments")
    with atomic_folder(layout.ENVIRONMENTS) as out:
        for split in splits:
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


def search(params: Params, source: Source, seed: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table with a row for each source row, and the finding."""
    labels, given, notes = source.labels.numpy(), params.environments.columns, []
    if enough := source.rows["key"].iloc[source.train.numpy()].nunique() >= FEWEST_IMAGES:
        logits, features = probes.reference(params, source, seed)
        table, guesses = _other_splits(params, source, seed, logits, features), _guesses(source, seed, logits)
    else:
        logits = torch.zeros(len(labels), len(source.split.classes))
        table = pd.DataFrame(dict.fromkeys(INFERRED, AGREES), index=source.rows.index)
        guesses = [Cues(labels, logits.shape[1], inferred=True)]
        notes.append(f"There are fewer than {FEWEST_IMAGES} training images, too few to look for a shortcut.")

    candidates = [_given_cues(source, given)] if given else guesses
    tried = {cues: _trials(params, source, seed, cues) if enough else [] for cues in candidates}
    # The real cue is the one that can be cut most cleanly.
    found = {cues: max(trial.score for trial in trials) for cues, trials in tried.items() if shows_shortcut(trials)}
    cues = max(found, key=found.__getitem__) if found else next((each for each in tried if tried[each]), candidates[0])
    environments, trials = cues.environments(labels), tried[cues]
    table["inferred"] = np.where((guesses[0] if given else cues).codes == labels, AGREES, CONTRADICTS)
    names = group_names(source.rows, given) if given else table["inferred"]
    if enough and not trials:
        notes.append(
            f"Fewer than {diagnosis.TINY} source examples lie outside the largest environment. A shortcut that "
            "nothing contradicts cannot be told from the class itself."
        )
    shortcut = shows_shortcut(trials)

    # Without a shortcut, inferred environments are only the easy and the hard examples, and no basis for a score.
    scored = environments if given or shortcut else domain_codes(source)
    weights, val = np.zeros(len(labels)), source.val.numpy()
    weights[val] = balanced_weights(labels[val], scored[val])
    table = table.assign(id=source.rows["id"], cue=cues.codes, environment=names, weight=weights)
    confidence = logits.softmax(1).amax(1).numpy()
    return table, {
        "columns": list(given),
        "kinds": cues.kinds,
        "shortcut": shortcut,
        "tested": bool(trials),
        "trials": [asdict(trial) for trial in trials],
        "resembles": None if given or not shortcut else _resembled_column(source, cues, environments),
        "diagnosis": _diagnose(source, logits, table, shortcut),
        "warnings": {name: diagnosis.split_warning(table[name].to_numpy(), confidence) for name in INFERRED},
        "notes": notes,
    }


def _key(params: Params, split: Split, seed: int) -> str:
    options = params.model_dump(mode="json", include={"network", "train", "environments"})
    source = load_source(split)
    trunk = source.spec(params.backbone, params.network).trunk
    return digest(code_fingerprint(__name__), options, trunk, source.key, seed)


def _search_once(params: Params, split: Split, seed: int, key: str) -> None:
    def make(folder: Path) -> None:
        table, finding = search(params, load_source(split), seed)
        table.to_parquet(folder / "table.parquet", index=False)
        write_json(folder / "finding.json", {"format": FORMAT, "key": key, "seed": seed} | finding)

    cached("environments", key, make)


def _guesses(source: Source, seed: int, logits: torch.Tensor) -> list[Cues]:
    """The cues under each belief; one only, where they come to the same."""
    evidence = (
        probes.views(source, seed),
        source.labels.numpy(),
        domain_codes(source),
        logits.log_softmax(1).double().numpy(),
    )
    tight, loose = (infer_cues(*evidence, belief) for belief in (TIGHT, LOOSE))
    alike = (tight != loose).sum() <= ALIKE * (tight != source.labels.numpy()).sum()
    return [Cues(codes, logits.shape[1], inferred=True) for codes in ([tight] if alike else [tight, loose])]


def _trials(params: Params, source: Source, seed: int, cues: Cues) -> list[Trial]:
    labels = source.labels.numpy()
    environments = cues.environments(labels)
    if len(labels) - np.bincount(environments).max() < diagnosis.TINY:
        return []
    correct = {cut: probes.probe(params, source, seed, cues, cut).argmax(1).numpy() == labels for cut in CANDIDATES}
    return judge_cuts(correct, labels, environments)


def _other_splits(
    params: Params, source: Source, seed: int, logits: torch.Tensor, features: torch.Tensor
) -> pd.DataFrame:
    gradients = scale_gradients(logits, source.labels)
    seed_torch(torch.device("cpu"), seed, 3)
    with torch.enable_grad():
        soft = eiil.split_by_mlp(features, source.labels, gradients, params.train.learning_rate / 10)
    kinds = min(eiil.ENVIRONMENTS, len(features.unique(dim=0)))
    clusters = KMeans(kinds, n_init=1, random_state=seed).fit_predict(features.numpy())
    table = {
        "eiil": np.where(eiil.split_in_two(gradients).numpy(), CONTRADICTS, AGREES),
        "eiil_mlp": (soft.numpy() + 1).astype(str),
        "clusters": (clusters + 1).astype(str),
    }
    return pd.DataFrame(table)


def _given_cues(source: Source, columns: tuple[str, ...]) -> Cues:
    codes, kinds = pd.factorize(group_names(source.rows, columns), sort=True)
    if not 1 < len(kinds) <= MAX_ENVIRONMENTS:
        raise CausalShiftError(
            f"params.yaml: environments.columns: {some(columns)} has {len(kinds):,} different values in the source "
            f"data, and from 2 to {MAX_ENVIRONMENTS:,} are needed. Name another column, or none to infer environments."
        )
    return Cues(codes, len(kinds), inferred=False)


def _candidate_columns(source: Source) -> dict[str, np.ndarray]:
    stored = [name for name in source.rows if name == "domain" or name.startswith(META)]
    usable = [name for name in stored if 1 < source.rows[name].nunique() <= MOST_DIAGNOSED_VALUES]
    return {name.removeprefix(META): pd.factorize(source.rows[name])[0] for name in usable}


def _resembled_column(source: Source, cues: Cues, environments: np.ndarray) -> str | None:
    """The column, if any, that says much the same as the inferred cue. It names the cue, and changes nothing."""
    likeness = {
        name: max(adjusted_mutual_info_score(values, found) for found in (cues.codes, environments))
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
        pairs = [adjusted_rand_score(one[name], other[name]) for one, other in combinations(tables, 2)]
        agreement[name] = float(np.mean(pairs)) if pairs else None
        if found := next(filter(None, (finding["warnings"][name] for finding in findings)), None):
            warnings[name] = found
        elif pairs and np.mean(pairs) < diagnosis.RANDOM_AGREEMENT:
            warnings[name] = f"it is close to random, with an adjusted Rand index of {np.mean(pairs):.2f} between seeds"
    if not params.environments.columns and not any(finding["shortcut"] for finding in findings):
        warnings.setdefault("inferred", "no cut along it helps, so it only sets the hard examples apart")
    return {"format": FORMAT, "agreement": agreement, "warnings": warnings}
