"""Run a frozen backbone once for all fits."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("embed")
