"""The loss terms of the causal model, free of any training framework."""
