"""A plugin that builds on a built-in objective, and one that starts from nothing."""

from causalshift import Objective, Options, Step, register_objective
from causalshift.objectives.groupdro import GroupDRO


@register_objective("doubled")
class Doubled(GroupDRO):
    def forward(self, step):
        return 2 * super().forward(step)


class PowerOptions(Options):
    power: float = 2.0


@register_objective("power")
class Power(Objective):
    options: PowerOptions

    def forward(self, step: Step):
        return step.losses.pow(self.options.power).mean()
