"""NOTEARS over the latents and the label."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("dag")
