"""Fits: how they are described, trained, cached and run."""
