"""The models' features in two dimensions."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("tsne")
