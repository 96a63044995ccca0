"""Score every model, and reach the verdict. The first stage to see test labels."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("evaluate")
