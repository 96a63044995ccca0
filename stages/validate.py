"""Check params.yaml, and hash the code and the data that each stage reads."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("validate")
