"""How the learning rate moves through a fit."""

# The part of the steps in which the rate rises.
WARM_UP = 0.15


def one_cycle(step: int, steps: int) -> float:
    """The part of the learning rate at a step: it rises to 1 in a straight line, and then falls towards 0."""
    progress = (step + 0.5) / steps
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
