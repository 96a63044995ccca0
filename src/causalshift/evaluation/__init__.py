"""Scores, intervals and the verdict."""
