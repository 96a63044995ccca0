"""The enabled entries under compare."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("compare")
