"""Say which method ships, from validation data alone."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("choice")
