"""What decides how a bias is captured."""

from causalshift.config.backbone import BackboneOptions
from causalshift.config.base import Options
from causalshift.config.bias import BiasOptions
from causalshift.training.plan import PLAIN, Plan, erm_plan


class Capturing(Options):
    """An encoder among the bias models has the length and dropout of `backbone`, and is trained as `plan` is."""

    bias: BiasOptions
    backbone: BackboneOptions
    plan: Plan

    def encoder_plan(self) -> Plan:
        """ERM with a linear head on the encoder."""
        own = self.bias.model_dump(include={"steps", "learning_rate"}, exclude_none=True)
        return erm_plan(self.plan.network.model_copy(update={"latents": 0}), self.plan.train, **PLAIN, **own)
