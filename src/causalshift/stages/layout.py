"""Where things lie in a project, relative to its root. dvc.yaml names the same paths."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
FINGERPRINTS = Path("artifacts/fingerprints")
PREPARED = Path("artifacts/prepared")
FEATURES = Path("artifacts/features")
BIAS = Path("artifacts/bias")
ENVIRONMENTS = Path("artifacts/environments")
MODELS = Path("models")
REPORTS = Path("reports")


def work_folder() -> Path:
    """Untracked checkpoints, finished fits and embeddings, each under a hash of what made it."""
    return Path(os.environ.get("CAUSALSHIFT_WORK", ".causalshift"))
