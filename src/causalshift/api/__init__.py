"""The ways in that need no project: `audit` and `RobustClassifier`."""
