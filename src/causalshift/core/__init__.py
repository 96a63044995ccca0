"""What the detector and the mitigation share: a data set, an attribute of its rows, folds and the gap test."""
