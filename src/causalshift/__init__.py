"""Find a model's shortcuts, and the method that survives an unseen domain."""
