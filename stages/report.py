"""The charts and the page."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("report")
