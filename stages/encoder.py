"""M1, the latent embedding with its decoder and ELBO."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("encoder")
