"""Cut the shortcut out, where the source data shows one."""

from causalshift.pipeline import run_stage

if __name__ == "__main__":
    run_stage("invariant")
