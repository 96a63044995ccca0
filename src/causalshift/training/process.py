"""What a worker does before its first job."""

from collections.abc import Sequence

from causalshift.execution.memory import keep_freed_memory


def set_up(plugins: Sequence[str]) -> None:
    """The first optimiser takes seconds to import what it needs, and workers that are forked after this need not."""
    import torch

    from causalshift.objectives.registry import load_plugins

    keep_freed_memory()
    torch.optim.AdamW([torch.zeros(1)])
    load_plugins(plugins)
