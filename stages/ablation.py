"""The paper's rows I to V."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("ablation")
