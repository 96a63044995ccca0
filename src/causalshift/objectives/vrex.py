"""V-REx (Krueger et al. 2021): mean_e R_e + λ Var_e R_e."""

from torch import Tensor

from causalshift.objectives.base import Step
from causalshift.objectives.penalised import Penalised


class VREx(Penalised):
    def forward(self, step: Step) -> Tensor:
        risks = self.risks(step)
        return risks.mean() + self.weight(step.progress) * risks.var(correction=0)
