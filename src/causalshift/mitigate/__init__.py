"""From findings to weights, logit offsets and counterfactual edits, all as arrays."""
