"""The chain's model, after any steps that skipped stages left over."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("causal")
