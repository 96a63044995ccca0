"""What decides a search for a shortcut."""

from causalshift.config.base import Options
from causalshift.config.shortcuts import EnvironmentOptions, Overrides
from causalshift.training.plan import Plan


class Detecting(Options):
    """`plan` is plain ERM's. A search that is not `enabled` only weighs the rows for the score. `other_groups` are the
    ways of inferring environments from each seed's reference model that some method uses.
    """

    plan: Plan
    environments: EnvironmentOptions = EnvironmentOptions()
    overrides: Overrides = Overrides()
    enabled: bool = True
    other_groups: tuple[str, ...] = ()
