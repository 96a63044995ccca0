"""Named biases, and the models that capture them."""
