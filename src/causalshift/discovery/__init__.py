"""Causal discovery on a table of numbers: the `causalshift discover` command."""
