"""Inferring environments, and cutting what follows them."""
