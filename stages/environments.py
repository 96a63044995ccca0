"""Infer environments, look for a shortcut and fix the weights of the score."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("environments")
