"""What a worker does before its first job."""

from collections.abc import Sequence


def set_up(plugins: Sequence[str]) -> None:
    """Lightning takes seconds to import, and workers that are forked after this need not."""
    import causalshift.training.loop  # noqa: F401
    from causalshift.objectives.registry import load_plugins

    load_plugins(plugins)
