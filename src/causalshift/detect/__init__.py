"""The one detector: what a model relies on, and which of that has a reason for doubt. `result.detect` is the way in."""
