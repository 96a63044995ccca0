"""What decides a search for a shortcut."""

from causalshift.config.base import Options
from causalshift.config.shortcuts import EnvironmentOptions, Overrides
from causalshift.training.plan import Plan


class Detecting(Options):
    """`plan` is plain ERM's. A search that is not `enabled` only weighs the rows for the score. With `other_groups`,
    the other ways of inferring environments are wanted even so.
    """

    plan: Plan
    environments: EnvironmentOptions = EnvironmentOptions()
    overrides: Overrides = Overrides()
    enabled: bool = True
    other_groups: bool = False
