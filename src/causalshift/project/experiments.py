"""DVC's experiments side by side, in a table that fits a terminal."""

from typing import Any

import pandas as pd

from causalshift.config.params import load_params
from causalshift.errors import CausalShiftError
from causalshift.stages import layout


def experiments(figure: str) -> tuple[pd.DataFrame, dict[str, dict[str, Any]]]:
    """A figure for each method and run, and each run's parameters where the runs differ."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    load_params()
    try:
        with Repo(".") as repo:
            states = repo.experiments.show()
    except DvcException as error:
        raise CausalShiftError(f"DVC cannot list the experiments: {error} They need a git commit.") from error
    tried = [each.revs[0] for state in states for each in state.experiments or () if each.revs]
    figures, settings = {}, {}
    for state in (*states, *tried):
        metrics = state.data and state.data.metrics.get((layout.REPORTS / "metrics.json").as_posix(), {}).get("data")
        if metrics:
            name = state.name or ("workspace" if state.rev == "workspace" else state.rev[:7])
            figures[name] = {method: f"{100 * each[figure]:.1f}" for method, each in metrics.items()}
            figures[name]["chosen"] = metrics["chosen"]["method"]
            settings[name] = pd.json_normalize(state.data.params[layout.PARAMS.name]["data"]).iloc[0].astype(str)
    if not figures:
        raise CausalShiftError("No run has results yet. Run `causalshift repro` or `dvc exp run`.")
    table = pd.DataFrame(settings).fillna("unset")
    return pd.DataFrame(figures).fillna("-"), table[table.nunique(axis=1) > 1].to_dict()
