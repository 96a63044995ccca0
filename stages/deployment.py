"""Check unlabelled deployment data, and repair a model for it."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("deployment")
