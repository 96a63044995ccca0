"""Capture the named biases: their easy and challenge sets, and each bias model's opinions."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("bias")
