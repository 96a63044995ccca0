"""Metrics, intervals and folds."""
