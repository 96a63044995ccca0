"""M_CR, the counterfactual contrast."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("counterfactual")
