"""Check, split and pack the data. No other stage reads your files."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("prepare")
