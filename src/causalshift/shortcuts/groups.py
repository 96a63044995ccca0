"""What each seed's reference model adds to a detection: EIIL's splits, clusters, and a diagnosis of the columns."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from causalshift.config.training import INFERRED
from causalshift.data.store.prepared import META
from causalshift.detect.result import has_enough
from causalshift.inputs.source import Source
from causalshift.objectives.irm import scale_gradients
from causalshift.shortcuts import diagnosis, eiil, probes
from causalshift.shortcuts.stored import AGREES, CONTRADICTS, SplitDetection
from causalshift.training.fit import Fit
from causalshift.training.state import seed_torch

MOST_DIAGNOSED_VALUES = 100


def complete(detection: SplitDetection, plain: Fit, wanted: bool) -> SplitDetection:
    """Unless a reference model is `wanted`, each other way of inferring gives one environment."""
    table, source = detection.table, plain.source
    if referred := wanted and has_enough(source.groups, source.train.numpy()):
        logits, features = probes.reference(plain)
        table = table.assign(**_other_splits(plain, logits, features))
    else:
        logits = torch.zeros(len(table), len(source.split.classes))
        table = table.assign(**{name: AGREES for name in INFERRED if name not in table})
    confidence = logits.softmax(1).amax(1).numpy()
    added = {
        "diagnosis": _diagnose(source, logits, table, bool(detection.repaired)) if referred else [],
        "warnings": {name: diagnosis.split_warning(table[name].to_numpy(), confidence) for name in INFERRED},
    }
    return detection.model_copy(update={"table": table, **added})


def between_seeds(detections: Sequence[SplitDetection]) -> dict[str, Any]:
    """For each way of inferring environments: how far the seeds agree, and why it may mean nothing."""
    tables, agreement, warnings = [detection.table for detection in detections], {}, {}
    for name in INFERRED:
        seeded = [] if name == "inferred" else tables
        pairs = [adjusted_rand_score(one[name], other[name]) for one, other in combinations(seeded, 2)]
        agreement[name] = float(np.mean(pairs)) if pairs else None
        if found := next(filter(None, (detection.warnings[name] for detection in detections)), None):
            warnings[name] = found
        elif pairs and np.mean(pairs) < diagnosis.RANDOM_AGREEMENT:
            warnings[name] = f"it is close to random, with an adjusted Rand index of {np.mean(pairs):.2f} between seeds"
    if not any(detection.columns or detection.findings for detection in detections):
        cause = "the bias gives nothing away" if detections[0].bias else "no shortcut was found"
        warnings.setdefault("inferred", f"{cause}, so it only sets the hard examples apart")
    return {"agreement": agreement, "warnings": warnings}


def _other_splits(plain: Fit, logits: torch.Tensor, features: torch.Tensor) -> dict[str, np.ndarray]:
    source, seed = plain.source, plain.seed
    gradients = scale_gradients(logits, source.labels)
    seed_torch(torch.device("cpu"), seed, 3)
    soft = eiil.split_by_mlp(features, source.labels, gradients, plain.plan.train.learning_rate / 10)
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


def _diagnose(source: Source, logits: torch.Tensor, table: pd.DataFrame, shortcut: bool) -> list[dict[str, Any]]:
    losses = torch.nn.functional.cross_entropy(logits, source.labels, reduction="none").double().numpy()
    labels, found = source.labels.numpy(), []
    finest = diagnosis.explained_risk(losses, labels, table["environment"].to_numpy())[0] if shortcut else None
    for name, values in _candidate_columns(source).items():
        share, p = diagnosis.explained_risk(losses, labels, values)
        grain = diagnosis.grain(share, p, finest)
        found.append({"column": name, "environments": int(values.max()) + 1, "share": share, "grain": grain})
    return found
