"""Where things lie in a project, relative to its root. dvc.yaml names the same paths."""

import os
from pathlib import Path

from causalshift.files import home_folder

PARAMS = Path("params.yaml")
FINGERPRINTS = Path("artifacts/fingerprints")
PREPARED = Path("artifacts/prepared")
FEATURES = Path("artifacts/features")
BIAS = Path("artifacts/bias")
ENVIRONMENTS = Path("artifacts/environments")
DEPLOYMENT = Path("artifacts/deployment")
CHOICE = Path("artifacts/choice.txt")
MODELS = Path("models")
REPORTS = Path("reports")
RESULTS, VERDICT, SECTIONS = REPORTS / "results.csv", REPORTS / "verdict.json", FINGERPRINTS / "sections.json"
# `validate` removes these, so that each run estimates its time, and asks Slurm about the nodes, once.
ESTIMATED, HARDWARE = Path("artifacts/.estimated"), Path("artifacts/.hardware")


def work_folder() -> Path:
    """Untracked checkpoints, finished fits and embeddings, each under a hash of what made it."""
    return home_folder() / os.environ.get("CAUSALSHIFT_WORK", ".causalshift")
