"""The causal graphs, and what their latents mean."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("graph")
